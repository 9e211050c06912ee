"""What runners, landers and runs all need beyond `Session`."""

from __future__ import annotations

from inbox._api.door import method
from inbox._api.session import Session
from inbox._rules.code import checks


class CrewSession(Session):
    record_check = method(lambda: checks.record_check)
    check_output = method(lambda: checks.check_output)
