"""Takes over the linked worktrees that an earlier release has left, with their half-written work."""

from __future__ import annotations

import os

from inbox._clones import files
from inbox._clones.branch import Branch
from inbox._clones.clone import CloneFailed
from inbox._clones.objects import CONFLICT_SUFFIX, Objects
from inbox._git.changes import COPIED_LIST
from inbox._git.command import commit_of, commits_of, fields, git, is_ancestor, printable, try_git
from inbox._git.linked import Linked, linked_worktrees, lock_on, read_line
from inbox._git.repository import NO_HOOKS
from inbox._git.trees import SUBMODULE


def old_worktrees(objects: Objects, thread_id: str = "") -> list[Linked]:
    """Only those that a runner made, and not a person's own checkout of a thread's branch."""
    found = linked_worktrees(objects.repository.common, thread_id)
    # In a copy of a repository, git still lists the original's worktrees.
    return [
        x
        for x in found
        if x.path.name.startswith("thr_") and x.state() and (x.is_attached or not x.points_at())
    ]


def take_over(objects: Objects, worktree: Linked, branch: Branch) -> list[str]:
    """Put all of its work on the thread's branch, and remove it if nothing is lost. Returns warnings."""
    state, path = worktree.state(), worktree.path
    if state.get("is_taken_over"):
        return []
    if not path.is_dir():
        worktree.delete()
        return []
    with lock_on(path) as is_free:
        if not is_free:
            raise CloneFailed(f"a runner of an earlier release still works in {path}", "Stop that runner.")
        worktree.attach()
        (worktree.admin / "index.lock").unlink(missing_ok=True)
        head, merging = commits_of(path, ["HEAD", "MERGE_HEAD"])
        if not head or not (worktree.admin / "index").exists():
            worktree.note(is_taken_over=True)
            return [printable(f"The worktree {path} is damaged, so it is left as it is.")]
        commit = _commit(objects, worktree, head, merging, branch)
        branch.take_in_commits()
        if branch.head and not is_ancestor(objects.root, branch.head, commit):
            branch.set_aside(branch.head)
        branch.head, branch.base = commit, commit_of(path, state.get("base") or "")
        branch.resumed = commit_of(path, state.get("resume") or "")
        branch.conflicts += state.get("conflicts", [])
        # Detached, it frees the branch, and shows only what has not been taken.
        git(path, *NO_HOOKS, "update-ref", "--no-deref", "HEAD", commit)
        git(path, *NO_HOOKS, "reset", "--quiet")
        try_git(path, *NO_HOOKS, "checkout-index", "--all", "--quiet")  # the notes on conflicts
        branch.save()
        worktree.note(is_taken_over=True)
        if worktree.holds() is None and worktree.delete():
            return []
    return [
        printable(f"The work in {path} was taken over. It stays, since it has files that are nowhere else.")
    ]


def _commit(objects: Objects, worktree: Linked, head: str, merging: str | None, branch: Branch) -> str:
    path, state = worktree.path, worktree.state()
    given = set(fields(read_line(worktree.admin / COPIED_LIST)))
    status = worktree.status()
    # In a set-up that was cut short, only what was there before it is work.
    earlier = state.get("before_set_up")
    listed = [each for each in status if each[:2] != "!!" and (earlier is None or each in earlier)]
    paths = [
        x[3:] for x in listed if x[:2] != "??" or not (x.endswith("/") or files.leftover_in(path, x[3:]))
    ]
    paths = [each for each in paths if each not in given and not os.path.isdir(path / each)]
    with objects.index_of((merging and _merged(objects, head, merging)) or head) as env:
        update = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
        git(path, *NO_HOOKS, *update, stdin="".join(f"{each}\0" for each in paths), env=env)
        tree = git(path, *NO_HOOKS, "write-tree", env=env)
    tree = objects.edited(
        tree, dict.fromkeys(given.intersection(objects.changes(state.get("base") or head, tree)))
    )
    unmerged = [each[3:] for each in status if "U" in each[:2] or each[:2] in ("AA", "DD")]
    branch.conflicts += unmerged
    # The index no longer says so, and no marker does. One that was edited by hand is asked about again.
    sides = [f"- The work's side is in the commit {head}.", f"- The other is in {merging or 'its history'}."]
    silent = set(unmerged) - objects.marked(tree, unmerged)
    tree = objects.edited(
        tree, {each + CONFLICT_SUFFIX: objects.conflict_note(each, sides) for each in silent}
    )
    if tree == objects.tree(head) and not merging:
        return head
    return objects.commit(tree, [head, *filter(None, [merging])], "Work that was left in the worktree")


def _merged(objects: Objects, head: str, merging: str) -> str:
    """With the other side's submodules, which no file in the worktree stands for."""
    changes = objects.changes(objects.fork(head, merging) or head, merging)
    links = {path: new for path, (_, new) in changes.items() if new and new.mode == SUBMODULE}
    return objects.edited(objects.tree(head), links)


def remove_if_clean(worktree: Linked) -> str | None:
    """For a closed thread. Returns what keeps the worktree. Its commits are on a branch, if it goes."""
    with lock_on(worktree.path) as is_free:
        if not is_free and worktree.path.exists():
            return None
        return worktree.holds() or (None if worktree.delete() else "ignored")
