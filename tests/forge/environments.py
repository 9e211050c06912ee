"""Writes down its own variables, and those that the system shows for the run that started it."""

import os
import sys
from contextlib import suppress
from pathlib import Path

seen, pid = b"\0".join(b"=".join(each) for each in os.environb.items()), os.getppid()
with suppress(OSError):
    while b"--pr\0" not in Path(f"/proc/{pid}/cmdline").read_bytes():
        pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
    seen += Path(f"/proc/{pid}/environ").read_bytes()
with open(Path(os.environ["OUT"], f"{sys.argv[1]}.seen"), "ab") as file:
    file.write(seen)
