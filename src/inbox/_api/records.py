"""The records of `Session`'s own calls, for the front ends, which may not import the rules."""

from inbox._rules.code.attempts import AgentSession, Assignment
from inbox._rules.code.brief import BriefEntry, Needed, Outline
from inbox._rules.code.land_batch import Taken
from inbox._rules.code.land_queue import Candidate, Candidates, HandIn
from inbox._rules.code.logs import MAX_PIECE_BYTES
from inbox._rules.code.recheck import FinishedTask, FinishedWork, LandedCommit
from inbox._rules.code.requests import FIX_PREFIX, Delivering
from inbox._rules.code.runner import PRUNED, ClaimState, Outlook
from inbox._rules.code.usage import added
from inbox._rules.mail.hook import HookView
from inbox._rules.views.attempts import Tenure
from inbox._rules.views.history import Conversation, Entry
from inbox._rules.views.notify import FinishedRun, Needs
from inbox._rules.views.progress import Group, Progress

__all__ = [
    "FIX_PREFIX",
    "MAX_PIECE_BYTES",
    "PRUNED",
    "AgentSession",
    "Assignment",
    "BriefEntry",
    "Candidate",
    "Candidates",
    "ClaimState",
    "Conversation",
    "Delivering",
    "Entry",
    "FinishedRun",
    "FinishedTask",
    "FinishedWork",
    "Group",
    "HandIn",
    "HookView",
    "LandedCommit",
    "Needed",
    "Needs",
    "Outline",
    "Outlook",
    "Progress",
    "Taken",
    "Tenure",
    "added",
]
