"""Running this environment's installed programs as whole processes."""

from __future__ import annotations

import marshal
import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import NamedTuple

from benchmarks.measuring import expect


class Finished(NamedTuple):
    seconds: float
    megabytes: float
    output: str


class Programs:
    """Runs commands in `folder`, which is also their home unless another is given."""

    def __init__(self, folder: Path, home: Path | None = None) -> None:
        self._home = home or folder
        self._home.mkdir(exist_ok=True)
        self._environment = {"PATH": os.defpath, "HOME": str(self._home), "LANG": "C.UTF-8"}
        self._launcher = subprocess.Popen(
            [sys.executable, "-I", "-S", Path(__file__).with_name("launcher.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=folder,
        )

    def run(self, program: str, *arguments: object, stdin: Path | None = None, **variables: str) -> Finished:
        path = sys.executable if program == "python" else os.path.join(sysconfig.get_path("scripts"), program)
        words, output = [path, *map(str, arguments)], self._home / "output.txt"
        request = (words, self._environment | variables, str(stdin or os.devnull), str(output))
        marshal.dump(request, self._launcher.stdin)
        self._launcher.stdin.flush()
        code, seconds, peak_bytes = marshal.load(self._launcher.stdout)
        text = output.read_text(encoding="utf-8")
        output.unlink()
        expect(code == 0, f"exit 0 from {' '.join(words)}, not {code}:\n{text}")
        return Finished(seconds, peak_bytes / 1e6, text)

    def __enter__(self) -> Programs:
        return self

    def __exit__(self, *exception: object) -> None:
        self._launcher.communicate()
