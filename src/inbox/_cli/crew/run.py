"""`inbox run`: its options, its plain lines and its last words."""

from __future__ import annotations

import os
import shlex
import sys
import threading
from contextlib import closing, suppress
from functools import partial
from typing import TYPE_CHECKING

from inbox._api.inbox import Inbox
from inbox._api.records import Progress
from inbox._api.session import Session
from inbox._cli import keyboard
from inbox._cli.call import Call, is_terminal, login_name, write
from inbox._cli.service import Log, serve
from inbox._crew.events import News, Wait
from inbox._crew.notify import destinations
from inbox._crew.run.proposal import Proposal
from inbox._crew.run.run import Run
from inbox._crew.run.telling import crew_lines, progress_facts
from inbox._errors import InvalidInput, NotFound, WorkFailed, without_passwords
from inbox._git.command import printable
from inbox._input.config import FILE_NAME, Config, read_config
from inbox._model import STATUSES
from inbox._text.answers import answer_text
from inbox._text.report import report_text
from inbox._text.safe import block, line
from inbox._wording import shell_word

if TYPE_CHECKING:
    from inbox._cli.crew.screen import LiveScreen

_AGAIN = "The same command carries on."
_ENDINGS = {
    "budget": ("has spent its budget", "Run it again with a larger one."),
    "outage": ("gave up after an outage of a day", f"See the cause with: inbox status. {_AGAIN}"),
    "broken": ("was stopped, since its agent fails on every task", f"Mend that. {_AGAIN}"),
    "red": ("has left its branch red", f"Mend the branch, or add a task that does. {_AGAIN}"),
    "unchecked": (
        "could not confirm its earlier checks on the finished work",
        "The same command runs them again, and asks about any that fails.",
    ),
    "closed": ("has had its pull request closed", f"Reopen that on the forge. {_AGAIN}"),
    "unmended": (
        "could not mend its pull request",
        f"Push a fix to its branch, run the CI again, or raise --max-rounds if those are spent. {_AGAIN}",
    ),
    "unplanned": ("has no plan", f"Try again with: inbox reopen {{failed}}. {_AGAIN}"),
    "unverified": ("got no verdict from its verifier", f"Try again with: inbox reopen {{failed}}. {_AGAIN}"),
    "unmet": ("has not met its goal", "To go on, run it again with a larger --max-rounds or budget."),
    "stopped": ("was stopped", _AGAIN),
}


class PlainScreen(Log):
    """Lines on stderr. Each wait is told once, and the progress whenever a task is done."""

    def __init__(self) -> None:
        super().__init__(by_key=True)
        self._told: set[str] = set()
        self._done = 0

    def show(self, run: str, progress: Progress, waits: list[Wait]) -> None:
        if progress.counts["done"] != self._done:
            self._done = progress.counts["done"]
            self.say(", ".join(progress_facts(progress)))
        for wait in waits:
            if wait.id not in self._told:
                self.say(f"waiting for {wait.what}" + (f"\n  {wait.remedy}" if wait.remedy else ""))
        self._told = {wait.id for wait in waits}

    def confirm(self, question: str, stop: threading.Event) -> bool:
        return True


def run(call: Call) -> int:
    # First, so that no agent and no check inherits them.
    urls = destinations.take_urls_from_environment()
    config, flags = read_config(), call.keywords()
    targets = _destinations(config, urls)
    with Inbox(call.db, call.agent) as unnamed:
        inbox = unnamed if unnamed.agent else Session(unnamed, agent=_person())
        with closing(_screen(call, inbox)) as screen:
            job = Run(inbox, flags, config, screen, partial(_agree, call, screen))
            job.has_prompts = _can_ask(screen)
            job.destinations = targets
            job.command = _command_line(call)
            code = 0 if flags.get("dry_run") else serve(job, screen)
        if job.fault:
            raise job.fault
        if flags.get("dry_run"):
            data = job.preview.to_dict()
            call.report(
                data,
                "\n".join([answer_text("plan", data), *map(line, crew_lines(job.posts, job.settings))]),
                job.preview.warnings,
            )
            return 0
        return _conclude(call, job, Session(inbox), code)


