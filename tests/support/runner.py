"""Real runners, whose commands are small shell scripts."""

import subprocess

from support import eventually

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


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return bool(state.strip()) and not state.strip().startswith("Z")


def until_gone(pids):
    eventually(lambda: not any(map(is_running, pids)), f"the processes {pids} to end")
