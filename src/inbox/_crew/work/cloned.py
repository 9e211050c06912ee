"""The workplaces that are clones: one that keeps a thread's work, and one that is thrown away."""

from __future__ import annotations

from contextlib import ExitStack, suppress

from inbox._clones.clone import Clone, CloneFailed, Work, WorkClone
from inbox._clones.clones import Start
from inbox._clones.leftovers import by_path
from inbox._clones.snapshot import IGNORED
from inbox._crew.check import SetUpFailed, set_up
from inbox._crew.settings import Shell
from inbox._crew.work.doubts import Doubter
from inbox._crew.work.outage import Unavailable
from inbox._crew.work.outcome import Outcome
from inbox._crew.work.workplace import Delivery, TurnedDown, Workplace, require_pass
from inbox._gate.gate import FOR_CREATOR, Offer, Passed, with_reasons
from inbox._git.changes import changes_from, changes_of
from inbox._git.command import GitFailed, commit_of, commits_of, git
from inbox._git.diff import own_diff
from inbox._git.linked import thread_branch
from inbox._input.plan_values import listed
from inbox._model import Checkout, Git
from inbox._text.safe import line

_PUSH_TRIES = 3


class _InClone(Workplace):
    def _settle_in(self, clone: Clone) -> None:
        self.clone, self.notes = clone, [*clone.notes, *clone.warnings]
        for each in clone.warnings:
            self._warn(each)

    def _set_up(self, clone: Clone, has_work: bool, prepare: bool = True) -> bool:
        """Returns whether that succeeded. Without any of the thread's work here, its failure is an outage."""
        try:
            set_up(self._base.site(), clone, self._execute, prepare)
        except SetUpFailed as failure:
            if not has_work:
                raise Unavailable(f"A clone cannot be set up. {failure}") from None
            # That work may be the cause, and then waiting would mend nothing.
            self.notes.append(f"The set-up failed here. {failure}")
            return False
        finally:
            self._recorder.flush()
        return True


class ThrowawayPlace(_InClone):
    """For a session that only looks at a commit, as a reviewer's, a planner's or a verifier's does."""

    keeps_sessions = False

    def open(self, stack: ExitStack) -> None:
        if self._assignment.role == "review":
            return self._open_hand_in(stack)
        site, branch = self._base.site(), self._assignment.branch
        clone = stack.enter_context(site.clones.scratch(site.tip(branch) if branch else "HEAD", branch))
        self.base_commit = clone.commit
        self._settle_in(clone)
        self._set_up(clone, has_work=True)
        return None

    def _open_hand_in(self, stack: ExitStack) -> None:
        site, thread = self._base.site(), self._claim.thread
        assert thread.commit is not None
        if site.remote:
            site.remote.fetch({thread.commit: thread_branch(thread.thread_id)})
        if not commit_of(site.repository.root, thread.commit):
            raise CloneFailed(
                f"the commit {thread.commit} to review is not in {site.repository.root}",
                "If it was made on another machine, give the runners on both --push REMOTE. A runner does "
                "not push what only the creator may allow: once that may be published, run there: "
                f"git push REMOTE {thread.commit}:refs/heads/{thread_branch(thread.thread_id)}",
            )
        clone = stack.enter_context(site.clones.scratch(thread.commit, thread.land, self._assignment.base))
        self._settle_in(clone)
        self._set_up(clone, has_work=True)
        own = self._base.service.patiently(lambda: self._base.session.own_commits(thread.thread_id))
        # It fails if there has been no verdict, or that commit is gone.
        with suppress(GitFailed):
            self.notes.append(
                "`inbox diff --since-review` shows what has changed since the last verdict."
                if own_diff(str(site.repository.root), own, stat=True, since_review=True).diff
                else "Nothing in the work has changed since the last verdict."
            )


