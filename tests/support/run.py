"""A repository in which `inbox run` is started, with an agent that does what each task's body says."""

import json
import os
import sys
from contextlib import suppress

from inbox import Inbox
from inbox._errors import NoInbox
from support import INBOX, eventually, git
from support.brisk import Brisk
from support.templates import copy_repository
from support.terminal import at_terminal
from support.upkeep import faults

AGENT = [
    "--",
    "sh",
    "-c",
    """BRIEF=$(cat); eval "$(printf %s "$BRIEF" | sed -n 's/.*DO: //p' | head -n 1)" """,
]
LAND = ["--land", "main", "--check", "test ! -e broken"]
ASK = 'inbox ask "Which colour?" --payload-json \'{"options": ["red", "blue"]}\' --json > "$OUT/answer" && '
WRITE_ANSWER = r"""sed 's/.*"kind":"answer"[^}]*"summary":"\([^"]*\)".*/\1/' "$OUT/answer" > colour"""


def task(key, script=None, **fields):
    """By default it writes a file that is named by its key."""
    return {"key": key, "summary": f"Do {key}", "body": f"DO: {script or f'echo made > {key}'}", **fields}


def held_until(name):
    """A script that marks its start, and goes on once the file `name` exists outside the repository."""
    return f'echo $$ >> "$OUT/started"; until test -e "$OUT/{name}"; do sleep 0.05; done; '


class Project:
    def __init__(self, folder, db=None, cli=Brisk):
        self.out, self.root = folder, copy_repository(folder / "project")
        self.plan = folder / "plan.json"
        self.db = db or str(folder / "inbox.db")
        self.cli, self.person = cli(self.db, self.root), Inbox(self.db, "pat")
        path = os.pathsep.join([str(folder / "bin"), os.path.dirname(INBOX), os.environ["PATH"]])
        self.env = {"OUT": str(folder), "LOGNAME": "pat", "PATH": path}
        self._children = []

    def write_plan(self, *tasks, **fields):
        self.plan.write_text(json.dumps({"run": "job", "tasks": tasks, **fields}))

    def commit(self, name, text=""):
        (self.root / name).write_text(text)
        git(self.root, "add", name)
        git(self.root, "commit", "-qm", f"Add {name}")

    def program(self, name, source):
        """Puts a Python program on the run's PATH."""
        (self.out / "bin").mkdir(exist_ok=True)
        (self.out / "bin" / name).write_text(f"#!{sys.executable}\n{source}")
        (self.out / "bin" / name).chmod(0o755)

    def start(self, *words, json=False, env=None):
        return self.cli.start("run", self.plan, *words, json=json, env={**self.env, **(env or {})})

    def run(self, *words, **options):
        return self.start(*words, **{"json": True, **options}).answer()

    def at_terminal(self, *words):
        words = [INBOX, "--db", self.db, "run", str(self.plan), *words]
        self._children.append(at_terminal(words, self.root, **self.env))
        return self._children[-1]

    def thread(self, key):
        return self.person.show(key, last=1).thread

    def has_threads(self):
        with suppress(NoInbox):
            return bool(self.person.list().threads)
        return False

    def files(self):
        return git(self.root, "ls-tree", "--name-only", "main").split()

    def started(self, count=1):
        """The process ids of the scripts that have reached `held_until`."""
        path = self.out / "started"
        eventually(lambda: path.exists() and path.read_text().count("\n") >= count, "the scripts to start")
        return [int(each) for each in path.read_text().split()]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for child in self._children:
            child.close(force=True)
        self.cli.__exit__()
        self.person.close()


def told(process, words):
    """Reads a run's plain lines up to the one that has these words."""
    text = ""
    while words not in text:
        text += (line := process.stderr.readline().decode())
        assert line, f"{text}{process.stdout.read().decode()}"
    return text


def asked(project, key, rounds=1):
    """The question, once the task waits for its review."""

    def waits():
        threads = project.person.list().threads if project.has_threads() else []
        return any((x.key, x.step, x.status, x.round) == (key, "review", "pending", rounds) for x in threads)

    eventually(waits, f"the review of {key}")
    message = project.person.show(key, last=1).messages[0]
    return f"{message.summary}\n{message.body}"


def allowed(project, run):
    report = run.answer().data
    assert faults(project.db) == [] and report["failed"] == []
    return {(each["key"], each["kind"]) for each in report["findings"] if each["allowed_by"] == "pat"}
