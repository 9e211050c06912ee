"""Who may make a call through a server or a runner. Each call names its right where it is declared."""

from __future__ import annotations

from inbox._model import COMMAND

# How a caller that does not see everything must stand to the thread that a call names.
OWN = "own"  # it is in its pools, or for its name, its branch or its lease
ONCE_OWN = "once own"  # or it was: the rule then explains that the lease is gone
CLAIMABLE = "claimable"  # its present step is for the caller's name or pools
HELD = "held"
ASKED = "asked"  # held, with a question for the holder
OWN_OR_NEEDED = "own or needed"  # or one of its own threads depends on it


class Right:
    def __init__(
        self,
        roles: tuple[str, ...],
        thread: str = OWN,
        *,
        narrowed: bool = False,
        is_mail: bool = False,
        repeatable: bool = False,
        waits: bool = False,
    ) -> None:
        self.roles, self.thread = roles, thread
        # Its reads see only the caller's own threads.
        self.narrowed = narrowed
        # The same for a runner's command only, which shares its name and so its mail with others.
        self.is_mail = is_mail
        # Running it twice does no harm, so its answer is not stored for a retry.
        self.repeatable = repeatable
        # It may look many times, and only a look that adds an event counts as its write.
        self.waits = waits


_LEADERS = ("leader", "admin")
_OVERSEERS = ("viewer", *_LEADERS)
_CLAIMERS = ("worker", *_LEADERS)
_HOLDERS = (COMMAND, *_CLAIMERS)
_LANDERS = ("lander", "admin")
_EVERYONE = (COMMAND, "worker", "lander", *_OVERSEERS)

# A name that ends in AGAIN is the same right, for a call that is repeatable.
LOOK = Right(_EVERYONE, narrowed=True, repeatable=True)
INSPECT = Right(_EVERYONE, repeatable=True)
SHOW = Right(_EVERYONE, OWN_OR_NEEDED, repeatable=True)
OVERSEE = Right(_OVERSEERS, repeatable=True)
MAIL = Right((*_HOLDERS, "lander"), ONCE_OWN, is_mail=True)
MAIL_AGAIN = Right(MAIL.roles, ONCE_OWN, is_mail=True, repeatable=True)
CLAIM = Right(_CLAIMERS, CLAIMABLE, waits=True)
HOLD = Right(_HOLDERS, ONCE_OWN)
HOLD_AGAIN = Right(_HOLDERS, ONCE_OWN, repeatable=True)
SEND = Right(_HOLDERS, HELD)
REPLY = Right(_HOLDERS, ASKED)
LEAD = Right(_LEADERS)
RUN = Right(_CLAIMERS, ONCE_OWN)
RUN_AGAIN = Right(_CLAIMERS, ONCE_OWN, repeatable=True)
BRIEF = Right(_CLAIMERS, repeatable=True)
CHECK = Right((*_CLAIMERS, "lander"), repeatable=True)
LAND = Right(_LANDERS)
LAND_AGAIN = Right(_LANDERS, repeatable=True)
ADMIN = Right(("admin",))
ADMIN_AGAIN = Right(("admin",), repeatable=True)
