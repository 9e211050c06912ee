"""`inbox report`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from inbox._cli.call import Call
from inbox._errors import InboxError
from inbox._input.plan_values import listed
from inbox._model import Notice
from inbox._text.report import report_text

if TYPE_CHECKING:
    from inbox._api.records import LandedCommit


def report(call: Call) -> None:
    data = call.inbox.report(**call.keywords()).to_dict()
    runs = dict.fromkeys(x["thread"]["run_id"] for x in data["done"] if x["thread"]["landed_commit"])
    warnings, gone = [], set[str]()
    for run, lacking in ((x, each) for x in runs if x for each in _work_gone(call, x)):
        names = listed([each.name_in(run) for each in lacking])
        text = (
            f"{lacking[0].branch} no longer has the work of {names}. To see what to do, start the run again."
        )
        warnings.append(Notice(code="work_gone", message=text))
        gone.update(each.thread_id for each in lacking)
    for each in (x for x in data["done"] if x["thread"]["thread_id"] in gone):
        each["is_gone"] = True
    if gone and data.get("verdict"):
        data["verdict"]["void"] = True
    call.report(data, report_text(data), warnings)


def _work_gone(call: Call, run: str) -> Iterator[list[LandedCommit]]:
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
                yield lacking
