"""Keeps a run from going on, or ending as done, once a reset has taken its work off the branch."""

from __future__ import annotations

import shlex
from contextlib import suppress

from inbox._api.records import FinishedTask, FinishedWork
from inbox._crew.site import Site
from inbox._errors import InvalidState
from inbox._git import merge
from inbox._git.command import GitFailed, commits_of, git
from inbox._git.repository import Repository
from inbox._git.trailers import landed_threads
from inbox._git.trees import tree_of
from inbox._input.plan_values import listed
from inbox._wording import option


def require_landed(site: Site, run: str, finished: FinishedWork) -> None:
    tasks = [each for each in finished.tasks if each.thread_id not in finished.leaving]
    for branch in dict.fromkeys(each.branch for each in tasks if each.branch):
        own = {x.commit: x for x in tasks if x.branch == branch and x.commit and x.has_changes}
        gone = []
        with suppress(GitFailed):  # the remote is away, or the branch has been merged and deleted
            gone = _gone(site.repository, own, site.tip(branch)) if own else []
        if gone:
            names = [f"{run}/{own[each].key}" if own[each].key else own[each].thread_id for each in gone]
            first = shlex.quote(names[0])
            raise InvalidState(
                f"{branch} no longer has the work of {listed(names)}, which had landed there",
                f"To have it back, run there: git cherry-pick {' '.join(each[:12] for each in gone)}. "
                f"Or have each done again (inbox reopen {first}) or withdraw it (inbox revert {first}). "
                f"To start afresh, pass {option('run', 'NAME')} with a new name.",
                {"reason": "work_gone", "threads": [own[each].thread_id for each in gone]},
            )


def _gone(repository: Repository, tasks: dict[str, FinishedTask], tip: str) -> list[str]:
    """A rebase keeps a commit's trailers, and a squash at least its changes."""
    known = [*filter(None, commits_of(repository.root, tasks))]
    beyond = set(
        git(repository.root, "rev-list", "--stdin", stdin="\n".join([*known, f"^{tip}", ""])).split()
    )
    if not (absent := [each for each in known if each in beyond]):
        return []
    rebased = landed_threads(repository, absent[0], tip)
    gone, restored = [], tip
    for commit in (each for each in absent if tasks[each].thread_id not in rebased):
        # One that conflicts may be there, with later edits.
        merged = merge.apply(repository, git(repository.root, "rev-parse", f"{commit}^"), commit, restored)
        if merged.is_clean and merged.tree != tree_of(repository.root, restored):
            gone.append(commit)
            restored = repository.scratch_commit(merged.tree, [restored])
    return gone if tree_of(repository.root, restored) != tree_of(repository.root, tip) else []
