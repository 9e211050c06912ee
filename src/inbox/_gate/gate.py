"""Turns a task's work into one plain commit, or says why it has to go back."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from itertools import filterfalse

from inbox._clones.clone import Clone
from inbox._clones.clones import Clones
from inbox._clones.dependencies import Execute
from inbox._errors import InvalidInput
from inbox._exec.process import Finished
from inbox._gate import conflicts, merges, plan, protected, sources, submodules
from inbox._gate.conventions import Conventions
from inbox._gate.copied import Copied
from inbox._gate.hooks import PRE_PUSH, Hooks
from inbox._gate.message import Draft, compose, seal, sealed_draft, tidy
from inbox._gate.objects import Change, Entry, Objects, open_objects
from inbox._gate.trial import NOTHING_RAN, Trial
from inbox._git.command import git, printable
from inbox._git.repository import Repository
from inbox._input.plan_values import listed
from inbox._text.safe import block, line

# How a finding on protected paths begins.
FOR_CREATOR = "It changes what only its creator may allow: "
_MOST_LISTED = 50
# Stands for what Node's package managers run as they install, with the `pre` and `post` scripts of each.
_INSTALL_SCRIPTS = "npm --workspaces install prepare"
_TRIAL_FILE, _TRIAL_TEXT = "trial.txt", "This tries the hooks before any task starts.\n"
_HOOKS_REMEDY = (
    "Mend the hook or what it reports. Hooks run in the check's sandbox, without the network or your home: "
    "install what they need with `prepare` or `pre-commit install-hooks`, or grant it in inbox.toml."
)

# Holds a new clone of a commit, set up as for a check.
SetUp = Callable[[str], AbstractContextManager[Clone]]


@dataclass(frozen=True)
class Offer:
    """A task's own change is the difference between `base` and `commit`."""

    base: str
    commit: str
    subject: str
    # What was built, for the commit's body.
    account: str
    # The task's own check, whose scripts are protected like those of the run's.
    check: str | None = None
    # A commit that the task merges. What comes from there as it is, is not the task's doing.
    merges: str | None = None
    # Those of the split tasks of which it is a part. Otherwise a task could split to have its own disarmed.
    wholes_checks: Sequence[str] = ()
    planned: plan.Planned | None = None


@dataclass(frozen=True)
class Passed:
    """`commit` has the base as its only parent. It is None if nothing is left of the change."""

    commit: str | None
    # For each path that was taken out, why.
    left_out: dict[str, str] = field(default_factory=dict)
    # For each path that only the creator may allow, why.
    protected: dict[str, str] = field(default_factory=dict)
    # How the repository's hooks ended, if any ran.
    hooks: Finished | None = None


@dataclass(frozen=True)
class Refused:
    summary: str
    # With the remedy. Markdown, unless it holds what the hooks `printed`.
    body: str
    hooks: Finished | None = None
    printed: bool = False


@dataclass(frozen=True)
class _Screened:
    """What the trees alone say of a change that need not go back."""

    tree: str
    changes: list[Change]
    left_out: dict[str, str]
    protected: dict[str, str]


