"""The calls of runners, runs, landers and the board, which everyday commands never load."""

from __future__ import annotations

from inbox import _rules as rules
from inbox._api import right
from inbox._api.door import method
from inbox._api.mail_session import MailSession


class Session(MailSession):
    # Checks.
    record_check = method(lambda: rules.code.checks.record_check, right.CHECK)
    check_output = method(lambda: rules.code.checks.check_output, right.OVERSEE)

    # The gate.
    others_to_do = method(lambda: rules.code.runs.others_to_do, right.INSPECT)

    # The runner.
    check_in = method(lambda: rules.code.runner.check_in, right.RUN_AGAIN)
    wait_for_work = method(lambda: rules.code.runner.wait_for_work, right.RUN_AGAIN)
    claim_state = method(lambda: rules.code.runner.claim_state, right.RUN_AGAIN)
    rewind_questions = method(lambda: rules.code.runner.rewind_questions, right.RUN_AGAIN)
    brief_outline = method(lambda: rules.code.brief.brief_outline, right.BRIEF)
    brief_messages = method(lambda: rules.code.brief.brief_messages, right.BRIEF)
    conclude = method(lambda: rules.code.conclude.conclude, right.RUN, with_checkout=True)
    built_on = method(lambda: rules.code.recheck.built_on, right.RUN_AGAIN)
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
    has_had_agents = method(lambda: rules.code.attempts.has_had_agents, right.OVERSEE)
    take_over = method(lambda: rules.code.runs.take_over, right.ADMIN)
    is_read_otherwise = method(lambda: rules.code.runs.is_read_otherwise, right.OVERSEE)
    run_for = method(lambda: rules.code.runs.run_for, right.OVERSEE)
    run_for_goal = method(lambda: rules.code.goal.run_for_goal, right.OVERSEE)
    pursue_goal = method(lambda: rules.code.goal.pursue_goal, right.ADMIN_AGAIN)
    finished_tasks = method(lambda: rules.code.recheck.finished_tasks, right.OVERSEE)
    open_recheck = method(lambda: rules.code.recheck.open_recheck, right.ADMIN_AGAIN)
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
