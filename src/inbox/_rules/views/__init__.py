"""Rules that only look: what needs a person, and how runs, threads and agents stand."""

from inbox._rules import on_first_use

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._rules.views import agents as agents
    from inbox._rules.views import checks as checks
    from inbox._rules.views import history as history
    from inbox._rules.views import landing as landing
    from inbox._rules.views import notify as notify
    from inbox._rules.views import overview as overview
    from inbox._rules.views import progress as progress
    from inbox._rules.views import report as report
    from inbox._rules.views import runs as runs
    from inbox._rules.views import status as status
    from inbox._rules.views import threads as threads
else:
    __getattr__ = on_first_use(__name__)
