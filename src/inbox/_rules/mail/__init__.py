"""The rules of the mailbox, named after their commands."""

from inbox._rules import on_first_use

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._rules.mail import adopt as adopt
    from inbox._rules.mail import artifact as artifact
    from inbox._rules.mail import ask as ask
    from inbox._rules.mail import claim as claim
    from inbox._rules.mail import completion as completion
    from inbox._rules.mail import done as done
    from inbox._rules.mail import edit as edit
    from inbox._rules.mail import hold as hold
    from inbox._rules.mail import hook as hook
    from inbox._rules.mail import init as init
    from inbox._rules.mail import list as list
    from inbox._rules.mail import read as read
    from inbox._rules.mail import search as search
    from inbox._rules.mail import send as send
    from inbox._rules.mail import steer as steer
    from inbox._rules.mail import wait as wait
    from inbox._rules.mail import wait_reply as wait_reply
    from inbox._rules.mail import watch as watch
else:
    __getattr__ = on_first_use(__name__)
