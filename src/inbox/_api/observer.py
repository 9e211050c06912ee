"""The board's queries. They see every thread, and none of them writes or marks anything read."""

from __future__ import annotations

from inbox._api.door import method
from inbox._api.session import Session
from inbox._rules.reports import agents, history, needs, runs, threads
from inbox._rules.reports.attempts import Attempt
from inbox._rules.reports.history import Conversation, Entry

__all__ = ["Attempt", "Conversation", "Entry", "Observer"]


class Observer(Session):
    board_position = method(lambda: needs.position)
    board_attention_counts = method(lambda: needs.attention_counts)
    board_failures = method(lambda: needs.failures)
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
