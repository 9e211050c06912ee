"""What travels between a server and its client."""

import pytest

from inbox import StorageBusy, StorageError
from inbox._api import wire
from inbox._store.errors import Damaged, DiskFull, LockBusy


@pytest.mark.parametrize(
    ("error", "public"),
    [
        (Damaged("a page is unreadable", "Run doctor."), StorageError),
        (DiskFull("the disk is full", "Free some space."), StorageError),
        (LockBusy("team.db", 15, None, "Look for a stopped writer."), StorageBusy),
    ],
)
def test_a_stores_error_reaches_the_client_with_its_code_and_hint(error, public):
    arrived = wire.loads(wire.dumps(error))
    assert isinstance(arrived, public)
    assert arrived.to_dict() == error.to_dict()
