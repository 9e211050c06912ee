"""Finds a hand-in's own change, and takes it through the gate."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from itertools import islice

from inbox._api.records import HandIn, Taken
from inbox._crew.check import Subject
from inbox._crew.doubt import Doubt, question
from inbox._crew.land.shared import Claim, Return, Shared, Trouble
from inbox._crew.land.undoing import not_undone
from inbox._gate.gate import FOR_CREATOR, Offer, Passed, Refused, with_reasons
from inbox._gate.merges import unconflicted
from inbox._git.changes import commits_beyond, merge_bases
from inbox._git.command import GitFailed, commit_of, commits_of, is_ancestor, printable
from inbox._git.linked import thread_branch
from inbox._git.trailers import landed_threads
from inbox._input.plan_values import listed
from inbox._text.safe import line

_COMMITS_AT_ONCE = 5000
_MOST_LINES_SHOWN = 50


@dataclass(frozen=True)
class Change:
    """The difference between `base` and `commit`. There is no `commit` if it changes nothing."""

    candidate: Taken
    base: str
    commit: str | None
    # The hand-ins that it is stacked on, and that have yet to land.
    beneath: list[HandIn]

    @property
    def thread_id(self) -> str:
        return self.candidate.thread_id

    @property
    def needs(self) -> set[str]:
        return {*self.candidate.after, *(each.thread_id for each in self.beneath)}


class Intake:
    def __init__(self, shared: Shared, claim: Claim) -> None:
        self._shared, self._claim, self._branch = shared, claim, shared.target.name
        self._repository = shared.site.repository
        self._root = str(self._repository.root)

    def admit(self, candidate: Taken, tip: str) -> Change | Return | Trouble:
        try:
            outcome = self._admit(candidate, tip)
            if (
                isinstance(outcome, Change)
                and (undone := candidate.reverts)
                and undone.commit != candidate.commit
            ):
                return self._about_what_stays(outcome, undone.commit) or outcome
            return outcome
        except GitFailed as error:
            return cannot_land(candidate, self._branch, error)

    def stranded(self, change: Change) -> Return | Trouble:
        """Say what becomes of a change that needs another, which has not landed with this batch."""
        candidate = change.candidate
        beneath = self._beneath(candidate, [each.commit for each in change.beneath])
        if back := self._on_what_was_turned_down(candidate, beneath):
            return back
        summary = (
            f"{candidate.thread_id} builds on {', '.join(sorted(change.needs))}, and waits until that lands."
        )
        return Trouble([candidate], "stacked", summary)

    def _admit(self, candidate: Taken, tip: str) -> Change | Return | Trouble:
        if candidate.merges and (remote := self._shared.site.remote):
            remote.fetch({candidate.merges: self._branch})
        if candidate.reverts and candidate.reverts.commit == candidate.commit:
            self._require_own_commit(candidate.reverts.thread_id, candidate.commit)
            return self._gated(candidate, candidate.commit, self._repository.undoing(candidate.commit), [])
        commit, *bases = commits_of(self._root, [candidate.commit, *candidate.bases])
        if commit != candidate.commit:
            return self._missing(candidate)
        beyond = [tip, *filter(None, bases)]
        if not (added := commits_beyond(self._root, commit, beyond)):
            return Change(candidate, commit, None, [])
        beneath = self._beneath(candidate, added)
        if back := self._on_what_was_turned_down(candidate, beneath):
            return back
        # Work that has passed, and does not land here by itself, lands as a part of this change.
        stacked_on = [each.commit for each in beneath if each.land == self._branch]
        if not (starts := merge_bases(self._root, commit, [*beyond, *stacked_on])):
            raise GitFailed(
                f"its commit shares no history with {self._branch}",
                "In a shallow clone, run git fetch --unshallow. Otherwise cancel it, and have it made there.",
            )
        base, *others = sorted(starts, key=self._shared.target.has, reverse=True) if starts[1:] else starts
        for other in others:
            # What settles a conflict would bring that commit's version of the file along.
            if other not in stacked_on and not self._repository.merge(base, other).is_clean:
                summary = f"It includes {other[:12]}, which is not on {self._branch} and conflicts with it"
                body = f"That commit must not land. Cherry-pick your own commits onto {base}, without it."
                return Return(candidate, "stacked", summary, body)
            base = unconflicted(self._repository, base, other)
        return self._gated(candidate, base, commit, beneath)

    def _about_what_stays(self, revert: Change, undone: str) -> Return | None:
        """Later work may need those lines, so it is a question and no fault."""
        if not commit_of(self._root, f"{undone}^"):
            return None
        if not (files := not_undone(self._root, undone, revert.base, revert.commit or revert.base)):
            return None
        summary = f"Some of what {undone[:12]} changed is not undone, in {line(listed([*files]))}"
        lines = (line(f"{path}, {printable(each)}", 200) for path, left in files.items() for each in left)
        doubt = Doubt("not_undone", summary, evidence="\n".join(islice(lines, _MOST_LINES_SHOWN)))
        if self._claim.note(revert.candidate, doubt.kind, doubt.summary):
            return None
        return Return(revert.candidate, doubt.kind, doubt.summary, question([doubt]), printed=True)

    def _require_own_commit(self, thread_id: str, commit: str) -> None:
        is_here = commit_of(self._root, f"{commit}^")
        if not is_here or landed_threads(self._repository, f"{commit}^", commit).get(thread_id) != commit:
            raise GitFailed(
                f"{commit[:12]} is gone, or holds other work than {thread_id}'s",
                "Cancel this revert, and undo the change with git.",
            )

    def _gated(self, candidate: Taken, base: str, commit: str, beneath: list[HandIn]) -> Change | Return:
        verdict = self._through_gate(candidate, base, commit)
        if isinstance(verdict, Refused):
            return Return(candidate, "check_failed", verdict.summary, verdict.body, printed=verdict.printed)
        if verdict.left_out:
            summary = f"Left out: {with_reasons(verdict.left_out)}"
            self._claim.note(candidate, "left_out", summary)
            if not verdict.commit:
                return Return(candidate, "check_failed", f"Nothing is left of this change. {summary}")
        if verdict.protected:
            summary = FOR_CREATOR + with_reasons(verdict.protected)
            if back := self._for_creator(candidate, summary):
                return back
        return Change(candidate, base, verdict.commit, [each for each in beneath if not each.is_done])

    def _through_gate(self, candidate: Taken, base: str, commit: str) -> Passed | Refused:
        shared, ids = self._shared, [candidate.thread_id]
        known = shared.gated.get(candidate.hand_in)
        if known and known.commit and commit_of(self._root, f"{known.commit}^") == base:
            return known
        with_hooks = not candidate.has_passed_hooks
        if candidate.is_reworked:
            # The gate would keep its own commit's message, which tells of the last round alone.
            commit, with_hooks = self._repository.scratch_commit(f"{commit}^{{tree}}", [base]), True
        verdict = shared.checker.examine(
            shared.site,
            Offer(
                base,
                commit,
                candidate.subject,
                candidate.account,
                candidate.own_check,
                candidate.merges,
                candidate.wholes_checks,
                shared.checker.planned(candidate.thread_id, candidate.plan_file),
            ),
            Subject(ids, candidate.run, self._branch),
            self._claim.supervisor(ids),
            with_hooks,
        )
        if isinstance(verdict, Passed):
            shared.gated[candidate.hand_in] = verdict
        return verdict

    def _for_creator(self, candidate: Taken, summary: str) -> Return | None:
        if self._claim.note(candidate, "protected", summary):
            return None
        return Return(candidate, "protected", f"{summary.rstrip('.')}. It lands once you approve it.")

    def _missing(self, candidate: Taken) -> Return | Trouble:
        # A runner does not publish what the creator has yet to allow.
        held_back = next((each for each in candidate.findings if each.kind == "protected"), None)
        remedy = (
            "If it was made on another machine, push it, and give the runners and the lander --push REMOTE."
        )
        if held_back:
            if back := self._for_creator(candidate, held_back.summary):
                return back
            remote = self._shared.site.remote
            remedy = (
                "Its runner held it back until it was approved. In that runner's repository, run: git push "
                f"{printable(remote.name) if remote else 'REMOTE'} "
                f"{line(candidate.commit)}:refs/heads/{thread_branch(candidate.thread_id)}"
            )
        summary = (
            f"The commit {line(candidate.commit[:12])} of {candidate.thread_id} is not in "
            f"{printable(self._root)}. {remedy}"
        )
        return Trouble([candidate], "missing_commit", summary)

    def _beneath(self, candidate: Taken, commits: list[str]) -> list[HandIn]:
        """Return the hand-ins of other threads among the commits."""
        found: list[HandIn] = []
        for at in range(0, len(commits), _COMMITS_AT_ONCE):
            some = commits[at : at + _COMMITS_AT_ONCE]
            found += self._shared.service.patiently(partial(self._shared.session.hand_ins_among, some))
        own = {each.commit for each in found if each.thread_id == candidate.thread_id}
        return [each for each in found if each.commit not in own]

    def _on_what_was_turned_down(self, candidate: Taken, beneath: list[HandIn]) -> Return | None:
        for under in beneath:
            current = commit_of(self._root, under.current or "")
            if not (current and is_ancestor(self._root, under.commit, current)):
                summary = (
                    f"It includes {under.commit[:12]} of {under.thread_id}, which was turned down or replaced"
                )
                body = (
                    f"That commit must not land with this change. Put your own work on {self._branch} "
                    f"without it, for example with: git rebase --onto {self._branch} {under.commit}"
                )
                return Return(candidate, "stacked", summary, body)
        return None


def cannot_land(candidate: Taken, branch: str, error: GitFailed) -> Trouble:
    summary = f"{candidate.thread_id} cannot be put on {branch}: {with_remedy(error)}"
    return Trouble([candidate], "git_failed", summary)


def with_remedy(error: GitFailed) -> str:
    return f"{error.message.rstrip('.')}. {error.hint}"
