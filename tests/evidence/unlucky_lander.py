"""`inbox land`, which sends itself a signal just before one of its steps: SIGNAL NUMBER WORDS...

A step is a call to the inbox, the start of a git command, or the wait for one. Each is printed first.
"""

import signal
import subprocess
import sys
import threading
from contextlib import nullcontext

from inbox._api.base import Handle
from inbox._cli.main import main

steps = 0
# Held during each renewal. Frozen in the middle of a write, it would hold up every writer.
renewing = threading.Lock()


def step(name):
    global steps
    steps += 1
    print("step", name, flush=True)
    if steps == int(number):
        with renewing:
            signal.raise_signal(getattr(signal, signal_name))


def before(owner, method, name_of):
    original = getattr(owner, method)

    def stepping(self, *arguments, **keywords):
        if name := name_of(self, *arguments):
            step(name)
            return original(self, *arguments, **keywords)
        with renewing if method == "_call" else nullcontext():
            return original(self, *arguments, **keywords)

    setattr(owner, method, stepping)


if __name__ == "__main__":
    signal_name, number, *words = sys.argv[1:]
    before(Handle, "_call", lambda _, name, *rest: name != "renew_landings" and name)
    before(subprocess.Popen, "__init__", lambda _, words, *rest: words[0] == "git" and words[3])
    # Only these change the branch or its files, and they outlive a lander that dies meanwhile.
    marks = {"--stdin": "update-ref", "-u": "read-tree", "--quiet": "push"}
    before(
        subprocess.Popen,
        "communicate",
        lambda git, *rest: any(marks.get(each) == git.args[3] for each in git.args) and f"in-{git.args[3]}",
    )
    sys.exit(main(words))
