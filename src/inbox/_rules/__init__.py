"""The rules, named after their commands, in SQL that both databases accept."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._rules import adopt as adopt
    from inbox._rules import artifact as artifact
    from inbox._rules import ask as ask
    from inbox._rules import claim as claim
    from inbox._rules import done as done
    from inbox._rules import edit as edit
    from inbox._rules import hold as hold
    from inbox._rules import init as init
    from inbox._rules import list as list
    from inbox._rules import logs as logs
    from inbox._rules import pause as pause
    from inbox._rules import plan as plan
    from inbox._rules import read as read
    from inbox._rules import report as report
    from inbox._rules import review as review
    from inbox._rules import search as search
    from inbox._rules import send as send
    from inbox._rules import status as status
    from inbox._rules import steer as steer
    from inbox._rules import wait as wait
    from inbox._rules import wait_reply as wait_reply
    from inbox._rules import watch as watch
else:

    def __getattr__(name):
        """Imports a rule's module on first use."""
        if name.startswith("__"):
            raise AttributeError(name)
        return __import__(f"{__name__}.{name}", fromlist=["__name__"])
