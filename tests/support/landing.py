"""A repository whose threads are handed in by hand, and landers that serve it from this process."""

import shlex
from pathlib import Path

import pytest

from inbox._api.session import Session
from inbox._core.change import insert_statement
from inbox._core.tasks import set_task
from inbox._crew.land.lander import Lander
from inbox._crew.settings import settings_from
from inbox._crew.site import Site
from inbox._input.config import Config
from support import PATIENCE, eventually, git
from support.templates import copy_repository

# Fails on a file named bad*, and on the files left and right together.
CHECK = '! ls bad* 2>/dev/null && ! { test -e left && test -e right && echo "left meets right"; }'
# For a test with `any_shop`, where other tests take SQLite through the same statements.
on_postgres = pytest.mark.parametrize("db", ["postgres"], indirect=True)


def commit(folder, files, message="Change"):
    for name, text in files.items():
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.unlink() if text is None else path.write_text(text)
    git(folder, "--literal-pathspecs", "add", "-f", "--", *files)
    git(folder, "commit", "-qm", message)
    return git(folder, "rev-parse", "HEAD")


class Gate:
    """A check that waits, from its first run until `open` is called."""

    def __init__(self, folder):
        self._reached, self._open = folder / "gate-reached", folder / "gate-open"
        reached, opened = shlex.quote(str(self._reached)), shlex.quote(str(self._open))
        self.check = f"touch {reached}; until test -e {opened}; do sleep 0.02; done; {CHECK}"

    def reached(self):
        eventually(self._reached.exists, "the check to start")

    def open(self):
        self._open.touch()


class Shop:
    """`root` has main checked out, and worker-a makes its commits in `bench`."""

    def __init__(self, team, folder):
        self.team, self.folder, self.gate = team, folder, Gate(folder)
        files = {"log": "one\n", "notes": "one\n", ".gitignore": ".env\nlocal\n"}
        self.root, self.bench = copy_repository(folder / "shop", files), folder / "bench"
        self.start = self.tip()
        git(self.root, "worktree", "add", "-q", "--detach", self.bench)
        self.said, self._landers = [], []

    def hand_in(self, files, on="main", thread=None, account="Changed", **options):
        """The id of a thread, new unless it is given, that has handed in these files."""
        thread = thread or self.team.sent(**{"land": "main", **options})
        self.team.a.claim(thread)
        git(self.bench, "checkout", "-q", "--detach", on)
        commit(self.bench, dict.fromkeys([files], "text\n") if isinstance(files, str) else files)
        Session(self.team.a, folder=str(self.bench)).done(thread, summary=account, force=True)
        return thread

    def set_task(self, thread, **columns):
        self.team.leader._context.write(lambda change: set_task(change, thread, **columns))

    def set_run(self, name, **terms):
        def write(change):
            change.run("DELETE FROM runs WHERE name = ?", (name,))
            times = {"created_at": change.now, "updated_at": change.now}
            row = {"name": name, "leader": "leader", "state": "planned", **times, **terms}
            change.run(*insert_statement("runs", row))

        self.team.leader._context.write(write)

    def lander(self, check=CHECK, run=None, config=None, **options):
        given = {"branch": "main", "check": check, "folder": str(self.root), **options}
        settings = settings_from(given, config or Config(), self._tell)
        site = Site(settings, self.team.db, self._tell)
        self._landers.append(lander := Lander(self.team.nobody, settings, site, self._tell, run=run))
        lander.start()
        return lander

    def _tell(self, news):
        self.said.append(news.text)

    def counts(self, lander):
        assert lander.wait(PATIENCE), self.said
        return lander.result().counts

    def land(self, check=CHECK, **options):
        return self.counts(self.lander(check, until_idle=True, **options))

    def at_gate(self, **options):
        lander = self.lander(self.gate.check, until_idle=True, **options)
        self.gate.reached()
        return lander

    def add_remote(self):
        git(self.folder, "clone", "-q", "--bare", self.root, "origin.git")
        git(self.root, "remote", "add", "origin", self.folder / "origin.git")
        return self.folder / "origin.git"

    def tip(self):
        return git(self.root, "rev-parse", "main")

    def files(self, repository=None):
        """What main has gained."""
        listed = git(repository or self.root, "ls-tree", "-r", "--name-only", "main")
        return set(listed.splitlines()) - {"log", "notes", ".gitignore"}

    def landed(self, repository=None):
        """The threads that main's own line names, oldest first."""
        words = ("--first-parent", "--reverse", "--format=%(trailers:key=Inbox-Thread,valueonly)")
        return git(repository or self.root, "log", *words, "main").split()

    def standing(self, thread):
        found = self.team.thread(thread)
        return found.status, found.step, found.round

    def last_message(self, thread):
        return self.team.nobody.show(thread, last=1).messages[-1]

    def pauses(self):
        return [row["reason"] for row in self.team.sql("SELECT reason FROM pauses")]

    def notices(self):
        told = "SELECT summary FROM messages WHERE from_agent = 'inbox' AND to_agent = 'leader'"
        return [row["summary"] for row in self.team.sql(told)]

    def until_waiting(self, *threads):
        eventually(lambda: all(self.team.thread(each).step == "land" for each in threads), "the hand-ins")

    def until_done(self, *threads):
        """One at a time, so that a long queue which moves is not taken for one that is stuck."""
        for thread in threads:
            eventually(lambda thread=thread: self.team.thread(thread).status == "done", "the landing")

    def close(self):
        for lander in self._landers:
            lander.stop()
            self.counts(lander)
