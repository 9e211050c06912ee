"""The `inbox` command with short pauses. The true ones are tested in `test_clients.py`, without waiting."""

import os

from inbox._cli import main
from inbox._crew.forge import ci
from inbox._crew.run import run

for module, name, seconds in (
    (ci, "GRACE_SECONDS", 0 if "HAS_NO_CI" in os.environ else 3600),
    (ci, "SETTLING_SECONDS", 0),
    (ci, "FIRST_PAUSE_SECONDS", 0.2),
    (ci, "LAST_PAUSE_SECONDS", 0.5),
    (run, "_LOOK_SECONDS", 0.1),
):
    assert hasattr(module, name)
    setattr(module, name, seconds)
main.run()