class Gate:
    """Safe to share between threads."""

    def __init__(
        self,
        repository: Repository,
        clones: Clones,
        check: str | None,
        tests: Sequence[str] | None,
        prepare: str | None = None,
        programs: Sequence[str] = (),
        remote: str | None = None,
    ) -> None:
        """`check` and `prepare` are the run's commands. The patterns `tests` override the conventions."""
        self._repository, self._clones, self._check = repository, clones, check
        # It runs in the check's clone just before the check, and so could put other tests there.
        self._set_up = [prepare] if prepare else []
        # These run from the user's checkout, which landing moves forward: a notifier outside any sandbox.
        self._programs = programs
        self._conventions, self._remote = Conventions(tests), remote
        # A check from inbox.toml runs at the top, and any other where inbox was started.
        self._folders = [".", os.path.normpath(repository.subfolder)]

    def examine(
        self, offer: Offer, set_up: SetUp, execute: Execute, with_hooks: bool = True
    ) -> Passed | Refused:
        """A commit that has passed passes again, unchanged.

        Without hooks it still runs pre-push, since whoever passed the others may have had no remote.
        """
        with open_objects(self._repository) as objects:
            base, commit = (objects.id_of(f"{each}^{{commit}}") for each in (offer.base, offer.commit))
            offer = replace(offer, base=base, commit=commit)
            hooks = Hooks(self._repository, objects, base, bool(self._remote))
            copied = Copied(objects, base, self._clones.copied())
            found = self._screen(objects, offer, commit, hooks, copied)
            if isinstance(found, Refused):
                return found
            earlier = sealed_draft(objects, commit, base, offer.subject)
            if earlier and earlier.tree == found.tree:
                draft = earlier
            else:
                draft = Draft(found.tree, compose(*map(copied.withheld, (offer.subject, offer.account))))
            finished, left_out = None, found.left_out
            if (hooks.names if with_hooks else PRE_PUSH in hooks.names) and found.changes:
                with set_up(staged := objects.stand_in(found.tree, base)) as clone:
                    trial = Trial(objects, hooks, self._clones, clone, execute)
                    guarded = [x for x in found.changes if found.protected.get(x.path) == protected.HOOKS]
                    trial.stage(base, staged, guarded)
                    finished, draft = _hooked(trial, draft) if with_hooks else (NOTHING_RAN, draft)
                    if finished.ok and self._remote:
                        on_push = trial.judge_push(self._remote, base, draft.message)
                        finished = replace(on_push, output=finished.output + on_push.output)
                finished = replace(finished, output=copied.withheld(finished.output))
                if not finished.ok:
                    return _refused_by_hooks(finished)
                if draft.tree != found.tree:
                    found = self._screen(objects, offer, draft.tree, hooks, copied)
                if isinstance(found, Refused):
                    return found
            passed = Passed(
                None, _printable(left_out | found.left_out), _printable(found.protected), finished
            )
            if not found.changes:
                return passed
            draft = Draft(found.tree, tidy(copied.withheld(draft.message)), draft.is_final)
            if draft != earlier:
                commit = seal(objects, draft, base, offer.subject, self._repository.people, commit)
            return replace(passed, commit=commit)

    def without_secrets(self, base: str, commit: str, subject: str) -> str | None:
        """For work that has not passed, one commit in its place. None if none of its own holds a secret."""
        with open_objects(self._repository) as objects:
            copied = Copied(objects, base, self._clones.copied())
            own = git(objects.root, "rev-list", commit, "--not", base, "--").split()
            changes = {change for each in own for change in objects.changes(base, each)}
            if not any(
                copied.copy_of(each) or copied.blanked_name(each) or copied.blanked(each) for each in changes
            ):
                return None
            edits: dict[str, Entry | None] = {}
            for each in objects.changes(base, commit):
                edits[each.path] = each.old
                if not copied.copy_of(each):
                    edits[copied.blanked_name(each) or each.path] = copied.blanked(each) or each.new
            return objects.commit(objects.edited(commit, edits), base, copied.withheld(subject))

    def rehearse(self, base: str, subjects: Sequence[str], set_up: SetUp, execute: Execute) -> None:
        """Try the hooks on the untouched branch and on each subject. Raises `InvalidInput` if they refuse."""
        with open_objects(self._repository) as objects:
            base = objects.id_of(f"{base}^{{commit}}")
            if not (hooks := Hooks(self._repository, objects, base, bool(self._remote))).names:
                return
            with set_up(base) as clone:
                trial = Trial(objects, hooks, self._clones, clone, execute)
                trial.stage(base, base)
                if not (finished := trial.judge_files()[0]).ok and not finished.timed_out:
                    # It may only have minded that nothing was staged.
                    added = {_TRIAL_FILE: Entry("100644", objects.write(_TRIAL_TEXT))}
                    trial.stage(base, objects.stand_in(objects.edited(base, added), base))
                    finished = trial.judge_files()[0]
                if not finished.ok:
                    raise _unusable(
                        "the pre-commit hook refuses the untouched branch", finished, _HOOKS_REMEDY
                    )
                for subject in dict.fromkeys(subjects):
                    if not (finished := trial.judge_message(compose(subject, _TRIAL_TEXT))[0]).ok:
                        remedy = (
                            f"A task's summary is its commit's subject: reword it. Or else: {_HOOKS_REMEDY}"
                        )
                        raise _unusable(
                            f"the hooks refuse the subject `{line(subject, 200)}`", finished, remedy
                        )
                message = compose(next(iter(subjects), "Try the hooks"), _TRIAL_TEXT)
                if self._remote and not (finished := trial.judge_push(self._remote, base, message)).ok:
                    raise _unusable("the pre-push hook refuses the untouched branch", finished, _HOOKS_REMEDY)

    def _screen(
        self, objects: Objects, offer: Offer, work: str, hooks: Hooks, copied: Copied
    ) -> _Screened | Refused:
        if not offer.merges:
            return self._screen_change(objects, offer, work, hooks, copied)
        merge = merges.unconflicted(self._repository, offer.base, offer.merges)
        found = self._screen_change(objects, replace(offer, base=merge), work, hooks, copied)
        if isinstance(found, Refused):
            return found
        if lost := merges.dropped(objects, offer.base, merge, found.tree):
            return _refused({"a merge that is incomplete": lost}, copied)
        return replace(found, changes=objects.changes(offer.base, found.tree))

    def _screen_change(
        self, objects: Objects, offer: Offer, work: str, hooks: Hooks, copied: Copied
    ) -> _Screened | Refused:
        changes = objects.changes(offer.base, work)
        copies = {each: name for each in changes if (name := copied.copy_of(each))}
        tree = objects.edited(work, {each.path: each.old for each in copies})
        if copies:
            changes = objects.changes(offer.base, tree)
        modules = submodules.judge(objects, offer.base, tree, changes, (objects.root, self._clones.home))
        leaks = {
            each.path: f"line {leak[0]} holds a value from {leak[1]}, which must not be committed. "
            "Read it from there at run time, or put a made-up value in its place"
            for each in changes
            if (leak := copied.leak(each))
        }
        leaks |= {
            each.path: "its name holds a secret, or held one, which must not be committed. Rename it"
            for each in changes
            if copied.blanked_name(each)
        }
        refusals = {
            "a conflict that is not resolved": conflicts.unresolved(objects, changes),
            "a nested repository or a submodule that cannot land": modules.refused,
            "a secret": leaks,
        }
        if any(refusals.values()):
            return _refused(refusals, copied)
        is_test = self._conventions.is_test
        executed = protected.Executed(objects, offer.base, changes, is_test)
        folders = self._folders
        # The script that a task's own check names may be that task's to write, as its tests are.
        own = (
            x for x in (offer.check, *offer.wholes_checks) if x and not executed.is_to_be_written(x, folders)
        )
        checks = [each for each in (self._check, *own) if each]
        on_install = executed.altered([_INSTALL_SCRIPTS], folders)
        needs_approval = {
            **protected.uncommitted(objects, offer.base, changes),
            **protected.leftovers(objects, changes),
            **modules.protected,
            **sources.redirected(objects, offer.base, [x for x in changes if not is_test(x.path)]),
            **plan.edits(objects, offer.base, changes, offer.planned),
            **dict.fromkeys(executed.altered(self._programs, folders), "a program that inbox.toml names"),
            **dict.fromkeys(filterfalse(is_test, on_install), "an install script"),
            **dict.fromkeys(executed.altered(self._set_up, folders), "a script that the set-up executes"),
            **dict.fromkeys(executed.altered(checks, folders), "a script that the check executes"),
            **protected.by_name(objects, offer.base, changes, hooks.protected),
            **dict.fromkeys(executed.altered(hooks.commands(), [".", hooks.home]), protected.HOOKS),
        }
        left_out = {each.path: f"it holds the copied file {name}" for each, name in copies.items()}
        return _Screened(tree, changes, left_out, needs_approval)


