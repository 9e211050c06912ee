"""A thread's clone, from one attempt to the next."""

from __future__ import annotations

import os
import stat
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from inbox._clones import files, submodules
from inbox._clones.branch import Branch
from inbox._clones.clone import CloneFailed, Work, WorkClone, as_clone_failure
from inbox._clones.furnishing import Furnisher
from inbox._clones.homecoming import Homecoming
from inbox._clones.inside import Inside, words
from inbox._clones.leftovers import is_replaceable
from inbox._clones.objects import CONFLICT_SUFFIX, Objects
from inbox._clones.receiving import receive
from inbox._clones.snapshot import Snapshot, history
from inbox._clones.starting import Origins
from inbox._exec.process import Launch
from inbox._exec.sandbox import Reach, Role, Sandbox
from inbox._git import merge
from inbox._git.command import printable, try_git
from inbox._git.linked import delete_folder
from inbox._git.stored import Holds, State, Stored
from inbox._git.trees import is_id

_NAMED_FILES = 50
_REFRESH = """
ours read-tree --reset -u {commit}
set +e
(
  set -e
  [ -d .git ]
  [ ! -h .git ]
  find .git -path .git/objects -prune -o -name '*.lock' -type f -exec rm -f {{}} +
  (cd .git; rm -rf rebase-merge rebase-apply sequencer MERGE_* *_HEAD AUTO_MERGE info/sparse-checkout)
  rm -f .git/config.worktree
  git config --file .git/config --unset-all core.worktree || :
  git config --file .git/config --replace-all core.sparseCheckout false
  for ref in {refs}; do
    last=$(theirs rev-list -1 --ignore-missing "$ref" --not {known} --)
    [ -z "$last" ] || theirs update-ref "refs/heads/earlier/$last" "$last"
  done
  printf 'update %s %s\\n' {updates} | theirs update-ref --stdin
  theirs symbolic-ref HEAD {head}
  rm -f .git/index .git/logs/HEAD
  cp -p "$own/index" .git/index
  : >"$out/is-whole"
)
set -e
"""


