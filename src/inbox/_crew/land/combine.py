"""Lines changes up on the branch's tip: one plain commit for each, on top of the one before."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from inbox._api.records import Candidate, Taken
from inbox._crew.land.intake import Change, cannot_land
from inbox._crew.land.shared import Return, Shared, Trouble
from inbox._crew.land.targets import Target
from inbox._gate.merges import unconflicted
from inbox._git import trailers
from inbox._git.command import GitFailed, git, printable, try_git
from inbox._git.merge import apply
from inbox._git.repository import Merged
from inbox._git.trees import tree_of
from inbox._input.plan_values import listed
from inbox._text.safe import line

_MOST_FILES = 1000


@dataclass(frozen=True)
class Link:
    """A change as a commit on `parent`. They are one commit if the parent has the change already.

    For a merge, `parent` stands for both, so that only what the task itself did lies between the two.
    """

    change: Change
    parent: str
    commit: str
    tree: str

    @property
    def candidate(self) -> Taken:
        return self.change.candidate


@dataclass
class Lineup:
    """A change that is in none of these has to wait until the `links` are settled."""

    links: list[Link] = field(default_factory=list)
    # Those that are on the tip already.
    there: list[Link] = field(default_factory=list)
    returns: list[Return] = field(default_factory=list)
    troubles: list[Trouble] = field(default_factory=list)


class Combiner:
    def __init__(self, shared: Shared) -> None:
        self._target, self._changelogs = shared.target, shared.settings.changelogs
        self._repository, self._root = shared.site.repository, shared.site.repository.root
        self._links: dict[tuple[str, str], Link | Merged] = {}
        self._trees: dict[str, str] = {}
        # The threads that have landed with this batch.
        self.landed: set[str] = set()

    def tree_of(self, commit: str) -> str:
        return self._trees.get(commit) or tree_of(self._root, commit)

    def line_up(self, tip: str, changes: Sequence[Change]) -> Lineup:
        lineup = self.chain(tip, changes)
        # That is rare, so the changes are tried one by one only if the whole chain shows a need.
        if lineup.links and self._target.obstacle(lineup.links[-1].commit):
            return self.chain(tip, changes, minds_obstacles=True)
        return lineup

    def chain(self, tip: str, changes: Sequence[Change], minds_obstacles: bool = False) -> Lineup:
        lineup, left, included = Lineup(), list(changes), set(self.landed)
        # A change that needs another comes after it, whichever is older.
        while change := next((each for each in left if each.needs <= included), None):
            left = [each for each in left if each is not change]
            parent = lineup.links[-1].commit if lineup.links else tip
            try:
                link = self._link(parent, change)
                if isinstance(link, Link) and link.commit != parent:
                    if minds_obstacles and (obstacle := self._target.obstacle(link.commit)):
                        lineup.troubles.append(
                            in_the_way(self._target, [link.candidate], obstacle, link.commit)
                        )
                    else:
                        lineup.links.append(link)
                        included.add(change.thread_id)
                # What it does on top of changes that may yet be turned down decides nothing.
                elif change.needs <= self.landed:
                    if isinstance(alone := self._link(tip, change), Merged):
                        lineup.returns.append(self._conflict(change.candidate, tip, alone.conflicts))
                    elif alone.commit == tip:
                        lineup.there.append(alone)
            except GitFailed as error:
                lineup.troubles.append(cannot_land(change.candidate, self._target.name, error))
        return lineup

    def commit_that_brought(self, link: Link) -> str:
        """Return the commit with which a change that is there already arrived, or else the tip."""
        commit, tip = link.candidate.commit, link.commit
        if link.candidate.reverts or not self._target.has(commit):
            found = trailers.landed_threads(self._repository, link.change.base, tip)
            return found.get(link.change.thread_id, tip)
        descendants = set(git(self._root, "rev-list", "--ancestry-path", f"{commit}..{tip}").split())
        own_line = git(self._root, "rev-list", "--first-parent", "--parents", "--reverse", f"{commit}..{tip}")
        for merge, *parents in map(str.split, own_line.splitlines()):
            if merge in descendants:
                return commit if parents[0] == commit else merge
        return commit

    def _link(self, parent: str, change: Change) -> Link | Merged:
        key = (parent, change.thread_id)
        if key not in self._links:
            self._links[key] = self._make(parent, change)
        return self._links[key]

    def _make(self, parent: str, change: Change) -> Link | Merged:
        if change.commit:
            merged = apply(self._repository, change.base, change.commit, parent, self._changelogs)
            if not merged.is_clean:
                return merged
            if merged.tree != self.tree_of(parent):
                message = self._message(change.candidate, change.commit)
                other = change.candidate.merges
                commit = self._repository.commit_tree(merged.tree, [parent, *filter(None, [other])], message)
                self._trees[commit] = merged.tree
                before = unconflicted(self._repository, parent, other) if other else parent
                return Link(change, before, commit, merged.tree)
        return Link(change, parent, parent, self.tree_of(parent))

    def _message(self, candidate: Taken, gated: str) -> str:
        (subject, *lines), sign_off = self._lines_of(gated), f"{trailers.SIGN_OFF}: {self._user}"
        said = " ".join(f"{candidate.subject} {candidate.account}".split())
        # A hook of the user's may have added it.
        signs_off = self._signs_off or (sign_off in lines and sign_off not in said)
        undone, whole = candidate.reverts, candidate.whole

        def task(key: str | None, digest: str | None) -> str:
            return f"{line('/'.join(filter(None, (candidate.run, key))))} {digest or ''}".strip()

        return trailers.with_trailers(
            "\n".join([subject, *(each for each in lines if each != sign_off)]),
            [
                (trailers.THREAD, candidate.thread_id),
                (trailers.TASK, task(candidate.key, candidate.digest)),
                (
                    trailers.PARTS,
                    f"{','.join(whole.parts)} {task(whole.key, whole.digest)}" if whole else None,
                ),
                (trailers.REVERTS, undone.commit if undone else None),
                *((trailers.WITHDRAWS, task(*each)) for each in (undone.digests.items() if undone else ())),
                (trailers.AGENT, line(candidate.agent)),
                *((trailers.REVIEWER, line(each)) for each in candidate.reviewers),
                (trailers.TESTS_ALLOWED, line(candidate.tests_allowed_by or "")),
                (trailers.ACCEPTS, candidate.accepts),
                (trailers.SIGN_OFF, self._user if signs_off else None),
            ],
        )

    def _lines_of(self, commit: str, *filters: str) -> list[str]:
        words = ("rev-list", "-1", "--no-commit-header", "--format=%B", *filters, commit, "--")
        return git(self._root, *words).split("\n")

    @property
    def _user(self) -> str:
        return self._repository.people[1]

    @cached_property
    def _signs_off(self) -> bool:
        """Git has no setting for `commit --signoff`, so the user's last commit on the branch tells too."""
        if setting := try_git(self._root, "config", "--bool", "format.signOff").out:
            return setting == "true"
        lines = self._lines_of(self._target.tip, "--no-merges", "--fixed-strings", f"--author={self._user}")
        return f"{trailers.SIGN_OFF}: {self._user}" in lines

    def _conflict(self, candidate: Taken, tip: str, conflicts: list[str]) -> Return:
        name, files = self._target.name, [printable(each) for each in conflicts]
        listing = "".join(f"- {line(each)}\n" for each in files[:_MOST_FILES])
        aim = "keep what both sides meant"
        if undone := candidate.reverts:
            aim = f"take out all that {undone.commit[:12]} changed, keep only what has landed since"
        return Return(
            candidate,
            "conflict",
            f"Conflicts with {name} in {line(listed(files))}",
            f"Putting {candidate.commit[:12]} on {name} at {tip[:12]} gives conflicts in:\n\n{listing}\n"
            f"Merge {name} into your work unless that is under way, {aim}, and hand it in again.",
            files[:_MOST_FILES],
        )


def in_the_way(target: Target, candidates: Sequence[Candidate], obstacle: str, tip: str) -> Trouble:
    summary = (
        f"Landing on {target.name} waits, because {obstacle.rstrip('.')}. "
        "Commit that work or set it aside, and landing goes on."
    )
    return Trouble(candidates, "edits_in_the_way", summary, lambda: not target.obstacle(tip))
