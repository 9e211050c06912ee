"""Lines up a batch on the branch's tip: one merge commit for each change, on top of the one before."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from inbox._api.records import Candidate, HandIn
from inbox._crew.land.branch import Branch
from inbox._git.command import GitFailed, commits_of, git, is_ancestor, printable
from inbox._git.repository import Repository, commit_message
from inbox._text.safe import line

_SETTINGS_FILE = ":(glob,icase)**/inbox.toml"
_NAMED_FILES = 10
_MOST_FILES = 1000
_COMMITS_AT_ONCE = 5000


@dataclass(frozen=True)
class Link:
    candidate: Candidate
    merge: str


@dataclass(frozen=True)
class Return:
    """A thread that has to go back, with the arguments of `return_landing`."""

    candidate: Candidate
    reason: str
    summary: str
    body: str = ""
    files: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Trouble:
    """Why threads must wait. `is_over` tells cheaply that they need not; without it, time has to pass."""

    candidates: list[Candidate]
    reason: str
    summary: str
    is_over: Callable[[], bool] | None = None


@dataclass
class Lineup:
    """A candidate that is in none of these has to wait until the `links` are settled."""

    links: list[Link] = field(default_factory=list)
    # For each thread whose commit is on the branch already, the commit that brought it there.
    landed: dict[str, str] = field(default_factory=dict)
    returns: list[Return] = field(default_factory=list)
    troubles: list[Trouble] = field(default_factory=list)


class Merger:
    def __init__(
        self, repository: Repository, branch: Branch, hand_ins: Callable[[list[str]], list[HandIn]]
    ) -> None:
        self._repository, self._root = repository, repository.root
        self._branch, self._hand_ins = branch, hand_ins
        # The same merge keeps its id, and so a check that it has passed.
        self._merges: dict[tuple[str, int], str | list[str]] = {}

    def forget(self) -> None:
        self._merges.clear()

    def line_up(self, base: str, candidates: list[Candidate]) -> Lineup:
        found = commits_of(self._root, [each.commit for each in candidates])
        here = [each for each, commit in zip(candidates, found, strict=True) if commit == each.commit]
        adds = self._added_commits(base, [each.commit for each in here])
        hand_ins: dict[str, list[HandIn]] = {}
        added = sorted(set().union(*adds.values()))
        for at in range(0, len(added), _COMMITS_AT_ONCE):
            for each in self._hand_ins(added[at : at + _COMMITS_AT_ONCE]):
                hand_ins.setdefault(each.commit, []).append(each)
        beneath = {each.thread_id: self._stacked_on(each, adds[each.commit], hand_ins, here) for each in here}

        lineup = self._chain(base, here, adds, beneath, one_by_one=False)
        # Both are rare, so the changes are examined one by one only if the whole chain shows a need.
        if lineup.links and (
            self._edits_settings(base, lineup.links[-1].merge)
            or self._branch.obstacle(lineup.links[-1].merge)
        ):
            lineup = self._chain(base, here, adds, beneath, one_by_one=True)
        lineup.troubles += [
            self._missing(each)
            for each, commit in zip(candidates, found, strict=True)
            if commit != each.commit
        ]
        if not (lineup.links or lineup.landed or lineup.returns or lineup.troubles):
            for candidate in here:
                self._judge_stacked(lineup, candidate, beneath[candidate.thread_id])
        return lineup

    def merge_that_brought(self, commit: str, tip: str) -> str:
        """Return the commit on the branch's own line with which `commit` arrived."""
        descendants = set(git(self._root, "rev-list", "--ancestry-path", f"{commit}..{tip}").split())
        own_line = git(self._root, "rev-list", "--first-parent", "--parents", "--reverse", f"{commit}..{tip}")
        for merge, *parents in map(str.split, own_line.splitlines()):
            if merge in descendants:
                return commit if parents[0] == commit else merge
        return commit

    def _chain(
        self,
        base: str,
        candidates: list[Candidate],
        adds: dict[str, set[str]],
        beneath: dict[str, list[HandIn]],
        one_by_one: bool,
    ) -> Lineup:
        lineup, left = Lineup(), list(candidates)
        included: set[str] = set()
        # A change that is stacked on another comes after it, whichever is older.
        while candidate := next(
            (each for each in left if all(under.commit in included for under in beneath[each.thread_id])),
            None,
        ):
            left.remove(candidate)
            if not adds[candidate.commit] and self._branch.has(candidate.commit):
                lineup.landed[candidate.thread_id] = self.merge_that_brought(candidate.commit, base)
            elif candidate.commit not in included:
                try:
                    if merge := self._link(lineup, base, candidate, bool(adds[candidate.commit]), one_by_one):
                        lineup.links.append(Link(candidate, merge))
                        included |= adds[candidate.commit]
                except GitFailed as error:
                    summary = (
                        f"{candidate.thread_id} cannot be merged into {self._branch.name}: {error.message}"
                    )
                    lineup.troubles.append(Trouble([candidate], "git_failed", summary))
        return lineup

    def _link(
        self, lineup: Lineup, base: str, candidate: Candidate, adds_commits: bool, one_by_one: bool
    ) -> str | None:
        """Return the candidate's merge onto the end of the chain, or note in `lineup` why there is none."""
        parent = lineup.links[-1].merge if lineup.links else base
        # It adds nothing if a person has merged it into the local branch, which is yet to be pushed.
        merge = self._merge(parent, candidate) if adds_commits else parent
        if isinstance(merge, list):
            # A conflict with a change that may yet be turned down is no reason to go back.
            if isinstance(alone := self._merge(base, candidate), list):
                lineup.returns.append(self._conflict(candidate, base, alone))
            return None
        if one_by_one and not candidate.creator_agrees and self._edits_settings(parent, merge):
            summary = (
                "This change edits inbox.toml, which supplies commands to run. It lands once you approve it."
            )
            lineup.returns.append(Return(candidate, "needs_creator", summary))
            return None
        if one_by_one and (obstacle := self._branch.obstacle(merge)):
            lineup.troubles.append(self.in_the_way([candidate], obstacle, merge))
            return None
        return merge

    def _merge(self, parent: str, candidate: Candidate) -> str | list[str]:
        """Return the merge commit, or the files that conflict."""
        key = (parent, candidate.hand_in)
        if key not in self._merges:
            merged = self._repository.merge(parent, candidate.commit)
            title = f"Merge {candidate.thread_id}: {line(candidate.subject, 1000)}"
            message = commit_message(title, f"Inbox-Thread: {candidate.thread_id}")
            self._merges[key] = (
                self._repository.commit_tree(merged.tree, [parent, candidate.commit], message)
                if merged.is_clean
                else merged.conflicts
            )
        return self._merges[key]

    def _added_commits(self, base: str, commits: list[str]) -> dict[str, set[str]]:
        """Return, for each commit, the commits that merging it would add to `base`."""
        listed = git(
            self._root, "rev-list", "--parents", "--stdin", stdin="\n".join([f"^{base}", *commits, ""])
        )
        parents = {commit: rest for commit, *rest in map(str.split, listed.splitlines())}
        adds: dict[str, set[str]] = {}
        for commit in commits:
            adds[commit], todo = set(), [commit]
            while todo:
                if (each := todo.pop()) in parents and each not in adds[commit]:
                    adds[commit].add(each)
                    todo += parents[each]
        return adds

    def _stacked_on(
        self, candidate: Candidate, adds: set[str], hand_ins: dict[str, list[HandIn]], batch: list[Candidate]
    ) -> list[HandIn]:
        """Return the other threads' hand-ins that would land along with this one, without having passed."""
        twins = {each.thread_id for each in batch if each.commit == candidate.commit}
        return [
            each
            for commit in sorted(adds & hand_ins.keys())
            for each in hand_ins[commit]
            if each.thread_id not in twins and not (each.is_done and self._is_part_of(commit, each.current))
        ]

    def _is_part_of(self, commit: str, other: str | None) -> bool:
        found = commits_of(self._root, [other or ""])[0]
        return found is not None and is_ancestor(self._root, commit, found)

    def _edits_settings(self, base: str, tip: str) -> bool:
        return bool(
            git(self._root, "rev-list", "-1", "--first-parent", f"{base}..{tip}", "--", _SETTINGS_FILE)
        )

    def _judge_stacked(self, lineup: Lineup, candidate: Candidate, beneath: list[HandIn]) -> None:
        name = self._branch.name
        if under := next((each for each in beneath if each.commit != each.current), None):
            summary = (
                f"It includes {under.commit[:12]} of {under.thread_id}, which was turned down or replaced"
            )
            body = (
                f"That commit must not land with this change. Put your own work on {name} without it, "
                f"for example with: git rebase --onto {name} {under.commit}"
            )
            lineup.returns.append(Return(candidate, "stacked", summary, body))
        else:
            first = beneath[0]
            summary = (
                f"{candidate.thread_id} includes the commit of {first.thread_id}, and waits until that lands."
            )
            lineup.troubles.append(
                Trouble([candidate], "stacked", summary, lambda: first not in self._hand_ins([first.commit]))
            )

    def _conflict(self, candidate: Candidate, base: str, conflicts: list[str]) -> Return:
        name, files = self._branch.name, [printable(each) for each in conflicts[:_MOST_FILES]]
        more = f" and {len(conflicts) - _NAMED_FILES} more" if len(conflicts) > _NAMED_FILES else ""
        listing = "".join(f"- {line(each)}\n" for each in files)
        return Return(
            candidate,
            "conflict",
            f"Conflicts with {name} in {line(', '.join(files[:_NAMED_FILES]))}{more}",
            f"Merging {candidate.commit[:12]} into {name} at {base[:12]} gives conflicts in:\n\n{listing}\n"
            f"Merge {name} into your work unless that is under way, keep what both sides meant, "
            "and hand it in again.",
            files,
        )

    def _missing(self, candidate: Candidate) -> Trouble:
        summary = (
            f"The commit {line(candidate.commit[:12])} of {candidate.thread_id} is not in "
            f"{printable(str(self._root))}. If it was made on another machine, push it, and give the runners "
            "and the lander --push REMOTE."
        )
        return Trouble([candidate], "missing_commit", summary)

    def in_the_way(self, candidates: list[Candidate], obstacle: str, tip: str) -> Trouble:
        summary = (
            f"Landing on {self._branch.name} waits, because {obstacle.rstrip('.')}. "
            "Commit that work or set it aside, and landing goes on."
        )
        return Trouble(candidates, "edits_in_the_way", summary, lambda: not self._branch.obstacle(tip))
