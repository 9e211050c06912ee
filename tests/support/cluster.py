"""A private PostgreSQL server on loopback, for tests and benchmarks."""

import atexit
import glob
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg

_PATIENCE = 60
_STOP_SIGNALS = {"fast": signal.SIGINT, "immediate": signal.SIGQUIT}
# Is told each server's process id, and cleans up once its input ends, even if the tests were killed.
_JANITOR = """
while read -r told; do pid=$told; done
if [ -n "$pid" ]; then kill -QUIT "$pid"; sleep 2; fi
rm -rf "$1"
"""


def find_binaries():
    """The folder with `initdb` and `postgres`, or None."""
    if named := os.environ.get("INBOX_TEST_POSTGRES_BIN"):
        return Path(named)
    debian = glob.glob("/usr/lib/postgresql/*/bin")
    folders = sorted(debian, key=lambda folder: int(re.findall(r"\d+", folder)[0]), reverse=True)
    if shutil.which("pg_config"):
        folders.append(
            subprocess.run(["pg_config", "--bindir"], capture_output=True, text=True).stdout.strip()
        )
    folders += os.get_exec_path()
    complete = (f for f in folders if all(shutil.which(name, path=f) for name in ("initdb", "postgres")))
    return next(map(Path, complete), None)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    """A server program in a folder of its own. `with` starts it, and in the end removes everything."""

    def __init__(self):
        self.port = free_port()
        self.process = None
        self.folder = Path(tempfile.mkdtemp(prefix="inbox-postgres-"))
        self._owner = os.getpid()
        atexit.register(self.remove)
        self._account = {}
        if os.geteuid() == 0:  # neither PostgreSQL nor PgBouncer runs as root
            import pwd

            nobody = pwd.getpwnam("nobody")
            self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        self.hand_over(self.folder)
        self._janitor = subprocess.Popen(
            ["sh", "-c", _JANITOR, "janitor", self.folder],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            **self._account,
        )

    def hand_over(self, path):
        """Make the server's account the owner."""
        if self._account:
            os.chown(path, self._account["user"], self._account["group"])

    @property
    def url(self):
        """For the superuser, who needs no password."""
        return f"postgresql://postgres@127.0.0.1:{self.port}/postgres"

    def sql(self, query, values=None):
        with psycopg.connect(self.url, autocommit=True, connect_timeout=_PATIENCE) as connection:
            cursor = connection.execute(query, values)
            return cursor.fetchall() if cursor.description else None

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def _spawn(self, *command):
        with open(self.folder / "log", "ab") as log:
            return subprocess.Popen(
                [str(word) for word in command],
                cwd=self.folder,
                env={"PATH": os.environ["PATH"], "LC_ALL": "C"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **self._account,
            )

    def _serve(self, *command):
        self.process = self._spawn(*command)
        self._janitor.stdin.write(b"%d\n" % self.process.pid)
        deadline = time.monotonic() + _PATIENCE
        while True:
            try:
                self.sql("SELECT 1")
                return self
            except psycopg.OperationalError:
                if self.process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"the server did not start:\n{self.log()}") from None
                time.sleep(0.02)

    def start(self):
        raise NotImplementedError

    def stop(self, mode="fast"):
        """`immediate` is a crash: the next start has to recover."""
        if self.process is not None:
            self.process.send_signal(_STOP_SIGNALS[mode])
            self.process.wait(_PATIENCE)
            self.process = None
            self._janitor.stdin.write(b"\n")

    def restart(self, mode="fast"):
        self.stop(mode)
        self.start()

    def remove(self):
        if os.getpid() == self._owner:
            atexit.unregister(self.remove)
            try:
                self.stop("immediate")
            finally:
                shutil.rmtree(self.folder, ignore_errors=True)
                with self._janitor:
                    self._janitor.kill()

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.remove()
            raise

    def __exit__(self, *exception):
        self.remove()


class Cluster(Server):
    """`durable` syncs commits to the disk, as a real server does. Other keywords are server settings."""

    def __init__(self, durable=False, **settings):
        self.binaries = find_binaries()
        if self.binaries is None:
            raise RuntimeError("PostgreSQL is not installed: install it, or set INBOX_TEST_POSTGRES_BIN")
        super().__init__()
        self.data = self.folder / "data"
        self.settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            **({} if durable else {"fsync": "off"}),
            **settings,
        }

    def start(self):
        if not self.data.exists():
            options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"]
            if self._spawn(self.binaries / "initdb", *options, self.data).wait():
                raise RuntimeError(f"initdb failed:\n{self.log()}")
            (self.data / "pg_hba.conf").write_text(
                "host all,replication postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
            )
        settings = [f"--{name}={value}" for name, value in self.settings.items()]
        return self._serve(self.binaries / "postgres", "-D", self.data, *settings)


def dump_of(cluster, schema):
    """Returns SQL that makes the schema again, and that needs no psql."""
    options = ["--no-owner", "--no-privileges", "--rows-per-insert=1000", f"--schema={schema}"]
    dump = subprocess.check_output([cluster.binaries / "pg_dump", *options, cluster.url])
    return re.sub(
        rb"(?m)^(--( .*)?|\\(un)?restrict .*|SET transaction_timeout.*|)\n(?=--|\n|[A-Z\\]{3}|\Z)", b"", dump
    )


class Standby(Cluster):
    """A read-only copy of a cluster as it is now."""

    def __init__(self, primary):
        super().__init__()
        self._primary = primary

    def start(self):
        options = ["--checkpoint=fast", "--no-sync", "--write-recovery-conf", f"--dbname={self._primary.url}"]
        if self._spawn(self.binaries / "pg_basebackup", *options, "-D", self.data).wait():
            raise RuntimeError(f"pg_basebackup failed:\n{self.log()}")
        return super().start()


def find_pgbouncer():
    return shutil.which("pgbouncer", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))


class Bouncer(Server):
    """PgBouncer in transaction mode, with two connections to the cluster."""

    def __init__(self, cluster):
        super().__init__()
        (self.folder / "users").write_text('"postgres" ""\n')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={cluster.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = trust\nauth_file = users\nserver_login_retry = 1\n"
            "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
        )

    def start(self):
        return self._serve(find_pgbouncer(), "pgbouncer.ini")