def _can_ask(screen: PlainScreen | LiveScreen) -> bool:
    return not isinstance(screen, PlainScreen) and keyboard.is_ours()


def _agree(call: Call, screen: PlainScreen | LiveScreen, proposal: Proposal) -> None:
    """Saves the proposed settings, or raises."""
    given, stop = call.arguments, threading.Event()
    if given.get("yes") or given.get("dry_run") or _can_ask(screen):
        screen.tell(News(f"proposed settings, for {FILE_NAME}:", output=proposal.text))
        if given.get("dry_run"):
            return None
        if given.get("yes") or screen.confirm(f"Save it as {line(str(proposal.path))}, and start?", stop):
            return proposal.save()
    elif not call.json:
        write(sys.stdout, block(proposal.text, indent="") + "\n")
    raise InvalidInput(
        f"run lacks settings, and proposes them as an {FILE_NAME}",
        f"Save that as {proposal.path}, or give what is missing as --with AGENT, --land BRANCH or "
        "--check COMMAND. --yes saves it, and also accepts a goal's plan unseen.",
        {"reason": "settings_missing", "path": str(proposal.path), "file": proposal.text},
    )


def _command_line(call: Call) -> str:
    """This command, from any folder. It leaves out a program's arguments, which may hold secrets."""
    given, program, more = sys.argv[1:], call.arguments.get("command", []), ""
    if program[1:] and given[-len(program) :] == program:
        given, more = given[: 1 - len(program)], " ... (add its arguments, which are not stored)"
    words = f"cd {shlex.quote(os.getcwd())} && {shlex.join(['inbox', *given])}{more}"
    return without_passwords(printable(words))


def _person() -> str:
    with suppress(InvalidInput):
        return login_name()
    return "leader"


def _screen(call: Call, inbox: Inbox) -> PlainScreen | LiveScreen:
    if call.json or not is_terminal(sys.stdout):
        return PlainScreen()
    from inbox._cli.crew.screen import LiveScreen

    return LiveScreen(inbox)


def _destinations(config: Config, urls: list[str]) -> list[destinations.Destination]:
    if isinstance(config.notify, list):
        return [destinations.program(config.notify)]
    if config.notify and not urls:
        raise InvalidInput(
            f"{FILE_NAME} asks for notices, and {destinations.URLS_VARIABLE} is empty",
            "Set it to a URL such as ntfys://USER:PASSWORD@HOST/TOPIC, or write notify = false.",
        )
    return destinations.services(urls) if config.notify else []


def _conclude(call: Call, job: Run, session: Session, signal_code: int) -> int:
    name = line(job.name)
    if not job.is_applied:
        if signal_code:
            return signal_code
        raise WorkFailed(f"run {name} was not started", "Mend the check or the branch, and run it again.")
    try:
        data = {**session.report(run=job.name).to_dict(), "reason": job.reason}
        text = report_text(data)
    except NotFound:
        # A backlog in which everything is finished opens no thread.
        data = {"run_id": job.name, "counts": dict.fromkeys(STATUSES, 0), "reason": job.reason}
        text = f"Run {name}: nothing to do"
    if job.reason == "done":
        call.report(data, text)
        return 0
    if not call.json:
        call.report(data, text + "\n")
    counts = data["counts"]
    if job.reason == "stuck":
        status = ",".join(each for each in ("failed", "cancelled") if counts[each])
        reopen = f"inbox reopen --run {line(shell_word(job.name))} --status {status}"
        ending, hint = (
            "can go no further",
            f"Reopen what it needs{f' ({reopen})' if status else ''}. {_AGAIN}",
        )
    else:
        ending, hint = _ENDINGS[job.reason]
        failed = f"--run {line(shell_word(job.name))} --status failed,cancelled"
        hint = hint.format(failed=failed)
    failure = WorkFailed(f"run {name} {ending}: {counts['done']} of {sum(counts.values())} done", hint, data)
    if not signal_code:
        raise failure
    call.report(data, f"{failure.message}. {hint}")
    return signal_code
