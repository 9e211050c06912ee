"""`inbox report`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from inbox._cli.call import Call
from inbox._errors import InboxError
from inbox._input.plan_values import listed
from inbox._model import Notice
from inbox._text.report import report_text


def report(call: Call) -> None:
    data = call.inbox.report(**call.keywords()).to_dict()
    runs = dict.fromkeys(x["thread"]["run_id"] for x in data["done"] if x["thread"]["landed_commit"])
    call.report(data, report_text(data), [each for run in runs if run for each in _work_gone(call, run)])


def _work_gone(call: Call, run: str) -> Iterator[Notice]:
    """The inbox knows what has landed, but only the repository knows whether that is still there."""
    from inbox._api.session import Session
    from inbox._git.command import git
    from inbox._git.presence import gone
    from inbox._git.repository import Repository

    with suppress(InboxError):  # this is no repository, or the token may not see the whole run
        repository, landings = Repository(), Session(call.inbox).finished_tasks(run).landings
        for branch in dict.fromkeys(each.branch for each in landings):
            own = [each for each in landings if each.branch == branch]
            # The local branch may lag behind the remote on which the work landed.
            refs = f"refs/heads/{branch}", f"refs/remotes/*/{branch}"
            tips = git(repository.root, "for-each-ref", "--format=%(objectname)", *refs).split()
            if lacking := min((gone(repository, own, each) for each in tips), key=len, default=[]):
                names = listed([f"{run}/{each.key}" if each.key else each.thread_id for each in lacking])
                text = f"{branch} no longer has the work of {names}. To see what to do, start the run again."
                yield Notice(code="work_gone", message=text)