def _hooked(trial: Trial, draft: Draft) -> tuple[Finished, Draft]:
    """Returns how the hooks ended, and the draft with their edits."""
    on_files, tree = trial.judge_files()
    if not on_files.ok:
        return on_files, draft
    on_message, message = trial.judge_message(draft.message, draft.is_final)
    finished = replace(on_files, output=on_files.output + on_message.output) if on_message.ok else on_message
    return finished, Draft(tree, draft.message if draft.is_final else message, is_final=True)


def _refused(found: Mapping[str, Mapping[str, str]], copied: Copied) -> Refused:
    refusals = {kind: {copied.withheld(x): why for x, why in each.items()} for kind, each in found.items()}
    lines = [
        line(f"- `{printable(path)}`: {why}.") for each in refusals.values() for path, why in each.items()
    ]
    more = [f"- And {len(lines) - _MOST_LISTED} more."] if len(lines) > _MOST_LISTED else []
    kinds = [
        f"{kind} ({line(printable(next(iter(paths))), 80)})" for kind, paths in refusals.items() if paths
    ]
    body = "\n".join(
        ["Your files are kept. Put these right, then hand in again:", "", *lines[:_MOST_LISTED], *more]
    )
    return Refused(f"The change holds {', and '.join(kinds)}", body)


def _refused_by_hooks(finished: Finished) -> Refused:
    remedy = (
        "The hooks judge the whole change and its message, however it was committed. Mend what they report:"
    )
    summary = f"The repository's hooks refuse the change: {finished.summary}"
    return Refused(summary, f"{remedy}\n\n{finished.output or finished.cause}", finished, printed=True)


def _unusable(what: str, finished: Finished, remedy: str) -> InvalidInput:
    return InvalidInput(f"{what} ({finished.cause}):\n{block(finished.output)}".rstrip(":\n"), remedy)


def with_reasons(paths: Mapping[str, str]) -> str:
    return line(listed([f"{path} ({why})" for path, why in _printable(paths).items()]))


def _printable(reasons: Mapping[str, str]) -> dict[str, str]:
    return {printable(path): printable(why) for path, why in reasons.items()}
