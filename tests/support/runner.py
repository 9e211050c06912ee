"""Real runners, whose commands are small shell scripts."""

import json
import signal
import subprocess

import pytest

from inbox._cli.service import words
from inbox._crew.settings import settings_from
from inbox._crew.work.runner import Runner
from inbox._input.config import Config
from support import PATIENCE, SERVERS, eventually
from support.presets import RECORDINGS

COMMIT = "git add -A; git -c user.name=T -c user.email=t@example.invalid -c commit.gpgsign=0 commit -qm work"

# A command that starts a child, says so, and then lasts as long as that child.
LINGER = "sleep 600 & echo $$ $! > pids.tmp; mv pids.tmp pids; wait"


def until(name):
    """Shell code that waits for a file."""
    return f"until [ -e {name} ]; do sleep 0.02; done"


def start(cli, script, *flags, agent="worker-a", **options):
    return cli.start("work", "--agent", agent, *flags, "--", "sh", "-c", script, **options)


def work(cli, script, *flags, **options):
    """The counts that are not 0, once the runner is idle."""
    return counts(start(cli, script, "--until-idle", *flags, **options))


def counts(runner):
    return {name: count for name, count in runner.answer().data["counts"].items() if count}


def last(team, thread):
    return team.nobody.show(thread, last=1).messages[0]


def events(team, thread=None):
    return team.nobody.watch(after_event=0, thread=thread, limit=100_000, timeout_seconds=0).events


def story(team, thread):
    return [event.type for event in events(team, thread)][1:]


def until_status(team, thread, status):
    eventually(lambda: team.thread(thread).status == status, f"{thread} to be {status}")


def lingering(folder):
    """The process ids of a `LINGER` command, once it runs."""
    eventually((folder / "pids").exists, "the command to start")
    pids = [int(word) for word in (folder / "pids").read_text().split()]
    (folder / "pids").unlink()
    return pids


def state(pid):
    return subprocess.run(
        ["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True
    ).stdout.strip()


def is_running(pid):
    return state(pid)[:1] not in ("", "Z")


def until_gone(pids):
    eventually(lambda: not any(map(is_running, pids)), f"the processes {pids} to end")


def halt(runner):
    runner.send_signal(signal.SIGSTOP)
    eventually(lambda: state(runner.pid).startswith("T"), "the runner to stop")


def freeze(runner, team, thread):
    """Just after a renewal, and under the write lock, so that it is not frozen with that lock."""
    before = team.thread(thread).lease.expires_at
    eventually(lambda: team.thread(thread).lease.expires_at != before)
    if team.db in SERVERS:
        runner.send_signal(signal.SIGSTOP)  # there the lock is the server's
    else:
        team.b._context.write(lambda change: halt(runner))


def everywhere(test):
    """Runs a test of tests/runner on every back end, and not just on SQLite."""
    test = pytest.mark.usefixtures("db")(test)
    return pytest.mark.parametrize("db", ["sqlite", "postgres", "http"], indirect=True)(test)


class Crew:
    """Runners in this process, which work in `folder`. Options are those of `inbox work`."""

    def __init__(self, team, folder):
        self.team, self.folder, self.said, self.runners = team, folder, [], []

    def tell(self, news):
        self.said.append(words(news))

    def start(self, script=None, agent="worker-a", **options):
        given = {"command": script and ["sh", "-c", script], "until_idle": True, **options}
        settings = settings_from(given, Config(), self.tell)
        self.runners.append(runner := Runner(self.team[agent], settings, self.tell, agent))
        runner.start()
        return runner

    def counts(self, runner):
        assert runner.wait(PATIENCE), self.said
        return {name: count for name, count in runner.result().counts.items() if count}

    def work(self, script=None, **options):
        return self.counts(self.start(script, **options))

    def until_said(self, words, times=1):
        eventually(lambda: sum(words in each for each in self.said) >= times, f"{words!r} in {self.said}")

    def close(self):
        for runner in self.runners:
            runner.stop()
            assert runner.wait(PATIENCE)


class Replay:
    """A program in place of a coding agent. Each start prints what the real agent once printed."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()

    def plays(self, name, *starts):
        """Each start is a recording's name, alone or with shell code to run before it and after it."""
        recorded = json.loads((RECORDINGS / f"{name}.json").read_text(encoding="utf-8"))
        for number, start in enumerate(starts):
            key, before, after, *_ = *([start] if isinstance(start, str) else start), "", ""
            for stream in ("stdout", "stderr"):
                text = "".join(f"{each}\n" for each in recorded[key][stream])
                (self.folder / f"{stream}-{number}").write_text(text, encoding="utf-8")
            show = "cat $here/stdout-$n; cat $here/stderr-$n >&2"
            script = f"{before}\n{show}\n{after}\nexit {recorded[key]['code']}"
            (self.folder / f"start-{number}").write_text(script)
        (program := self.folder / name).write_text(
            "#!/bin/sh\ncase $1 in --version|auth|login|sandbox) exit;; esac\nhere=$(dirname $0); n=0\n"
            "until mkdir $here/taken-$n 2>/dev/null; do n=$((n + 1)); done\n"
            'echo "$@" > $here/words-$n; cat > $here/brief-$n; . $here/start-$n\n'
        )
        program.chmod(0o755)

    def given(self, what):
        """The `words` or the `brief` of each start so far."""
        return [each.read_text(encoding="utf-8") for each in sorted(self.folder.glob(f"{what}-*"))]
