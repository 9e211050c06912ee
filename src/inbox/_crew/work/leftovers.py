"""The worktrees of threads that were still open when their attempt ended, as after a hand-in."""

from __future__ import annotations

from contextlib import suppress

from inbox._crew.work.shared import Shared
from inbox._errors import InboxError
from inbox._git.linked import lock_on
from inbox._model import CLOSED, ClaimResult
from inbox._workspace.worktrees import Worktree


class Leftovers:
    """`note` may be called from any thread."""

    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._trees: dict[str, tuple[int, str | None, Worktree]] = {}

    def note(self, claim: ClaimResult, tree: Worktree) -> None:
        self._trees[claim.thread.thread_id] = (claim.event_id, claim.thread.land, tree)

    def sweep(self) -> None:
        """Remove those whose threads have since closed, unless they hold work. `prune` gets the rest."""
        for thread_id, (claim_event_id, land, tree) in list(self._trees.items()):
            with suppress(InboxError, OSError):
                state = self._shared.session.claim_state(thread_id, claim_event_id)
                if state.status not in CLOSED:
                    continue
                del self._trees[thread_id]
                if state.landed_commit and not tree.remote:
                    continue  # its lander works in this repository, and removes it
                if state.landed_commit and tree.remote and land:
                    tree.remote.tip(land)
                with lock_on(tree.linked.path) as is_free:
                    if is_free and tree.linked.path.exists():
                        tree.remove(state.landed_commit)
