"""Managing a server's tokens. These are no calls of the door, so no token can make another."""

from __future__ import annotations

from inbox._api.inbox import Inbox
from inbox._rules.mail import tokens
from inbox._rules.mail.tokens import NewToken, Token, Tokens

__all__ = ["Token", "issue_token", "list_tokens", "revoke_tokens"]


def issue_token(
    inbox: Inbox,
    name: str,
    role: str,
    pool: list[str] | None = None,
    branch: str | None = None,
    lifetime: int | None = None,
) -> NewToken:
    """`lifetime` is in microseconds."""
    return tokens.issue(inbox._context, name, role, pool, branch, lifetime)


def list_tokens(inbox: Inbox) -> Tokens:
    return tokens.listed(inbox._context)


def revoke_tokens(inbox: Inbox, name: str) -> Tokens:
    return tokens.revoke(inbox._context, name)
