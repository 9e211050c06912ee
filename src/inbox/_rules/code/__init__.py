"""The rules for running agents on code: runs, attempts, checks, review and landing."""

from inbox._rules import on_first_use

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._rules.code import attempts as attempts
    from inbox._rules.code import brief as brief
    from inbox._rules.code import checks as checks
    from inbox._rules.code import conclude as conclude
    from inbox._rules.code import diff as diff
    from inbox._rules.code import goal as goal
    from inbox._rules.code import land as land
    from inbox._rules.code import land_queue as land_queue
    from inbox._rules.code import logs as logs
    from inbox._rules.code import pause as pause
    from inbox._rules.code import plan as plan
    from inbox._rules.code import recheck as recheck
    from inbox._rules.code import requests as requests
    from inbox._rules.code import revert as revert
    from inbox._rules.code import review as review
    from inbox._rules.code import runner as runner
    from inbox._rules.code import runs as runs
    from inbox._rules.code import split as split
    from inbox._rules.code import usage as usage
else:
    __getattr__ = on_first_use(__name__)
