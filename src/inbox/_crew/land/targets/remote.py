"""A branch at a remote. Its permits are there too, so that they bind the landers of every clone."""

from __future__ import annotations

from inbox._crew.land.targets import PushRefused, Target
from inbox._crew.land.targets.local import LocalBranch
from inbox._git.command import GitFailed, is_ancestor
from inbox._git.remote import Remote
from inbox._git.repository import Repository

_REMEDY = "Put that right. If the branch is protected, open a pull request instead: inbox run --pr"


class RemoteBranch(Target):
    def __init__(self, repository: Repository, name: str, remote: Remote) -> None:
        super().__init__(repository, name)
        self._remote, self._local = remote, LocalBranch(repository, name)
        self._is_there = False

    def _find(self) -> str | None:
        self._is_there = bool(tip := self._remote.tip(self.name))
        return tip or self._remote.new_branch_tip(self.name)

    def permit(self, tip: str) -> None:
        # It points at the present tip, since the new one may yet be called off.
        self._update({f"{self._permits}/{tip}": ("", self.tip)}, "--no-verify")

    def permitted(self) -> list[str]:
        names = (ref.rpartition("/") for ref in self._remote.refs(f"{self._permits}/*"))
        return [tip for folder, _, tip in names if folder == self._permits]

    def withdraw(self, tip: str) -> None:
        if found := self._remote.refs(f"{self._permits}/{tip}"):
            self._update({ref: (commit, "") for ref, commit in found.items()}, "--no-verify")

    def move(self, tip: str) -> None:
        old = self.tip if self._is_there else ""
        self._update({self._ref: (old, tip), f"{self._permits}/{tip}": (self.tip, "")}, "--atomic")

    def mend(self, tip: str) -> None:
        self._local.mend(tip)

    def follow(self, tip: str) -> str | None:
        try:
            if not self._repository.tip(self.name) or is_ancestor(self._root, tip, self._local.read()):
                return None
            if not is_ancestor(self._root, self._local.tip, tip):
                return f"it has commits that {self._remote.name} lacks"
            self._local.fast_forward(tip)
        except GitFailed as error:
            return error.message
        return None

    def _update(self, moves: dict[str, tuple[str, str]], option: str) -> None:
        if (outcome := self._remote.update(moves, option)).code:
            raise PushRefused(f"{self._remote.name} refused the push: {outcome.said}", _REMEDY)
