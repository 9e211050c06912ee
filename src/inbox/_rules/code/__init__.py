"""The rules for running agents on code: runs, attempts, checks, review and landing."""

from inbox._rules import on_first_use

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._rules.code import logs as logs
    from inbox._rules.code import pause as pause
    from inbox._rules.code import review as review
else:
    __getattr__ = on_first_use(__name__)
