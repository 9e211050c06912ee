"""What travels between a server and its client."""

import http.client
import importlib
import pkgutil
from collections import Counter
from types import SimpleNamespace

import pytest

import inbox
from inbox import InvalidInput, StorageBusy, StorageError
from inbox._api import remote_call, wire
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


def test_a_tag_names_one_record_and_no_module():
    for module in pkgutil.walk_packages(inbox.__path__, "inbox."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    names = Counter(each.__name__ for each in set(wire.records()))
    assert [name for name, count in names.items() if count > 1] == []
    assert wire.dumps(inbox.Git(branch="main", commit=None)) == b'{"branch":"main","commit":null,"$":"Git"}'


def test_a_client_of_another_version_is_refused_before_anything_changes(http_db, monkeypatch):
    send = http.client.HTTPConnection.request

    def as_newer(connection, method, path, body, headers):
        return send(connection, method, path, body, {**headers, wire.VERSION_HEADER: "99"})

    with inbox.Inbox(http_db, "leader") as leader:
        with monkeypatch.context() as patch, pytest.raises(InvalidInput, match="version 99 of") as refusal:
            patch.setattr(http.client.HTTPConnection, "request", as_newer)
            patch.setattr(remote_call, "wire", SimpleNamespace(**{**vars(wire), "VERSION": "99"}))
            leader.send(to="worker-a", summary="A task")
        assert "Upgrade inbox on the server" in refusal.value.hint
        assert leader.list().threads == []
