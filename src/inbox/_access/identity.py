"""Who a token stands for, and which threads that caller may see."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from inbox._core.view import marks
from inbox._errors import Unauthorized
from inbox._input import values
from inbox._model import COMMAND, STATUSES, ClaimResult
from inbox._store import Transaction

if TYPE_CHECKING:
    from inbox._store import Query, Row

_WORD = re.compile(r"\w+")


def refused_token(problem: str = "is unknown, revoked or expired") -> Unauthorized:
    return Unauthorized(
        f"the token {problem}", "Get a new one, where the server runs: inbox token NAME --role ROLE"
    )


class Identity:
    """A row of `tokens`. Nothing in it ever changes, but the token may be revoked at any moment."""

    def __init__(self, row: Row) -> None:
        self.hash: str = row["hash"]
        self.name: str = row["name"]
        self.role: str = row["role"]
        self.pools = values.items(row["pools"], "pool")
        self.branch: str | None = row["branch"]
        self.thread: str | None = row["thread_id"]
        self.lease_token: str | None = row["lease_token"]
        self.expires_at: int | None = row["expires_at"]
        self.sees_everything = self.role in ("viewer", "leader", "admin")

    @classmethod
    def of_claim(cls, claim: ClaimResult) -> Identity:
        """A runner's command. The runner vouches for it, so it has no token and no hash."""
        lease = {"thread_id": claim.thread.thread_id, "lease_token": claim.lease.lease_token}
        unused = {"hash": "", "pools": "", "branch": None, "expires_at": None}
        return cls({"name": claim.lease.agent, "role": COMMAND, **lease, **unused})

    def own_threads(self, alias: str) -> Query:
        """Returns the condition under which a row of `threads` is the caller's to see."""
        if self.role == COMMAND:
            return f"{alias}.thread_id = ?", [self.thread]
        if self.role == "lander":
            return f"{alias}.land_branch = ?", [self.branch]
        queues = [f"agent:{self.name}", *(f"pool:{pool}" for pool in self.pools)]
        allowed = {
            "assigned_to": [self.name],
            "author": [self.name],
            "pool": self.pools,
            "work_queue": queues,
            "review_queue": queues,
        }
        terms = [f"{alias}.{column} IN ({marks(names)})" for column, names in allowed.items() if names]
        return f"({' OR '.join(terms)})", [name for names in allowed.values() for name in names]


class NarrowedTransaction(Transaction):
    """A snapshot in which the tables hold only what the caller may see.

    Each query gets a WITH clause that hides the real tables behind their own names. So counts, pages and
    error details all come out as if nothing else existed, and no rule needs a filter of its own.
    `with_needed` adds the rows of the threads that the caller's depend on, but not their messages.
    """

    def __init__(self, tx: Transaction, identity: Identity, with_needed: bool) -> None:
        self._tx, self.now, self.topics = tx, tx.now, tx.topics
        self._schema = schema = f'"{tx.schema}"'
        own, given = identity.own_threads("own")
        on_own = (
            f"(SELECT 1 FROM {schema}.threads own WHERE own.thread_id = r.thread_id AND {own}) IS NOT NULL"
        )
        threads = identity.own_threads("r")
        if with_needed:
            is_needed = (
                f"EXISTS (SELECT 1 FROM {schema}.dependencies d JOIN {schema}.threads own "
                f"ON own.thread_id = d.thread_id WHERE d.depends_on = r.thread_id AND {own})"
            )
            threads = f"{threads[0]} OR {is_needed}", [*threads[1], *given]
        pools = identity.pools or [""]
        self._conditions: dict[str, Query] = {
            "threads": threads,
            "messages": (on_own, given),
            "events": (on_own, given),
            "recipients": (
                f"r.kind = 'agent' AND r.name = ? OR r.kind = 'pool' AND r.name IN ({marks(pools)})",
                [identity.name, *pools],
            ),
            "pauses": (
                f"r.agent = ? OR r.scope = 'pool' AND r.name IN ({marks(pools)}) "
                "OR r.scope = 'branch' AND r.name = ?",
                [identity.name, *pools, identity.branch or ""],
            ),
        }
        self.state = _State(self, {name: value for name, value in tx.state.items() if name not in STATUSES})

    def all(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        tables = [table for table in dict.fromkeys(_WORD.findall(sql)) if table in self._conditions]
        if not tables:
            return self._tx.all(sql, values)
        hidden = ", ".join(
            f"{table} AS NOT MATERIALIZED "
            f"(SELECT * FROM {self._schema}.{table} r WHERE {self._conditions[table][0]})"
            for table in tables
        )
        given = [value for table in tables for value in self._conditions[table][1]]
        query = f"SELECT * FROM ({sql}) AS narrowed" if sql.lstrip().startswith("WITH") else sql
        return self._tx.all(f"WITH {hidden} {query}", [*given, *values])

    def find_text(self, words: Sequence[str], limit: int) -> list[int]:
        seen: list[int] = []
        searched, reach = 0, limit
        while True:
            found = self._tx.find_text(words, reach)
            for at in range(searched, len(found), 500):
                batch = found[at : at + 500]
                rows = self.all(f"SELECT event_id FROM messages WHERE event_id IN ({marks(batch)})", batch)
                seen += sorted((row["event_id"] for row in rows), reverse=True)
            if len(seen) >= limit or len(found) < reach:
                return seen[:limit]
            searched, reach = reach, 8 * reach


class _State(dict[str, Any]):
    """The inbox's state, whose counts by status are made from the caller's threads when first asked for."""

    def __init__(self, tx: Transaction, state: Row) -> None:
        super().__init__(state)
        self._tx = tx

    def __missing__(self, status: str) -> Any:
        if status not in STATUSES:
            raise KeyError(status)
        self.update(dict.fromkeys(STATUSES, 0))
        for row in self._tx.all("SELECT stage, COUNT(*) AS n FROM threads GROUP BY stage"):
            self[row["stage"] if row["stage"] in STATUSES else "pending"] += row["n"]
        return self[status]
