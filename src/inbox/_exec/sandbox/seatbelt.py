"""macOS's Seatbelt, through the profile that nono maintains. It has not been run on a Mac."""

from __future__ import annotations

import shlex
import sys

from inbox._exec.sandbox.confining import ENTER, Confining
from inbox._exec.sandbox.view import View
from inbox._exec.trace import Trace


class Seatbelt(Confining):
    name = "Seatbelt"
    gaps = "Checks can reach the network and this machine's services. It is untested on macOS."
    can_nest = False

    def remedy(self) -> str:
        return f"run `{shlex.quote(sys.executable)} -m pip install nono-py`, outside any other sandbox"

    def _wrapped(self, words: list[str], folder: str, view: View, trace: Trace) -> list[str]:
        return [sys.executable, "-I", str(ENTER), folder, "seatbelt", "w/dev", *view.rules(), "--", *words]
