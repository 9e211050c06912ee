"""One batch, from its claim until each of its threads has landed, gone back or been set aside."""

from __future__ import annotations

import time
from functools import partial

from inbox._api.records import Candidate
from inbox._crew.land.branch import InTheWay, PushRefused
from inbox._crew.land.lease import Lease
from inbox._crew.land.lineup import Link, Return, Trouble
from inbox._crew.land.shared import Shared
from inbox._exec.process import Finished
from inbox._git.command import GitFailed, commit_of
from inbox._git.linked import thread_branch
from inbox._text.records import thread_name


class _Outdated(Exception):
    """The branch has moved or a thread was taken away, so the merges have to be made again."""


class Batch:
    def __init__(self, shared: Shared, thread_ids: list[str]) -> None:
        self._shared, self._thread_ids = shared, thread_ids
        self._session, self._branch, self._call = shared.session, shared.branch, shared.patience.call
        self._lease = Lease(shared)
        self._claim = (shared.settings.branch, self._lease.token)
        self._waiting: list[Candidate] = []
        self._troubles: list[Trouble] = []
        # The commit that landed from each thread's branch.
        self._landed: dict[str, str] = {}
        self._must_call_off = False

    def run(self) -> list[Trouble] | None:
        """Return why some threads have to wait, or None if the batch was not seen through."""
        branch, token = self._claim
        seconds = self._shared.settings.lease_seconds
        taken = self._call(lambda: self._session.take_landings(branch, self._thread_ids, token, seconds))
        self._waiting = taken.candidates
        if not self._waiting:
            return None
        self._lease.keep([each.thread_id for each in self._waiting])
        try:
            self._work()
        except GitFailed as error:
            reason = "push_refused" if isinstance(error, PushRefused) else "git_failed"
            summary = f"Landing on {branch} waits, and will be tried again: {error.message}"
            self._set_aside(Trouble(self._waiting, reason, summary))
        finally:
            self._lease.close()
            if self._must_call_off:
                self._call(lambda: self._session.call_off_landing(*self._claim))
            self._call(lambda: self._session.release_landings(*self._claim))
        if self._landed and self._shared.worktrees.remote:
            self._shared.worktrees.remote.delete(self._landed)
        return None if self._shared.patience.stopping.is_set() else self._troubles

    def _work(self) -> None:
        self._recover()
        if remote := self._shared.worktrees.remote:
            remote.fetch({each.commit: thread_branch(each.thread_id) for each in self._waiting})
        while not self._shared.patience.stopping.is_set():
            self._waiting = [each for each in self._waiting if each.thread_id in self._lease.held]
            if not self._waiting:
                return
            try:
                self._advance(self._branch.read())
            except _Outdated:
                self._call(self._lease.renew)

    def _advance(self, base: str) -> None:
        lineup = self._shared.merger.line_up(base, self._waiting)
        self._finish(lineup.landed)
        for each in lineup.returns:
            self._send_back(each)
        for trouble in lineup.troubles:
            self._set_aside(trouble)
        if lineup.links:
            self._search(base, lineup.links)

    def _search(self, base: str, links: list[Link]) -> None:
        """Land the whole chain. If it fails, halve it until the first change that breaks it is found."""
        if self._check(links).ok:
            return self._land(base, links)
        if base in self._shared.red:
            return self._try_each_alone(base)
        # The chain passes up to `good` links, and fails with `bad`.
        good, bad = 0, len(links)
        while bad - good > 1:
            middle = (good + bad) // 2
            if self._check(links[good:middle]).ok:
                self._land(base, links[good:middle])
                good, base = middle, links[middle - 1].merge
            else:
                bad = middle
        # A pass from before this search proves nothing: what the check needs may have broken since.
        if not good and not self._passes_without_changes(base):
            return self._try_each_alone(base)
        suspect = links[good]
        if (second := self._check([suspect])).ok:
            self._shared.say("the check failed and then passed on the same commit, so it is flaky")
            return self._land(base, [suspect])
        self._require_tip(base)
        name = self._branch.name
        summary = f"The check fails once this is merged into {name}: {second.summary}"
        body = (
            f"`{self._shared.settings.check}` passes on {name} at {base[:12]}, and failed twice with "
            f"{suspect.candidate.commit[:12]} merged in. The end of its output:\n\n{second.output}"
        )
        return self._send_back(Return(suspect.candidate, "check_failed", summary, body))

    def _passes_without_changes(self, base: str) -> bool:
        for _ in range(2):
            if (outcome := self._run_check(base, f"{self._branch.name} itself", [])).ok:
                return True
        self._shared.red[base] = outcome
        return False

    def _try_each_alone(self, base: str) -> None:
        """The branch is red. Land a change that makes it green, or else set them all aside."""
        red = self._shared.red
        for candidate in self._waiting:
            links = self._shared.merger.line_up(base, [candidate]).links
            if links and links[0].merge not in red:
                if len(self._waiting) > 1 and self._check(links).ok:
                    return self._land(base, links)
                red[links[0].merge] = red[base]
        self._require_tip(base)
        summary = (
            f"{self._branch.name} fails the check by itself at {base[:12]} ({red[base].summary}). "
            "Nobody is blamed. Landing goes on once the branch is mended, or a change makes it pass."
        )
        return self._set_aside(Trouble(self._waiting, "red", summary))

    def _check(self, links: list[Link]) -> Finished:
        merge, candidates = links[-1].merge, [each.candidate for each in links]
        if merge in self._shared.passed:
            return Finished(0, "Exit 0", "")
        what = _name(candidates[0]) if len(links) == 1 else f"{len(links)} changes"
        if (outcome := self._run_check(merge, what, candidates)).ok:
            self._shared.passed.add(merge)
        return outcome

    def _run_check(self, commit: str, what: str, candidates: list[Candidate]) -> Finished:
        ids, began = {each.thread_id for each in candidates}, time.monotonic()

        def is_pointless() -> bool:
            return self._shared.patience.stopping.is_set() or not ids <= self._lease.held

        if self._shared.settings.check:
            self._shared.say(f"checking {what}")
        outcome = self._shared.check.run(commit, is_pointless)
        if is_pointless():
            raise _Outdated
        if not outcome.ok:
            self._shared.say(
                f"the check of {what} failed after {time.monotonic() - began:.1f} s: {outcome.summary}"
            )
        return outcome

    def _require_tip(self, base: str) -> None:
        if self._branch.read() != base:
            self._shared.say(f"{self._branch.name} has moved meanwhile; merging again")
            raise _Outdated

    def _land(self, base: str, links: list[Link]) -> None:
        tip, merges = links[-1].merge, {each.candidate.thread_id: each.merge for each in links}
        self._require_tip(base)
        self._branch.permit(tip)
        if not self._call(lambda: self._session.begin_landing(*self._claim, list(merges), base, tip)):
            self._branch.withdraw(tip)
            raise _Outdated
        # Not while the outcome of this move is unknown.
        must_call_off, self._must_call_off = self._must_call_off, False
        refusal = self._settle(tip, may_move=True)
        if self._branch.has(tip):
            self._conclude(tip, merges)
            self._must_call_off = must_call_off
            return
        self._call(lambda: self._session.call_off_landing(*self._claim))
        self._require_tip(base)
        if isinstance(refusal, InTheWay):
            candidates = [each.candidate for each in links]
            self._set_aside(self._shared.merger.in_the_way(candidates, refusal.message, tip))
            raise _Outdated
        raise refusal or GitFailed(f"{self._branch.name} was moved to {tip[:12]}, and is not there now")

    def _settle(self, tip: str, may_move: bool) -> GitFailed | None:
        """Try the move, make sure that nobody makes it later, and see how the branch stands.

        Returns why the move failed. If this raises, the outcome is unknown and the next batch settles it.
        """
        refusal = None
        try:
            if may_move:
                self._branch.move(tip)
        except GitFailed as error:
            refusal = error
        self._branch.withdraw(tip)
        self._branch.read()
        return refusal

    def _recover(self) -> None:
        """Settle the moves that an earlier lander began."""
        for base, tip in {(each.landing_base, each.landing_tip) for each in self._waiting}:
            if tip is None:
                continue
            # The tip has passed the check, and a checkout's files may have moved to it already.
            self._settle(tip, self._branch.read() == base and self._branch.is_permitted(tip))
            if self._branch.has(tip):
                brought = partial(self._shared.merger.merge_that_brought, tip=tip)
                landed = [each for each in self._waiting if each.landing_tip == tip]
                self._conclude(tip, {each.thread_id: brought(each.commit) for each in landed})
            elif commit_of(self._shared.worktrees.repository.root, tip):
                self._call(lambda: self._session.call_off_landing(*self._claim))
            else:
                # Its permit is in another clone, whose push could arrive until the branch has moved.
                self._must_call_off = True
        self._branch.withdraw_all()

    def _conclude(self, tip: str, merges: dict[str, str]) -> None:
        if behind := self._branch.follow(tip):
            self._shared.say(f"the local branch {self._branch.name} stays behind: {behind}")
        self._finish(merges)
        self._shared.passed.clear()
        self._shared.red.clear()
        self._shared.merger.forget()

    def _finish(self, merges: dict[str, str]) -> None:
        if not merges:
            return
        finished = self._call(lambda: self._session.finish_landing(*self._claim, merges))
        for candidate in self._waiting:
            if (thread_id := candidate.thread_id) in finished:
                self._shared.counts["landed"] += 1
                self._landed[thread_branch(thread_id)] = candidate.commit
                self._shared.say(
                    f"{_name(candidate)} landed on {self._branch.name} as {merges[thread_id][:12]}"
                )
        self._waiting = [each for each in self._waiting if each.thread_id not in merges]

    def _send_back(self, back: Return) -> None:
        thread_id = back.candidate.thread_id
        summary, body = (text.replace("\0", "\\0") for text in (back.summary, back.body))
        thread = self._call(
            lambda: self._session.return_landing(
                *self._claim, thread_id, back.reason, summary, body, back.files
            )
        )
        self._waiting = [each for each in self._waiting if each.thread_id != thread_id]
        if thread:
            self._shared.counts["sent_back"] += 1
            where = "waits for its creator" if thread.step == "review" else "goes back"
            where = "failed in its last round" if thread.status == "failed" else where
            self._shared.say(f"{_name(back.candidate)} {where}: {summary}")

    def _set_aside(self, trouble: Trouble) -> None:
        ids = {each.thread_id for each in trouble.candidates}
        self._troubles.append(trouble)
        self._waiting = [each for each in self._waiting if each.thread_id not in ids]


def _name(candidate: Candidate) -> str:
    return thread_name(candidate.to_dict())
