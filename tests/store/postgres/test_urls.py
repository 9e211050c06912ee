import subprocess
import sys

import pytest
from psycopg.conninfo import conninfo_to_dict

from inbox import Inbox, InvalidInput
from inbox._store.postgres.url import parse
from support import Answer


@pytest.mark.parametrize(
    ("url", "name", "schema", "password"),
    [
        ("postgresql://h/d", "postgresql://h/d", "inbox", None),
        ("POSTGRES://u:s3cret@h:1/d?schema=a-B", "postgres://u@h:1/d?schema=a-B", "a-B", "s3cret"),
        ("postgresql://u:s3?c#r:et@h/d", "postgresql://u@h/d", "inbox", "s3?c#r:et"),
        ("postgresql://:s3%40cret@[::1]/d", "postgresql://[::1]/d", "inbox", "s3@cret"),
        ("postgresql://h/d?password=s3cret&user=a@b", "postgresql://h/d?user=a@b", "inbox", "s3cret"),
        ("postgresql://h/d?%70assword=s3cret&sslpassword=s3", "postgresql://h/d", "inbox", "s3cret"),
        ("postgresql://?schema=x", "postgresql://?schema=x", "x", None),
    ],
)
def test_the_password_reaches_libpq_but_not_the_name(url, name, schema, password):
    address = parse(url)
    assert (address.name, address.schema) == (name, schema)
    assert conninfo_to_dict(address.url).get("password") == password
    with Inbox(url) as inbox:
        assert "s3" not in f"{inbox!r} {inbox.db} {address!r}"


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://u:s3@cret@h/d",
        "postgresql://u:s3/cret@h/d",
        "postgresql://u:s3/c?ret@h/d",
        "postgresql://u:s3%cret@h/d",
        "postgresql://u:s3%ffcret@h/d",
        "postgresql://u:s3cret/d",
        "postgresql://h/d?password=s3&cret=1",
        "postgresql://u:s3cret@[::1/d",
        "postgresql://u:s3cret@h/d\0",
        "postgresql://u:s3cret@h/\udcff",
        "postgresql://u:s3cret@h/d?schema=",
        "postgresql://u:s3cret@h/d?schema=a&schema=b",
        "postgresql://u:s3cret@h/d?schema=pg_catalog",
        'postgresql://u:s3cret@h/d?schema=a"b',
        "postgresql://u:s3cret@h/d?schema=" + "x" * 64,
    ],
    ids=ascii,
)
def test_a_malformed_url_is_refused_without_repeating_it(url):
    with pytest.raises(InvalidInput) as refusal:
        Inbox(url)
    assert not any(part in str(refusal.value.to_dict()) for part in ("s3", "cret"))
    assert "postgresql://USER@HOST" in refusal.value.hint


def test_a_missing_extra_is_named():
    program = "import sys; sys.modules['psycopg'] = None; from inbox._cli.main import run; run()"
    words = ["--db", "postgresql://u:s3cret@db.invalid/d", "--json", "status"]
    done = subprocess.run([sys.executable, "-c", program, *words], capture_output=True)
    assert (
        "[postgres]" in Answer(done.returncode, done.stdout, done.stderr).error(30, "invalid_input")["hint"]
    )
