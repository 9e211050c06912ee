"""The board's queries. They see every thread, and none of them writes or marks anything read."""

from __future__ import annotations

from inbox._api.door import method
from inbox._api.session import Session
from inbox._rules.code import diff
from inbox._rules.views import agents, history, landing, needs, runs, threads
from inbox._rules.views.attempts import Tenure
from inbox._rules.views.history import Conversation, Entry

__all__ = ["Conversation", "Entry", "Observer", "Tenure"]


class Observer(Session):
    board_position = method(lambda: needs.position)
    board_overview = method(lambda: needs.overview)
    board_still_open = method(lambda: needs.still_open)
    board_already_sent = method(lambda: needs.already_sent)
    board_activity = method(lambda: needs.activity)
    board_names = method(lambda: threads.names)
    board_listing = method(lambda: threads.listing)
    board_conversation = method(lambda: history.conversation)
    board_relations = method(lambda: history.relations)
    board_runs = method(lambda: runs.runs)
    board_run = method(lambda: runs.detail)
    board_agents = method(lambda: agents.agents)
    board_landings = method(lambda: landing.landings)
    own_commits = method(lambda: diff.own_commits)
