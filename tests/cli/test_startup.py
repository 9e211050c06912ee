"""Everyday commands must start fast, so what they may import is pinned."""

import subprocess
import sys

import pytest

from inbox._core.budget import fits, size

BEYOND_SQLITE_AND_JSON = {"__future__", "errno", "fcntl", "gc", "select"}
HEAVY_PARTS = (
    "_api.session",
    "_cli.terminal",
    "_cli.help",
    "_rules.code.plan",
    "_input.plan",
    "_store.postgres",
    "_store.schema",
    "_crew",
    "_board",
    "_mcp",
)
PROBE = """
import sqlite3, json, sys
before = set(sys.modules)
from inbox._cli.main import main
code = main(sys.argv[1:])
print(code, *sorted(set(sys.modules) - before))
"""


@pytest.mark.parametrize("form", [["--json"], []], ids=["json", "text"])
def test_everyday_commands_import_little(sqlite_team, form):
    thread = sqlite_team.held()
    for words in (
        ["send", "--from", "leader", "--to", "worker-a", "--summary", "s", "--body", "b"],
        ["fetch"],
        ["claim"],
        ["update", "--thread", thread, "--status", "blocked", "--summary", "s", "--payload-json", "[1]"],
        ["reply", "--from", "leader", "--thread", thread, "--summary", "s"],
        ["wait-reply", "--thread", thread],
        ["read", "--agent", "leader"],
        ["show", "--thread", thread],
        ["list"],
        ["status"],
        ["done", "--thread", thread],
    ):
        command = [sys.executable, "-c", PROBE, "--db", sqlite_team.db, "--agent", "worker-a", *form, *words]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        code, *modules = output.splitlines()[-1].split()
        assert code == "0", output
        assert {name for name in modules if not name.startswith("inbox")} <= BEYOND_SQLITE_AND_JSON, words
        assert [name for name in modules if name.removeprefix("inbox.").startswith(HEAVY_PARTS)] == [], words


def test_importing_the_package_loads_none_of_its_parts():
    probe = "import inbox, sys; print([name for name in sys.modules if name.startswith('inbox.')])"
    assert subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True).stdout == "[]\n"


def test_short_mail_is_printed_without_loading_json(sqlite_team):
    probe = PROBE.replace("json, ", "")
    for word in ("read", "claim"):
        sqlite_team.sent()
        command = [sys.executable, "-c", probe, "--db", sqlite_team.db, "--agent", "worker-a", word]
        code, *modules = subprocess.check_output(command, text=True).splitlines()[-1].split()
        assert code == "0" and "json" not in modules


def test_the_guess_that_spares_it_is_never_too_small():
    for code in (*range(0x2100), 0x1F600):
        text = chr(code) * 100
        assert not fits(text, size(text) - 1), code
