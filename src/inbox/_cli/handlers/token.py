"""`inbox token`."""

from __future__ import annotations

from inbox._api.inbox import Inbox
from inbox._api.tokens import Token, issue_token, list_tokens, revoke_tokens
from inbox._cli.call import Call
from inbox._errors import InvalidInput
from inbox._input import duration
from inbox._text.safe import line

_EXAMPLE = "For example: inbox token worker-a --role worker --pool builders"


def token(call: Call) -> None:
    given = call.arguments
    if len(given) > 1 and ("list" in given or "revoke" in given):
        raise InvalidInput("--list and --revoke each stand alone", "Leave out the other arguments.")
    with Inbox(call.db) as inbox:
        if "list" in given:
            listed = list_tokens(inbox)
            call.report(
                listed.to_dict(), "\n".join(map(_described, listed.tokens)) or f"No tokens. {_EXAMPLE}"
            )
        elif "revoke" in given:
            ended = revoke_tokens(inbox, given["revoke"])
            call.report(ended.to_dict(), "\n".join(f"Revoked {_described(each)}" for each in ended.tokens))
        elif "name" in given and "role" in given:
            span = duration.microseconds(given["expires"], "expires") if "expires" in given else None
            new = issue_token(
                inbox, given["name"], given["role"], given.get("pool"), given.get("branch"), span
            )
            # Alone on stdout, so that a shell can put it in a variable.
            call.report(new.to_dict(), new.token, new.warnings)
        else:
            raise InvalidInput("a new token needs a name and --role", _EXAMPLE)


def _described(each: Token) -> str:
    scope = f" in {', '.join(each.pools)}" if each.pools else f" on {each.branch}" if each.branch else ""
    end = f", {'expired' if each.expired else 'expires'} {each.expires_at[:16]}Z" if each.expires_at else ""
    return line(f"{each.name}: {each.role}{scope}, made {each.created_at[:16]}Z{end}")
