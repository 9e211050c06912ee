"""Linux's Landlock, which needs no namespaces. It can only refuse, so the clone stays at its own path."""

from __future__ import annotations

from inbox._exec.sandbox.confining import ENTER, PYTHON, Confining
from inbox._exec.sandbox.enter import landlock_version
from inbox._exec.sandbox.view import View
from inbox._exec.trace import Trace

_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")
# Before it, a program could empty any file of the user's, and could not move one between folders.
_OLDEST = 3
# What stays open before each version.
_OPEN_BEFORE = {
    6: "signal your other processes",
    9: "reach your Unix sockets, such as Docker's, which may be a way out",
}


def gaps_of(version: int) -> str:
    more = "".join(f", {what}" for since, what in _OPEN_BEFORE.items() if version < since)
    return (
        "Checks can reach the network and this machine's services. Programs can change your files' modes"
        f"{more}, use your terminals and /dev/shm, and see other processes' command lines."
    )


class Landlock(Confining):
    name = "Landlock"
    can_nest = False

    def trial(self) -> str | None:
        if (version := landlock_version()) < _OLDEST:
            return "it needs Linux 6.2 or later, with Landlock turned on"
        self.gaps = gaps_of(version)
        return super().trial()

    def remedy(self) -> str:
        return "use Linux 6.2 or later"

    def _wrapped(self, words: list[str], folder: str, view: View, trace: Trace) -> list[str]:
        rules = ["r/proc", *(f"w/dev/{each}" for each in _DEVICES), *view.rules()]
        return [str(PYTHON), "-I", "-S", str(ENTER), folder, "landlock", *rules, "--", *words]
