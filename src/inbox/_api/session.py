"""What inbox's own front ends need beyond the public `Inbox`."""

from __future__ import annotations

from inbox import _rules as rules
from inbox._api import right
from inbox._api.door import method
from inbox._api.inbox import Inbox
from inbox._errors import InboxError
from inbox._input import values
from inbox._input.caller import Caller
from inbox._model import ClaimResult

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class Session(Inbox):
    """A cheap view of an `Inbox`, for one answer to one caller. It shares the inbox's connections.

    Closing a session ends its own waits only.
    """

    def __init__(
        self,
        inbox: Inbox,
        *,
        agent: str | None = None,
        anonymous: bool = False,
        deferred: bool = False,
        budget: int | None = None,
        folder: str | None = None,
        file_root: str | None = None,
        lease: tuple[str, str] | None = None,
        on_progress: Callable[[int, int], None] | None = None,
    ) -> None:
        """With `deferred`, messages stay unread until `delivered()`. `Caller` explains the rest."""
        parent = inbox._backend.caller
        name = None if anonymous else values.optional_name(agent, "agent") or parent.agent
        caller = Caller(
            name,
            budget=budget,
            lease=lease,
            folder=folder,
            file_root=file_root,
            is_database=parent.is_database,
        )
        self._backend = inbox._backend.session(caller, deferred, anonymous)
        self._backend.report_progress(on_progress)

    @property
    def target(self) -> str:
        """What opens this inbox from another process. It may hold a password, so never show it."""
        return self._backend.target

    def command_environment(self, claim: ClaimResult) -> dict[str, str]:
        """`INBOX_DB` for a command that works on the claim and, on a server, a token bound to its lease."""
        return self._backend.environment(claim.thread.thread_id, claim.lease.lease_token)

    def delivered(self) -> None:
        """The caller has the answer: mark its messages read."""
        self._backend.delivered()

    def lost(self, result: object) -> None:
        """The answer never reached the caller: its mail stays unread, and work it took goes back."""
        if isinstance(result, ClaimResult) and not result.replayed:
            from inbox._rules.mail.delivery import LOST_CLAIM

            claim = {"thread": result.thread.thread_id, "lease_token": result.lease.lease_token}
            try:
                self._backend.call("release", {**claim, "summary": LOST_CLAIM})
            except InboxError:
                pass  # the lease will lapse instead

    def close(self) -> None:
        self._backend.stop()

    # A coding agent's hook, and tab completion.
    hook_thread = method(lambda: rules.mail.hook.hook_thread, right.MAIL_AGAIN)
    hook_look = method(lambda: rules.mail.hook.hook_look, right.MAIL_AGAIN)
    hook_report = method(lambda: rules.mail.hook.hook_report, right.MAIL_AGAIN)
    hook_wait = method(lambda: rules.mail.hook.hook_wait, right.MAIL_AGAIN)
    names_starting = method(lambda: rules.mail.completion.names_starting, right.LOOK)

    # Checks.
    record_check = method(lambda: rules.code.checks.record_check, right.CHECK)
    check_output = method(lambda: rules.code.checks.check_output, right.OVERSEE)

    # The runner.
    check_in = method(lambda: rules.code.runner.check_in, right.RUN_AGAIN)
    wait_for_work = method(lambda: rules.code.runner.wait_for_work, right.RUN_AGAIN)
    claim_state = method(lambda: rules.code.runner.claim_state, right.RUN_AGAIN)
    rewind_questions = method(lambda: rules.code.runner.rewind_questions, right.RUN_AGAIN)
    brief_outline = method(lambda: rules.code.brief.brief_outline, right.BRIEF)
    brief_messages = method(lambda: rules.code.brief.brief_messages, right.BRIEF)
    conclude = method(lambda: rules.mail.done.conclude, right.RUN, with_checkout=True)
    close_split = method(lambda: rules.code.split.close_split, right.RUN)
    closed_threads = method(lambda: rules.code.runner.closed_threads, right.LOOK)
    begin_attempt = method(lambda: rules.code.attempts.begin_attempt, right.RUN)
    record_attempt = method(lambda: rules.code.attempts.record_attempt, right.RUN)
    release_quietly = method(lambda: rules.code.attempts.release_quietly, right.RUN)
    give_back_attempt = method(lambda: rules.code.attempts.give_back_attempt, right.RUN)
    pause_runner = method(lambda: rules.code.pause.pause_runner, right.RUN)
    resume_runner = method(lambda: rules.code.pause.resume_runner, right.RUN)
    spending = method(lambda: rules.code.usage.spending, right.RUN_AGAIN)

    # `inbox run`. `take_over` hands back what others hold, as a run acts under several names.
    run_progress = method(lambda: rules.views.progress.run_progress, right.OVERSEE)
    take_over = method(lambda: rules.code.runs.take_over, right.ADMIN)
    is_read_otherwise = method(lambda: rules.code.runs.is_read_otherwise, right.OVERSEE)
    run_for = method(lambda: rules.code.runs.run_for, right.OVERSEE)
    run_for_goal = method(lambda: rules.code.goal.run_for_goal, right.OVERSEE)
    pursue_goal = method(lambda: rules.code.goal.pursue_goal, right.ADMIN_AGAIN)
    leader_of = method(lambda: rules.code.runs.leader_of, right.OVERSEE)
    mark_run = method(lambda: rules.code.runs.mark_run, right.ADMIN_AGAIN)
    delivering = method(lambda: rules.code.requests.delivering, right.OVERSEE)
    record_request = method(lambda: rules.code.requests.record_request, right.ADMIN_AGAIN)
    open_fix = method(lambda: rules.code.requests.open_fix, right.ADMIN_AGAIN)

    # The lander, and `inbox diff`.
    own_commits = method(lambda: rules.code.diff.own_commits, right.INSPECT)
    wait_to_land = method(lambda: rules.code.land_queue.wait_to_land, right.LAND_AGAIN)
    hand_ins_among = method(lambda: rules.code.land_queue.hand_ins_among, right.LAND_AGAIN)
    take_landings = method(lambda: rules.code.land.take_landings, right.LAND)
    renew_landings = method(lambda: rules.code.land.renew_landings, right.LAND_AGAIN)
    note_finding = method(lambda: rules.code.land.note_finding, right.LAND_AGAIN)
    begin_landing = method(lambda: rules.code.land.begin_landing, right.LAND)
    finish_landing = method(lambda: rules.code.land.finish_landing, right.LAND)
    call_off_landing = method(lambda: rules.code.land.call_off_landing, right.LAND)
    return_landing = method(lambda: rules.code.land.return_landing, right.LAND)
    release_landings = method(lambda: rules.code.land.release_landings, right.LAND)
    report_troubles = method(lambda: rules.code.land.report_troubles, right.LAND)

    # The notifier.
    start_notifying = method(lambda: rules.views.notify.start_notifying, right.LEAD)
    new_needs = method(lambda: rules.views.notify.new_needs, right.OVERSEE)
    notified = method(lambda: rules.views.notify.notified, right.LEAD)

    # The board. These see every thread, and none of them writes or marks anything read.
    board_position = method(lambda: rules.views.overview.position, right.OVERSEE)
    board_overview = method(lambda: rules.views.overview.overview, right.OVERSEE)
    board_still_open = method(lambda: rules.views.overview.still_open, right.OVERSEE)
    board_already_sent = method(lambda: rules.views.overview.already_sent, right.OVERSEE)
    board_activity = method(lambda: rules.views.overview.activity, right.OVERSEE)
    board_names = method(lambda: rules.views.threads.names, right.OVERSEE)
    board_listing = method(lambda: rules.views.threads.listing, right.OVERSEE)
    board_conversation = method(lambda: rules.views.history.conversation, right.OVERSEE)
    board_relations = method(lambda: rules.views.history.relations, right.OVERSEE)
    board_runs = method(lambda: rules.views.runs.runs, right.OVERSEE)
    board_run = method(lambda: rules.views.runs.detail, right.OVERSEE)
    board_checks = method(lambda: rules.views.checks.listing, right.OVERSEE)
    board_judged = method(lambda: rules.views.checks.judged, right.OVERSEE)
    board_agents = method(lambda: rules.views.agents.agents, right.OVERSEE)
    board_landings = method(lambda: rules.views.landing.landings, right.OVERSEE)
