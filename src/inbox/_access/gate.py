"""Turns a token into a line to the inbox, and looks after the lines that are open."""

from __future__ import annotations

import threading
import time

from inbox._access.context import ServedContext
from inbox._access.identity import Identity, refused_token
from inbox._access.line import Served
from inbox._access.shared_store import SharedStore
from inbox._api.inbox import Inbox
from inbox._core.context import Context
from inbox._input.caller import Caller
from inbox._rules.mail import delivery
from inbox._rules.mail.tokens import token_hash
from inbox._store import READ, WRITE, Transaction

# A claim goes back if its worker has not confirmed it by then.
CONFIRM_SECONDS = 10.0
_LIVE = "(expires_at IS NULL OR expires_at > ?)"


class _Root(Context):
    def wake(self, hashes: set[str]) -> None:
        """Has the waits of these tokens look again, and so find that they are refused."""
        with self._guard:
            for subscription, owner in self._sleepers.items():
                if isinstance(owner, ServedContext) and owner.identity.hash in hashes:
                    subscription.interrupt()


class Gate:
    def __init__(self, inbox: Inbox) -> None:
        self._store = SharedStore(inbox._context.store)
        self._root = _Root(self._store, Caller())
        self._known: dict[str, Identity] = {}
        self._live: set[str] = set()
        self._live_at = float("-inf")
        self._refreshing = threading.Lock()

    def known(self, token: str) -> Identity | None:
        """The identity of a token that was good a moment ago. It needs no database, so it cannot block."""
        return self._known.get(token_hash(token))

    def identify(self, token: str, is_suspect: bool = False) -> Identity:
        """Looks the token up. For a sender that `is_suspect`, bad tokens cost one query a second in all."""
        digest = token_hash(token)
        if is_suspect and digest not in self._live_hashes():
            raise refused_token()
        return self.identity_of(digest)

    def identity_of(self, digest: str) -> Identity:
        query = f"SELECT * FROM tokens WHERE hash = ? AND {_LIVE}"
        row = self._store.transact(READ, lambda tx: tx.one(query, (digest, tx.now)))
        if row is None:
            raise refused_token()
        return self._known.setdefault(digest, Identity(row))

    def keep_sign_in(self, digest: str, token_digest: str, seconds: int) -> None:
        def keep(tx: Transaction) -> None:
            tx.run("DELETE FROM sign_ins WHERE expires_at <= ?", (tx.now,))
            tx.run(
                "INSERT INTO sign_ins VALUES (?, ?, ?)", (digest, token_digest, tx.now + seconds * 1_000_000)
            )

        self._store.transact(WRITE, keep)

    def signed_in(self, digest: str, spend: bool) -> str | None:
        """The hash of the token behind a browser's address or session. An unknown one takes no write lock."""

        def find(tx: Transaction) -> str | None:
            row = tx.one(f"SELECT token_hash FROM sign_ins WHERE hash = ? AND {_LIVE}", (digest, tx.now))
            return row["token_hash"] if row else None

        def take(tx: Transaction) -> str | None:
            found = find(tx)
            tx.run("DELETE FROM sign_ins WHERE hash = ?", (digest,))
            return found

        found = self._store.transact(READ, find)
        return self._store.transact(WRITE, take) if found and spend else found

    def _live_hashes(self) -> set[str]:
        with self._refreshing:
            if time.monotonic() - self._live_at >= 1:
                now, query = time.monotonic(), f"SELECT hash FROM tokens WHERE {_LIVE}"
                rows = self._store.transact(READ, lambda tx: tx.all(query, (tx.now,)))
                self._live, self._live_at = {row["hash"] for row in rows}, now
            return self._live

    def line(
        self, identity: Identity, asked: Caller | None = None, deferred: bool = False, anonymous: bool = False
    ) -> Served:
        return Served(self._root, identity, asked or Caller(), deferred, anonymous)

    def check_health(self) -> None:
        self._live_hashes()

    def tend(self) -> None:
        """Ends the waits of tokens that are gone, and hands back claims that never arrived. Call it often."""
        known = set(self._known)
        self._live_at = float("-inf")
        if gone := known - self._live_hashes():
            for digest in gone:
                self._known.pop(digest, None)
            self._root.wake(gone)
        query = "SELECT * FROM unconfirmed_claims WHERE created_at <= ?"
        age = round(CONFIRM_SECONDS * 1_000_000)
        for row in self._store.transact(READ, lambda tx: tx.all(query, (tx.now - age,))):
            self.hand_back(row["agent"], row["thread_id"], row["lease_token"])

    def hand_back(self, agent: str, thread_id: str, lease_token: str) -> None:
        delivery.hand_back_unconfirmed(Context(self._store, Caller(agent)), thread_id, lease_token)

    def stop(self) -> None:
        """Ends every wait."""
        self._root.stop()
