"""A plan that waits to be accepted, ready to be drawn."""

from __future__ import annotations

from dataclasses import dataclass

from inbox._api.records import Conversation
from inbox._board.graph import Graph, draw
from inbox._errors import InvalidInput
from inbox._input.plan_split import for_goal
from inbox._input.task import Task


@dataclass
class Proposed:
    """It has no thread yet, so its key stands for the id."""

    thread_id: str
    depends_on: list[str]
    task: Task


@dataclass
class Plan:
    criteria: list[str]
    context: str | None
    tasks: list[Proposed]
    graph: Graph


def proposed_plan(conversation: Conversation) -> Plan | None:
    """Read the hand-in as accepting it would. One that holds no plan is shown as any other."""
    if conversation.role != "plan" or not conversation.hand_in:
        return None
    try:
        plan = for_goal(conversation.hand_in.message.payload_json)
    except InvalidInput:
        return None
    tasks = [Proposed(key, list(each.depends_on), each.task) for key, each in plan.entries.items()]
    return Plan(plan.purpose["criteria"], plan.purpose.get("context"), tasks, draw(tasks))
