"""Everything in examples/ runs, and shows what it says it does."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support import INBOX, ROOT

EXPECTED = {
    "asyncio": ["ALPHA", "BETA", "GAMMA", "still pending"],
    "library": ["-16 is negative", *(f"The root of {root * root} is {root}" for root in (2, 3, 4, 5))],
    "runner": ["failing once on purpose", "9592 primes"],
    "shell": ["Whom should I greet?", "unread_messages", "HELLO, WORLD"],
}


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*/run.*")), ids=lambda path: path.parent.name)
def test_it_runs(script, tmp_path):
    path = str(Path(INBOX).parent) + os.pathsep + os.environ["PATH"]
    done = subprocess.run(
        ["sh" if script.suffix == ".sh" else sys.executable, script],
        cwd=tmp_path,
        env={**os.environ, "PATH": path, "TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    assert [words for words in EXPECTED[script.parent.name] if words not in done.stdout] == []
    assert not os.listdir(tmp_path)
    assert str(script.relative_to(ROOT)) in (ROOT / "examples/README.md").read_text()
