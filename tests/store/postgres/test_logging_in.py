import socket
import subprocess
import threading

import psycopg
import pytest

from inbox import Inbox, StorageError
from inbox._api.upkeep import doctor
from support import Cli, InProcess, Team, eventually
from support.cluster import Standby
from support.postgres import PASSWORD, sql, with_options
from support.upkeep import FIXTURES


def refusal(db, folder):
    with InProcess(db, folder) as cli:
        answer = cli("init", env={"INBOX_DEBUG": "1"})
    assert "s3cret" not in answer.stdout + answer.stderr
    error = answer.error(50, "storage_error")
    return f"{error['message']} {error['hint']}"


def test_an_ordinary_role_is_enough_and_its_password_is_never_shown(login, tmp_path):
    with InProcess(login(), tmp_path) as cli:
        answers = [cli("status"), cli.start("init").answer(), cli.text("init"), cli("status"), cli("doctor")]
    assert [answer.code for answer in answers] == [40, 0, 0, 0, 0]
    assert answers[1].data["db"] == login(None)
    assert not any("s3cret" in answer.stdout + answer.stderr for answer in answers)


def test_libpqs_variables_and_password_file_work(login, cluster, name, tmp_path):
    variables = {"PGHOST": "127.0.0.1", "PGPORT": str(cluster.port), "PGUSER": name, "PGPASSWORD": PASSWORD}
    with Cli("postgresql://", tmp_path) as cli:
        assert cli("init", env={**variables, "PGDATABASE": name}).data["created"]
    (tmp_path / "pgpass").touch(0o600)
    (tmp_path / "pgpass").write_text(f"127.0.0.1:*:*:{name}:{PASSWORD}\n")
    with Inbox(login(None)) as inbox:
        assert not inbox.init().created


def test_a_role_without_create_needs_only_an_empty_schema(login, cluster, name, tmp_path):
    db = with_options(login(database="postgres"), schema=name)
    assert "CREATE on the database" in refusal(db, tmp_path)
    cluster.sql(f"CREATE SCHEMA {name} AUTHORIZATION {name}")
    with Team(db) as team:
        assert team.held()


def test_another_roles_inbox_is_not_taken_for_a_missing_one(login, own_db, name):
    db = with_options(login(database="postgres"), schema=name)
    with Team(own_db), Inbox(db) as inbox, pytest.raises(StorageError, match="permission denied"):
        inbox.status()


def test_another_role_cannot_upgrade_but_keeps_its_rights(login, cluster, name):
    owner = with_options(cluster.url.removesuffix("postgres") + name, schema="stored_inbox")
    sql(owner, (FIXTURES / "format-1" / "postgres.sql").read_bytes())
    sql(owner, f"GRANT USAGE ON SCHEMA stored_inbox TO {name}")
    sql(owner, f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA stored_inbox TO {name}")
    with Inbox(with_options(login(), schema="stored_inbox"), "member") as member, Inbox(owner) as upgrader:
        with pytest.raises(StorageError, match="must be owner") as refused:
            member.list()
        assert "After an upgrade" in refused.value.hint
        upgrader.list()
        assert member.claim(pool="backend,testers") and member.search("which").messages
        assert [each for each in doctor(member).findings if each.status == "broken"] == []


def test_failed_logins_say_what_to_do(login, cluster, name, tmp_path):
    assert "PGPASSWORD" in refusal(login("s3cret-typo"), tmp_path)
    assert "PGPASSWORD" in refusal(login(None), tmp_path)
    assert "createdb" in refusal(login(database="absent"), tmp_path)
    cluster.sql(f"ALTER ROLE {name} CONNECTION LIMIT 1")
    with psycopg.connect(login()):
        assert "has too many connections" in refusal(login(), tmp_path)


@pytest.mark.parametrize("listens", [False, True], ids=["refusing", "silent"])
def test_an_unreachable_server_is_reported(listens, tmp_path):
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        if listens:
            taken.listen()
        db = f"postgresql://u:{PASSWORD}@127.0.0.1:{taken.getsockname()[1]}/d?connect_timeout=2"
        assert "cannot be reached" in refusal(db, tmp_path)


@pytest.mark.parametrize(
    ("password", "words", "verdict", "may_pass"),
    [
        (True, "Passwort-Authentifizierung für Benutzer »u« fehlgeschlagen", "refused the login", False),
        (False, "das Datenbanksystem startet", "refused the connection", True),
    ],
)
def test_a_server_that_speaks_german_is_understood(password, words, verdict, may_pass):
    def packet(kind, content):
        return kind + (len(content) + 4).to_bytes(4) + content

    def refuse(server):
        with server.accept()[0] as client:
            client.recv(4096)
            if password:
                client.sendall(packet(b"R", (3).to_bytes(4)))
                client.recv(4096)
            client.sendall(packet(b"E", f"SFATAL\0VFATAL\0C28P01\0M{words}\0\0".encode()))

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=refuse, args=(server,), daemon=True).start()
        db = f"postgresql://u:p@127.0.0.1:{server.getsockname()[1]}/d?sslmode=disable&gssencmode=disable"
        with Inbox(db) as inbox, pytest.raises(StorageError, match=verdict) as error:
            inbox.status()
    assert (words[:20] in error.value.message, error.value._transient) == (True, may_pass)


def test_with_several_hosts_a_wait_rides_out_the_primarys_restart(cluster, name):
    with Team(with_options(cluster.url, schema=name)), Standby(cluster) as standby:
        both = (
            f"postgresql://postgres@127.0.0.1:{cluster.port},127.0.0.1:{standby.port}/postgres?schema={name}"
        )
        with Team(both) as team:
            claim = team.waiting(team.a.claim)
            cluster.stop()
            with pytest.raises(StorageError, match="cannot be reached") as error:
                team.sent()
            assert error.value._transient
            cluster.start()
            assert team.sent() == claim.result().thread.thread_id


def test_tls_options_work(login, cluster, tmp_path):
    assert "sslmode" in refusal(with_options(login(), sslmode="require"), tmp_path)
    key, certificate = cluster.data / "server.key", cluster.data / "server.crt"
    request = "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    key.chmod(0o600)
    cluster.hand_over(key)
    cluster.sql("ALTER SYSTEM SET ssl = on")
    try:
        cluster.restart()
        with Team(with_options(login(), sslmode="verify-full", sslrootcert=certificate)) as team:
            assert team.sql("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()") == [{"ssl": True}]
            claim = team.waiting(team.a.claim)
            team.sent(body="x" * 1_000_000)
            assert len(claim.result().messages[0].body) == 1_000_000
    finally:
        cluster.sql("ALTER SYSTEM RESET ssl")
        cluster.sql("SELECT pg_reload_conf()")
        eventually(lambda: cluster.sql("SHOW ssl") == [("off",)])