class ThreadClone(WorkClone):
    """Its holder has the folder's lock."""

    def __init__(
        self, sandbox: Sandbox, objects: Objects, furnisher: Furnisher, stored: Stored, branch: Branch
    ) -> None:
        super().__init__(sandbox, furnisher.place, "", objects.repository.subfolder, furnisher.secrets())
        self._objects, self._furnisher, self._source = objects, furnisher, furnisher.source
        self._stored, self._branch, self._root = stored, branch, stored.root
        self._inside, self._is_untouched = Inside(self), False
        state = stored.state()
        # Files without a record may be anybody's work.
        self._state, self._is_unknown = state or State(""), state is None
        self._state.repository = str(objects.repository.common)
        self._exists = bool(self._state.given_commit and self._root.is_dir())
        self.commit, self.base = self._state.given_commit, self._state.given_base
        self.is_prepared = self._state.is_prepared

    @property
    def branch(self) -> str:
        return self._branch.name

    def launch_in(
        self, folder: str, command: list[str] | str, role: Role, more: Reach | None = None
    ) -> Launch:
        self._is_untouched = False
        if self._state.home_at:
            self._state.home_at = None
            self._save()
        return super().launch_in(folder, command, role, more)

    def recover(self) -> None:
        """Bring home whatever an attempt that was killed, or a person, has left here."""
        self.sandbox.end_orphans(self.place)
        if self._is_unknown and self._root.exists():
            self._set_aside(self._stored.folder, self._root.name)
        self._state.holder = os.urandom(8).hex()
        self._stored.save(self._state)
        if self._exists and not self._state.is_refreshing:
            if self._state.modules:
                # This fills none, but lets programs reach their objects.
                submodules.fill(self._source, self, self._state.modules)
            self._end_set_up()
            was_cut_short = self._state.home_at is None
            work = self.bring_home("Work that was left in the clone")
            self.notes += work.problems if was_cut_short else []

    def start_from(self, origins: Origins) -> None:
        """Bring the branch onto what the attempt starts from, and the clone to the branch."""
        branch, state = self._branch, self._state
        branch.take_in_commits()
        origins.bring_up(branch, state.merged)
        assert branch.head and branch.base
        self.commit, self.base = branch.head, branch.base
        self.has_earlier_work = self.commit != origins.tip
        refs = {
            **({f"refs/heads/{origins.target}": self.base} if origins.target else {}),
            f"refs/heads/{branch.usual_name}": self.commit,
        }
        state.is_refreshing, state.home_at, state.is_reported = True, None, False
        state.unscreened_tree = None
        self._save()
        # Whatever the set-up installed or built may no longer fit.
        is_same = branch.files and self._objects.tree(branch.files) == self._objects.tree(self.commit)
        self.is_prepared = bool(self.is_prepared and is_same and not state.set_ups)
        branch.files = self.commit
        branch.save()
        self._refresh(refs) if self._exists else self._make(refs)
        has_modules = files.mode_of(self._root, ".gitmodules")
        links = submodules.links_in(self._source, self.commit) if has_modules else {}
        state.modules = links | {each: state.modules[each] for each in state.spared if each in state.modules}
        state.given_commit, state.given_base, state.target = self.commit, self.base, origins.target
        state.known = sorted({*state.known, self.commit, self.base})
        state.merged = list(origins.dependencies)
        state.conflicts = self._unresolved(sorted({*state.conflicts, *branch.conflicts}))
        state.is_refreshing, state.is_prepared, state.set_ups = False, self.is_prepared, []
        self._save()
        self.notes += origins.notes
        self.warnings += origins.warnings
        if state.conflicts:
            self.notes.append(
                f"There are conflicts in: {printable(', '.join(state.conflicts[:_NAMED_FILES]))}. Edit those "
                "files so that they do the task and keep others' work, and remove the markers. Beside one "
                f"without markers, a file that ends in {CONFLICT_SUFFIX} explains both sides. Delete it."
            )
        if branch.name != branch.usual_name:
            self.warnings.append(f"{branch.usual_name} is checked out, so the work goes to {branch.name}.")

    @contextmanager
    def setting_up(self) -> Iterator[None]:
        state = self._state
        with as_clone_failure(self._root):
            if self._is_untouched:
                state.tree_before, state.loose_before = self._objects.tree(self.commit), dict(state.given)
            else:
                snapshot = Snapshot(self._inside, self._root, state)
                state.tree_before, state.loose_before = snapshot.tree, snapshot.loose
            self._save()
            names = list(os.walk(self._root)) if self._is_untouched else None
        try:
            yield
        finally:
            with as_clone_failure(self._root):
                state.is_prepared = self.is_prepared
                # Where no program ran and nothing was lent, a look at every file would find nothing.
                if self._is_untouched and names == list(os.walk(self._root)):
                    state.tree_before = None
                    self._save()
                self._end_set_up()

    def bring_home(self, message: str) -> Work:
        state, branch, objects = self._state, self._branch, self._objects
        with as_clone_failure(self._root):
            self._require_ours()
            names = filter(None, [branch.usual_name, state.target])
            asks = history(self.commit, self.base, names, state.known)
            snapshot = Snapshot(self._inside, self._root, state, asks)
            began = time.time_ns()
            with files.opened(self.place.admin, "git/out/pack") as pack:
                receive(self._source, pack, self.place.admin, "git")
            coming = Homecoming(objects, self._source, self._inside, self._root, state)
            tree = coming.tree_of(snapshot, self.base)
            branch.read()
            branch.take_in_commits()
            since = branch.files or self.commit
            if (tree := self._still_screened(tree, since)) != objects.tree(since):
                branch.files = objects.commit(tree, [since], message)
                branch.add(since, branch.files, message)
            branch.save()
            if is_id(head := self._inside.answer("head")):
                state.known = sorted({*state.known, head})
            state.conflicts, state.home_at = sorted({*state.conflicts, *branch.conflicts}), began
            self._save()
        left_out = {printable(path): why for path, why in coming.left_out.items()}
        has_strays = bool(self._inside.answer("stray"))
        base, commit = branch.base or self.base, branch.head or self.commit
        return Work(base, commit, left_out, coming.problems, has_strays, coming.entangled)

    def _still_screened(self, tree: str, screened: str) -> str:
        """The files still hold the secrets that `screened` has lost, so only later edits to them count."""
        objects, before = self._objects, self._state.unscreened_tree
        if not before or try_git(objects.root, "cat-file", "-e", before).code:
            return tree
        self._state.unscreened_tree = tree
        old, new = (objects.commit(each, []) for each in (before, tree))
        merged = merge.apply(objects.repository, old, new, screened)
        # Such a file may still hold its secret, so the edits to it stay here.
        self._hold(merged.conflicts)
        return objects.put_back(merged.tree, merged.conflicts, screened)

    def rewrite(self, screened: Callable[[str], str | None]) -> str | None:
        branch, state = self._branch, self._state
        with as_clone_failure(self._root):
            self._require_ours()
            branch.read()
            head = screened(branch.head) if branch.head and branch.head != branch.handed_in else None
            cleaned = branch.files and (head if branch.files == branch.head else screened(branch.files))
            if branch.files and cleaned:
                state.unscreened_tree, state.is_prepared = self._objects.tree(branch.files), False
                self._save()
            branch.head, branch.files = head or branch.head, cleaned or branch.files
            branch.save()
        return head

    def handed_in(self, commit: str) -> None:
        with as_clone_failure(self._root):
            self._require_ours()
            self._branch.read()
            self._note_withheld(commit)
            self._branch.head = self._branch.handed_in = commit
            self._branch.save()

    def _note_withheld(self, commit: str) -> None:
        """What the gate has taken out is about to be nowhere but here."""
        work, passed = (self._objects.changes(self.base, x or commit) for x in (self._branch.head, commit))
        self._hold([x for x, (_, new) in work.items() if new and x not in passed and not is_replaceable(x)])

    def _hold(self, paths: Sequence[str]) -> None:
        if paths:
            state = self._state
            state.withheld = sorted({*state.withheld, *paths})
            state.held, state.holds = sorted({*state.held, *paths}), state.holds or Holds.IGNORED
            self._save()

    def _end_set_up(self) -> None:
        state = self._state
        if state.tree_before is None:
            return
        self._require_ours()
        snapshot, self._is_untouched = Snapshot(self._inside, self._root, state), False
        if snapshot.tree != state.tree_before:
            state.set_ups.append([state.tree_before, snapshot.tree])
        for path, mark in snapshot.loose.items():
            # What was the agent's own before stays so.
            if state.loose_before.get(path, "") in ("", state.given.get(path)):
                state.given[path] = mark
        state.tree_before, state.loose_before = None, {}
        self._save()

    def _make(self, refs: dict[str, str]) -> None:
        for each in (self._root, self.place.admin / "git"):
            delete_folder(each)
        self._source.clone(self._root, self.commit, self._branch.usual_name, refs)
        self._source.backdate(self._root)
        self._inside.make()
        self._state.given, self._state.spared = {}, []
        self._note_given(self._furnisher.furnish(self))
        self._exists, self._is_untouched, self.is_prepared = True, True, False

    def _refresh(self, refs: dict[str, str]) -> None:
        state, source = self._state, self._source
        changes = self._objects.changes(state.given_commit, self.commit)
        self._make_way(changes)
        source.fetch_files(self.commit)
        self._inside.run(
            _REFRESH.format(
                commit=self.commit,
                refs=words(refs),
                known=words(state.known),
                updates=words(each for pair in refs.items() for each in pair),
                head=words([f"refs/heads/{self._branch.usual_name}"]),
            )
        )
        if not files.mode_of(self.place.admin, "git/out/is-whole"):
            self._replace_git(refs)
        if files.mode_of(self._root, ".gitmodules"):
            submodules.fill(source, self, state.spared)
        self._note_given(self._furnisher.copy_to(self._root))

    def _make_way(self, changes: Mapping[str, tuple[object, object]]) -> None:
        """Save what the new files would overwrite, and empty the submodules that have moved."""
        state = self._state
        links = submodules.links_in(self._source, self.commit) if state.module_heads else {}
        doomed = [each for each in state.held if each not in state.module_heads]
        for path, head in state.module_heads.items():
            if links.get(path) != head and path in state.held:
                doomed.append(path)
            elif links.get(path) != head and stat.S_ISDIR(files.mode_of(self._root, path)):
                delete_folder(self._root / path)
        arriving = [path for path, (old, new) in changes.items() if new and not old]
        for own in state.loose:
            folder = own.rstrip("/") + "/"
            doomed += [
                x if x.startswith(own) and own == folder else own
                for x in arriving
                if f"{x}/".startswith(folder)
            ]
        for path in doomed:
            if files.mode_of(self._root, path):
                self._set_aside(self._root, path)
        state.held, state.withheld = [], []

    def _replace_git(self, refs: dict[str, str]) -> None:
        if files.mode_of(self._root, ".git"):
            self._set_aside(self._root, ".git")
        with tempfile.TemporaryDirectory(dir=self.place.admin) as draft:
            self._source.init(Path(draft), self.commit, self._branch.usual_name, refs)
            self._inside.copy_index(Path(draft, ".git"))
            Path(draft, ".git").rename(self._root / ".git")
        self._note_given(self._furnisher.furnish(self))
        self.is_prepared = False

    def _set_aside(self, top: Path, path: str) -> None:
        self._stored.aside.mkdir(exist_ok=True)
        target = Path(tempfile.mkdtemp(dir=self._stored.aside), "dot-git" if path == ".git" else path)
        target.parent.mkdir(parents=True, exist_ok=True)
        (top / path).rename(target)
        self.warnings.append(printable(f"{path} had to make way, and is kept as {target}."))

    def _note_given(self, paths: list[str]) -> None:
        self._state.given.update({each: files.fingerprint(self._root, each, {}) for each in paths})

    def _unresolved(self, paths: list[str]) -> list[str]:
        marked = self._objects.marked(self.commit, paths)
        return [each for each in paths if each in marked or files.mode_of(self._root, each + CONFLICT_SUFFIX)]

    def _require_ours(self) -> None:
        if (state := self._stored.state()) and state.holder != self._state.holder:
            raise CloneFailed(f"another runner has taken over {self._root}", "Leave the thread to that one.")

    def _save(self) -> None:
        self._require_ours()
        self._stored.save(self._state)
