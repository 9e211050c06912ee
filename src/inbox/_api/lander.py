"""What the lander and `inbox diff` need beyond `Session`."""

from __future__ import annotations

from inbox._api.door import method
from inbox._api.session import Session
from inbox._rules.code import diff, land, land_queue
from inbox._rules.code.land_queue import Candidate, Candidates, HandIn

__all__ = ["Candidate", "Candidates", "HandIn", "LanderSession"]


class LanderSession(Session):
    own_commits = method(lambda: diff.own_commits)
    wait_to_land = method(lambda: land_queue.wait_to_land)
    hand_ins_among = method(lambda: land_queue.hand_ins_among)
    landed_commits = method(lambda: land_queue.landed_commits)
    take_landings = method(lambda: land.take_landings)
    renew_landings = method(lambda: land.renew_landings)
    begin_landing = method(lambda: land.begin_landing)
    finish_landing = method(lambda: land.finish_landing)
    call_off_landing = method(lambda: land.call_off_landing)
    return_landing = method(lambda: land.return_landing)
    release_landings = method(lambda: land.release_landings)
    report_troubles = method(lambda: land.report_troubles)