class LastingPlace(_InClone):
    keeps_work = True
    _clone: WorkClone
    _work: Work
    _is_screened = True
    _has_reminded = False

    def open(self, stack: ExitStack) -> None:
        site, thread, given = self._base.site(), self._claim.thread, self._assignment
        merged = {**given.dependencies, **({"base": given.merges} if given.merges else {})}
        start = Start(
            land=thread.land,
            dependencies=merged,
            resume=given.resume,
            base=given.base,
            beneath=given.beneath,
            undoes=given.undoes,
            same_pool=given.same_pool,
            bases=given.bases,
        )
        stop = self._base.service.stopping
        self._clone = clone = stack.enter_context(site.clones.for_work(thread.thread_id, start, stop))
        self.base_commit = clone.base
        self._settle_in(clone)
        with clone.setting_up():
            clone.is_prepared = self._set_up(clone, clone.has_earlier_work, prepare=not clone.is_prepared)

    def save(self) -> None:
        if preset := self._base.program.preset:
            preset.tidy(self._clone.place.root)
        self._work, self._is_screened = self._clone.bring_home(self._in_progress()), False
        self._record(self._work.commit)

    def _in_progress(self) -> str:
        return f"Work in progress: {line(self._claim.thread.subject, 200)}"

    def _record(self, commit: str) -> None:
        self._recorder.work = (
            Git(branch=self._clone.branch, commit=commit) if commit != self._work.base else None
        )

    def leave(self) -> None:
        if self._is_screened:
            return
        work, gate, self._is_screened = self._work, self._base.site().gate, True
        try:
            if commit := self._clone.rewrite(
                lambda x: gate.without_secrets(work.base, x, self._in_progress())
            ):
                self._record(commit)
        except GitFailed as error:
            self._warn(f"its branch could not be searched for secrets: {error.message}")

    def reminds(self) -> bool:
        new = [path for path, why in self._work.left_out.items() if why == IGNORED and not by_path(path)]
        if not new or self._has_reminded:
            return False
        self._has_reminded = True
        self._warn(f"git ignores {line(listed(new))}, so its agent is asked whether the work needs that")
        self.notes.append(
            f"Git ignores {listed(new)}, so that is left out of your work. If you wrote it and the task "
            "needs it, commit it with `git add -f`. If a tool made it, leave it. Then finish as before, with "
            "your account of the whole task."
        )
        return True

    def has_changes(self) -> bool:
        work, root = self._work, str(self._base.site().repository.root)
        has_left_out = any(why != IGNORED for why in work.left_out.values())
        return bool(work.problems or has_left_out or changes_of(root, work.commit, [work.base]).files)

    def deliver(self, account: str, no_changes: bool) -> Delivery | None:
        base, site, thread, work = self._base, self._base.site(), self._claim.thread, self._work
        if self._claim.state.ended:
            return None  # the next attempt finds the work on its branch
        if work.problems:
            raise TurnedDown(Outcome.REFUSED, line(work.problems[0], 1000), "\n\n".join(work.problems))
        given = self._assignment
        offer = Offer(
            work.base,
            work.commit,
            thread.subject,
            account,
            given.check,
            given.merges,
            given.wholes_checks,
            base.checker.planned(thread.thread_id, given.plan_file),
        )
        verdict = base.checker.examine(site, offer, self._about, self._execute)
        if not isinstance(verdict, Passed):
            raise TurnedDown(Outcome.REFUSED, verdict.summary, verdict.body, verdict.printed)
        left_out = {**work.left_out, **verdict.left_out}
        self._require_as_said(verdict.commit, no_changes, left_out)
        commit = verdict.commit or work.base
        self._check(commit, will_land=bool(thread.land and verdict.commit))
        doubts, findings = Doubter(base, given, self._about, self._execute).judge(work, verdict)
        self._clone.handed_in(commit)
        # The record of the clone's files still has any copy that the gate took out.
        self._is_screened = not verdict.left_out
        # Even without changes of its own, it may be a merge of its dependencies.
        is_new = verdict.commit or (given.dependencies and not thread.land)
        # What only the creator may allow must not reach a remote's CI, or its readers, before that.
        if is_new and not verdict.protected:
            self._publish(commit)
        changes = changes_from(str(site.repository.root), commit, [work.base])
        # A lander finds that out for itself, unless it is on a machine that the commit has not reached.
        protected = {} if thread.land and not site.remote else verdict.protected
        if left_out:
            findings["left_out"] = f"Left out: {with_reasons(left_out)}"
        if protected:
            findings["protected"] = FOR_CREATOR + with_reasons(protected)
        if thread.land and no_changes and account:
            findings["no_changes"] = f"It changed nothing, and said: {line(' '.join(account.split()), 300)}"
        return Delivery(
            Checkout(git=Git(branch=self._clone.branch, commit=commit), changes=changes), findings, doubts
        )

    def _require_as_said(self, commit: str | None, no_changes: bool, left_out: dict[str, str]) -> None:
        if not self._claim.thread.land or no_changes == (commit is None):
            return
        if commit:
            summary = "It said --no-changes, but files were changed. Undo that, or hand the changes in."
        elif self._work.has_strays:
            summary = (
                "The files are unchanged, and only they count. Bring back the work that is on another branch "
                "or in the stash: see git branch and git stash list."
            )
        else:
            summary = "Nothing was changed"
            if left_out:
                summary += f", apart from what was left out: {with_reasons(left_out)}"
                way = (
                    "leave the set-up's lines alone, or ask"
                    if self._work.entangled
                    else "commit it with git add -f"
                )
                summary += f". If the task needs that, {way}"
            summary += ". If no change is needed, say so with: inbox done --no-changes"
        raise TurnedDown(Outcome.REFUSED, line(summary, 2000))

    def _check(self, commit: str, will_land: bool) -> None:
        """Run each check that no lander is going to."""
        base, shell, given = self._base, self._base.settings.check, self._assignment
        is_landers_too = shell and (shell.from_file or shell.command == given.run_check)
        checks = {
            "work": None if self._claim.thread.land and is_landers_too else shell,
            "own": Shell(given.check, from_file=True) if given.check and not will_land else None,
        }
        for kind, each in checks.items():
            if each:
                require_pass(base.checker.run(base.site(), commit, each, kind, self._about, self._execute))

    def _publish(self, commit: str) -> None:
        if (remote := self._base.site().remote) is None:
            return
        root, branch = self._base.site().repository.root, thread_branch(self._claim.thread.thread_id)
        beneath = [*filter(None, commits_of(root, self._assignment.unapproved))]
        if beneath and git(root, "rev-list", "-1", *beneath, "--not", f"--remotes={remote.name}", "--"):
            self._warn(
                f"it builds on {beneath[0][:12]}, which changes protected files, so it was not pushed. "
                f"Once you have read that: git push {remote.name} {branch}"
            )
            return
        for tries_left in reversed(range(_PUSH_TRIES)):
            outcome = remote.push(commit, branch)
            if not outcome.code:
                return
            # The remote was reached and minds this work, as for a secret in it. Waiting would not help.
            if "[remote rejected]" in outcome.said and not tries_left:
                raise TurnedDown(
                    Outcome.REFUSED, f"{remote.name} refuses the work", outcome.said, printed=True
                )
            if not tries_left or self._base.service.stopping.wait(1):
                raise outcome.failure()
