"""Tokens: who may reach the inbox through a server, and in which role. Only their hashes are stored."""

from __future__ import annotations

import hashlib
import secrets
from typing import TYPE_CHECKING

from inbox._core import transitions
from inbox._core.change import Change, insert_statement
from inbox._core.context import Context
from inbox._core.rows import timestamp
from inbox._core.view import View
from inbox._errors import InvalidInput, NotFound, nearest
from inbox._input import values
from inbox._model import COMMAND, SYSTEM, Record, Result
from inbox._wording import command, option

if TYPE_CHECKING:
    from inbox._input.values import Many
    from inbox._store import Row

ROLES = ("worker", "lander", "leader", "viewer", "admin")
_PREFIX = "inbox_"
_MOST_POOLS = 50
# A command may still retry its last write after its lease has ended. Microseconds.
_KEPT_AFTER_LEASE = 3600 * 1_000_000
_ENDED_LEASES = """DELETE FROM tokens WHERE thread_id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM threads t
    WHERE t.thread_id = tokens.thread_id AND (t.lease_token = tokens.lease_token OR t.updated_at > ?))"""


class Token(Record):
    name: str
    role: str
    pools: list[str]
    branch: str | None
    created_at: str
    expires_at: str | None
    expired: bool


class NewToken(Token, Result):
    token: str


class Tokens(Result):
    tokens: list[Token]


def token_hash(token: str) -> str:
    """A token is 256 random bits, so its hash needs neither salt nor stretching."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _new_secret() -> str:
    return _PREFIX + secrets.token_hex(32)


def _record(view: View, row: Row) -> Token:
    ends = row["expires_at"]
    return Token(
        name=row["name"],
        role=row["role"],
        pools=values.items(row["pools"], "pool"),
        branch=row["branch"],
        created_at=timestamp(row["created_at"]),
        expires_at=None if ends is None else timestamp(ends),
        expired=ends is not None and ends <= view.now,
    )


def issue(
    context: Context, name: str, role: str, pool: Many, branch: str | None, lifetime: int | None
) -> NewToken:
    """Makes a token. A name may have several, so that one can be replaced without a gap."""
    name, role = values.name(name, "the token's name"), values.choice(role, "role", ROLES)
    pools = values.names(pool, "pool")
    if lifetime == 0:
        raise InvalidInput(f"{option('expires')} cannot be 0", "Leave it out for a token that lasts.")
    if len(pools) > _MOST_POOLS:
        raise InvalidInput(f"a token takes {_MOST_POOLS} pools at most", "Make several tokens.")
    if pools and role != "worker":
        raise InvalidInput(f"pools limit only a worker, not the role {role}", f"Leave out {option('pool')}.")
    if (branch is None) == (role == "lander"):
        raise InvalidInput(
            "a lander's token, and no other, is for one branch",
            f"Pass {option('branch', 'NAME')} with {option('role', 'lander')}.",
        )
    branch, secret = None if branch is None else values.branch(branch, "branch"), _new_secret()

    def add(change: Change) -> NewToken:
        if change.one("SELECT 1 AS found FROM tokens WHERE name = ? AND thread_id IS NULL", (name,)):
            change.warn(
                "name_has_token", f"{name} already has a token, which stays valid until it is revoked"
            )
        row = {
            "hash": token_hash(secret),
            "name": name,
            "role": role,
            "pools": ",".join(pools),
            "branch": branch,
            "created_at": change.now,
            "expires_at": None if lifetime is None else change.now + lifetime,
        }
        change.run(*insert_statement("tokens", row))
        return NewToken(token=secret, **vars(_record(change, row)))

    return context.write_creating(add, sender=SYSTEM)


def _issued(view: View) -> list[Token]:
    rows = view.all("SELECT * FROM tokens WHERE thread_id IS NULL ORDER BY name, created_at")
    return [_record(view, row) for row in rows]


def listed(context: Context) -> Tokens:
    return Tokens(tokens=context.read(_issued))


def revoke(context: Context, name: str) -> Tokens:
    """Ends every token of the name, and those of its commands. Returns the ones that were issued."""
    if name.strip().startswith(_PREFIX) and (ended := _revoke_one(context, name.strip())):
        return ended
    name = values.name(name, "the token's name")

    def remove(change: Change) -> Tokens:
        issued = _issued(change)
        if not (ended := [each for each in issued if each.name == name]):
            guess = "".join(
                f"Did you mean {near}? " for near in nearest(name, [each.name for each in issued])[:1]
            )
            raise NotFound(f"{name} has no token", f"{guess}See them with: {command('token', list=True)}")
        change.run("DELETE FROM tokens WHERE COALESCE(issuer, name) = ?", (name,))
        return Tokens(tokens=ended)

    return context.write(remove, sender=SYSTEM)


def _revoke_one(context: Context, secret: str) -> Tokens | None:
    """For a token given in place of its name. Commands' tokens record only that name, so they all end."""

    def remove(change: Change) -> Tokens | None:
        row = change.one("SELECT * FROM tokens WHERE hash = ?", (token_hash(secret),))
        if row is None:
            if len(secret) == len(_new_secret()):
                hint = f"It may be revoked already. See them with: {command('token', list=True)}"
                raise NotFound("this inbox has no such token", hint)
            return None
        change.run("DELETE FROM tokens WHERE hash = ? OR issuer = ?", (row["hash"], row["name"]))
        return Tokens(tokens=[_record(change, row)])

    return context.write(remove, sender=SYSTEM)


def for_lease(context: Context, thread: str, lease_token: str, issuer: str, expires_at: int | None) -> str:
    """Makes a token that is good only for this claim, and no longer than the caller's own."""
    thread_id, lease_token = values.label(thread, "thread"), values.label(lease_token, "lease_token")
    secret = _new_secret()

    def add(change: Change) -> None:
        transitions.require_lease(change, change.thread(thread_id), lease_token)
        change.run(_ENDED_LEASES, (change.now - _KEPT_AFTER_LEASE,))
        row = {
            "hash": token_hash(secret),
            "name": change.agent,
            "role": COMMAND,
            "pools": "",
            "issuer": issuer,
            "thread_id": thread_id,
            "lease_token": lease_token,
            "created_at": change.now,
            "expires_at": expires_at,
        }
        change.run(*insert_statement("tokens", row))

    context.write(add)
    return secret
