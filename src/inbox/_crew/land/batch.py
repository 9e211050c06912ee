"""One batch, from its claim until each of its threads has landed, gone back or been set aside."""

from __future__ import annotations

from contextlib import suppress

from inbox._api.records import Taken
from inbox._crew.check import Interrupted, ending_of, summary_of
from inbox._crew.events import News, Tone
from inbox._crew.land.combine import Combiner, Link, in_the_way
from inbox._crew.land.earlier_tests import ByEarlierTests
from inbox._crew.land.intake import Change, Intake, with_remedy
from inbox._crew.land.judge import Judge, Trial
from inbox._crew.land.queue import Blame, Changes, Land, Red, Try, next_step
from inbox._crew.land.shared import Claim, Outdated, Return, Shared, Trouble
from inbox._crew.land.targets import InTheWay, PushRefused
from inbox._crew.settings import Shell
from inbox._exec.output import storable
from inbox._git.command import GitFailed, commit_of
from inbox._git.linked import thread_branch
from inbox._git.trailers import landed_threads


class Batch:
    def __init__(self, shared: Shared, thread_ids: list[str], doubts_red: bool = False) -> None:
        """With `doubts_red`, a tip that is known to be red is checked once more."""
        self._shared, self._thread_ids, self._doubts_red = shared, thread_ids, doubts_red
        self._session, self._target, self._ledger = shared.session, shared.target, shared.ledger
        self._call, self._tell = shared.service.patiently, shared.service.tell
        self._claim, self._combiner = Claim(shared), Combiner(shared)
        self._key = self._claim.key
        self._intake, self._judge = Intake(shared, self._claim), Judge(shared, self._claim, self._combiner)
        self._by_earlier_tests = ByEarlierTests(shared, self._claim, self._judge)
        self._waiting: dict[str, Taken] = {}
        self._changes: dict[str, Change] = {}
        self._troubles: list[Trouble] = []
        # The commit that landed from each thread's branch.
        self._landed: dict[str, str] = {}

    def run(self) -> list[Trouble] | None:
        """Return why some threads have to wait, or None if the batch was not seen through."""
        branch, token = self._key
        seconds = self._shared.settings.lease_seconds
        taken = self._call(lambda: self._session.take_landings(branch, self._thread_ids, token, seconds))
        self._waiting = {each.thread_id: each for each in taken.candidates}
        if not self._waiting:
            return None
        self._claim.held = set(self._waiting)
        try:
            with self._claim.lease:
                self._recover()
                self._ledger.recall(taken.failures)
                self._work()
        except GitFailed as error:
            reason = "push_refused" if isinstance(error, PushRefused) else "git_failed"
            summary = f"Landing on {branch} waits, and will be tried again: {with_remedy(error)}"
            self._settle_up(Trouble(list(self._waiting.values()), reason, summary))
        finally:
            with suppress(GitFailed):
                self._judge.let_go()
            self._call(lambda: self._session.release_landings(*self._key))
        if self._landed:
            self._ledger.clear()
            if remote := self._shared.site.remote:
                remote.delete(self._landed)
        return None if self._shared.service.stopping.is_set() else self._troubles

    def _work(self) -> None:
        # Another run's threads are here only because their move had to be settled.
        self._waiting = {name: each for name, each in self._waiting.items() if self._shared.serves(each)}
        if remote := self._shared.site.remote:
            remote.fetch({each.commit: thread_branch(name) for name, each in self._waiting.items()})
        is_first = True
        while not self._shared.service.stopping.is_set():
            if self._claim.lease.fault:
                raise self._claim.lease.fault
            self._waiting = {name: each for name, each in self._waiting.items() if name in self._claim.held}
            if not self._waiting:
                return
            try:
                tip = self._target.read()
                if is_first and (shell := self._shared.settings.check):
                    is_first = False
                    self._start_afresh(Trial(shell, "base", tip))
                self._advance(tip)
            except (Outdated, Interrupted):
                self._call(self._claim.renew)

    def _start_afresh(self, base: Trial) -> None:
        """What earlier batches saw stands only while the tip is red, or if it is a change's pass."""
        if self._judge.verdicts(base).is_bad and not (self._doubts_red and self._judge.run(base).has_passed):
            return
        self._ledger.age_failures()
        self._ledger.age(self._judge.key(base))

    def _advance(self, tip: str) -> None:
        for name in [each for each in self._waiting if each not in self._changes]:
            if isinstance(outcome := self._intake.admit(self._waiting[name], tip), Change):
                self._changes[name] = outcome
            else:
                self._settle_up(outcome)
        changes = [self._changes[each] for each in self._waiting]
        lineup = self._combiner.line_up(tip, changes)
        self._settle_up(*lineup.returns, *lineup.troubles)
        if lineup.there:
            returns = self._judge.by_own_checks(lineup.there)
            self._require_tip(tip)
            self._settle_up(*returns)
            for each in [] if returns else lineup.there:
                self._finish({each.change.thread_id: self._combiner.commit_that_brought(each)})
        elif lineup.links and (shell := self._shared.settings.check):
            self._search(shell, tip, lineup.links)
        elif lineup.links:
            self._accept(tip, lineup.links)
        elif not (lineup.returns or lineup.troubles):
            self._settle_up(*map(self._intake.stranded, changes))

    def _search(self, shell: Shell, tip: str, links: list[Link]) -> None:
        """Check until some changes can land, one is to blame, or the branch is known to be red."""
        batch, judge = tuple(each.change.thread_id for each in links), self._judge
        alone = [self._with_needs(each) for each in self._waiting]

        def trial(changes: Changes) -> Trial:
            lined = links[: len(changes)]
            if changes != batch[: len(changes)]:
                lined = self._combiner.chain(tip, [self._changes[each] for each in changes]).links
            return Trial(shell, "land", lined[-1].commit, lined) if lined else Trial(shell, "base", tip)

        slots = self._shared.settings.check_concurrency
        while isinstance(
            step := next_step(batch, lambda each: judge.verdicts(trial(each)), slots, alone), Try
        ):
            judge.run_all([trial(each) for each in step.each])
        self._require_tip(tip)
        name = self._target.name
        match step:
            case Land(changes):
                judge.note_if_flaky(passed := trial(changes))
                self._accept(tip, list(passed.links))
            case Blame(thread_id):
                check, candidate = judge.failure(trial((thread_id,))), self._waiting[thread_id]
                summary = f"The check fails once this is on {name}: {summary_of(check)}"
                missing = "".join(f"{x.summary}. " for x in candidate.findings if x.kind == "left_out")
                body = (
                    f"`{check.command}` passes on {name} at {tip[:12]}, and failed twice with the change of "
                    f"{candidate.commit[:12]} on top. {missing}{ending_of(check)}"
                )
                self._settle_up(Return(candidate, "check_failed", summary, body, printed=True))
                # One pass of the branch blames one change: what the check needs may have broken since.
                self._ledger.age(judge.key(trial(())))
            case Red():
                check = judge.failure(trial(()))
                summary = (
                    f"{name} fails the check by itself at {tip[:12]} ({summary_of(check)}). "
                    "Nobody is blamed. Landing goes on once the branch is mended, or a change makes it pass. "
                    f"For the output: inbox logs {check.check_id}"
                )
                self._settle_up(
                    Trouble(list(self._waiting.values()), "red", summary, output=check.output or "")
                )

    def _with_needs(self, thread_id: str) -> Changes:
        found = [thread_id]
        for each in found:
            found += [
                other for other in self._changes[each].needs if other in self._waiting and other not in found
            ]
        return tuple(each for each in self._waiting if each in found)

    def _accept(self, tip: str, links: list[Link]) -> None:
        """These have passed the run's check. They land unless one fails the other judges."""
        shell = self._shared.settings.check
        returns = self._judge.by_own_checks(links) or (shell and self._by_earlier_tests.returns(shell, links))
        self._require_tip(tip)
        if returns:
            self._settle_up(*returns)
        else:
            self._land(tip, links)

    def _require_tip(self, tip: str) -> None:
        if self._target.read() != tip:
            self._tell(News(f"{self._target.name} has moved meanwhile; lining the changes up again"))
            raise Outdated

    def _land(self, base: str, links: list[Link]) -> None:
        tip, commits = links[-1].commit, {each.change.thread_id: each.commit for each in links}
        self._target.permit(tip)
        if not self._call(lambda: self._session.begin_landing(*self._key, list(commits), base, tip)):
            self._target.withdraw(tip)
            raise Outdated
        refusal = self._settle_move(tip, may_move=True)
        if self._target.has(tip):
            return self._conclude(tip, commits)
        self._call(lambda: self._session.call_off_landing(*self._key))
        self._require_tip(base)
        if isinstance(refusal, InTheWay):
            candidates = [each.candidate for each in links]
            return self._settle_up(in_the_way(self._target, candidates, refusal.message, tip))
        raise refusal or GitFailed(f"{self._target.name} was moved to {tip[:12]}, and is not there now")

    def _settle_move(self, tip: str, may_move: bool) -> GitFailed | None:
        """Try the move, make sure that nobody makes it later, and see how the branch stands.

        Returns why the move failed. If this raises, the outcome is unknown and the next batch settles it.
        """
        refusal = None
        try:
            if may_move:
                self._target.move(tip)
        except GitFailed as error:
            refusal = error
        self._target.withdraw(tip)
        self._target.read()
        return refusal

    def _recover(self) -> None:
        """Settle the moves that an earlier lander began."""
        target, repository = self._target, self._shared.site.repository
        moves = {
            each.landing_tip: each.landing_base or "" for each in self._waiting.values() if each.landing_tip
        }
        missed = False
        for tip, base in moves.items():
            target.mend(tip)
            # The tip has passed the check, and a checkout's files may have moved to it already.
            may_move = target.read() == base and tip in target.permitted() and commit_of(repository.root, tip)
            self._settle_move(tip, bool(may_move))
            if target.has(tip):
                found = landed_threads(repository, base, tip)
                names = [name for name, each in self._waiting.items() if each.landing_tip == tip]
                self._conclude(tip, {each: found.get(each, tip) for each in names})
            else:
                missed = True
        if missed:
            self._call(lambda: self._session.call_off_landing(*self._key))
        for each in target.permitted():
            target.withdraw(each)

    def _conclude(self, tip: str, commits: dict[str, str]) -> None:
        if behind := self._target.follow(tip):
            self._tell(News(f"the local branch {self._target.name} stays behind: {behind}", Tone.WARNING))
        self._finish(commits)

    def _finish(self, commits: dict[str, str]) -> None:
        finished = self._call(lambda: self._session.finish_landing(*self._key, commits))
        for name, commit in commits.items():
            candidate = self._waiting.pop(name)
            self._combiner.landed.add(name)
            if name in finished:
                self._shared.counts["landed"] += 1
                self._landed[thread_branch(name)] = candidate.commit
                self._tell(News(f"landed on {self._target.name} as {commit[:12]}", Tone.GOOD, candidate))

    def _settle_up(self, *outcomes: Return | Trouble) -> None:
        for each in outcomes:
            if isinstance(each, Return):
                self._send_back(each)
            else:
                self._troubles.append(each)
                for candidate in each.candidates:
                    del self._waiting[candidate.thread_id]

    def _send_back(self, back: Return) -> None:
        name, summary, body = back.candidate.thread_id, storable(back.summary), storable(back.body)
        thread = self._call(
            lambda: self._session.return_landing(
                *self._key, name, back.reason, summary, body, back.files, back.printed
            )
        )
        del self._waiting[name]
        if thread:
            self._shared.counts["sent_back"] += 1
            where, tone = ("waits for a review" if thread.step == "review" else "goes back"), Tone.WARNING
            if thread.status == "failed":
                where, tone = "failed in its last round", Tone.BAD
            self._tell(News(f"{where}: {summary}", tone, back.candidate))
