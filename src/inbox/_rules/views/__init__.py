"""Rules that only look: what needs a person, and how runs, threads and agents stand."""

from inbox._rules import on_first_use

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._rules.views import report as report
    from inbox._rules.views import status as status
else:
    __getattr__ = on_first_use(__name__)
