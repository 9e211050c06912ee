"""A lander is killed or frozen at each of its steps, and another takes over."""

import itertools
import os
import signal

import pytest

from evidence import SOAK
from evidence.children import python
from support import PATIENCE, git
from support.landing import CHECK, Shop
from support.upkeep import faults

# The quick form strikes where the inbox and git disagree. The long one strikes at every step.
ALL_FORMS = list(itertools.product(["sqlite", "postgres"], ["SIGKILL", "SIGSTOP"], [False, True]))
QUICK_FORMS = {
    ("sqlite", "SIGKILL", False): ("begun", "in-read-tree", "in-update-ref", "finish_landing"),
    ("postgres", "SIGKILL", True): ("in-push", "finish_landing"),
    ("sqlite", "SIGSTOP", False): ("begin_landing", "begun", "finish_landing"),
}


class Trial:
    def __init__(self, team, folder, pushes):
        self.shop = shop = Shop(team, folder)
        self.options = {"push": "origin"} if pushes else {}
        self.repository = shop.add_remote() if pushes else shop.root
        git(self.repository, "config", "core.logAllRefUpdates", "always")
        (shop.root / "notes").write_text("mine\n")
        self.good, self.bad = [], []

    def hand_in(self, with_bad=SOAK):
        self.good += [self.shop.hand_in(f"file-{len(self.good) + each}") for each in range(2)]
        self.bad += [self.shop.hand_in("bad", max_rounds=1)] if with_bad else []

    def lander(self, name="SIGKILL", number=0):
        words = ["--db", self.shop.team.db, "land", "--branch", "main", "--check", CHECK, "--until-idle"]
        words += ["--lease-seconds", 0.5 if number else 30, *(["--push", "origin"] if self.options else [])]
        return python("-m", "evidence.unlucky_lander", name, number, *words)

    def audit_done(self):
        done = [each for each in self.good if self.shop.team.thread(each).status == "done"]
        assert set(done) <= set(self.shop.landed(self.repository))

    def audit(self):
        shop = self.shop
        assert shop.landed(self.repository) == self.good, shop.said
        commits = git(self.repository, "rev-list", "--reverse", f"{shop.start}..main").split()
        assert [shop.team.thread(each).landed_commit for each in self.good] == commits
        assert all(shop.team.thread(each).round == 1 for each in self.good)
        assert all(shop.team.thread(each).status == "failed" for each in self.bad)
        tips = git(self.repository, "reflog", "--format=%H", "main").split()
        for newer, older in itertools.pairwise(tips):
            git(self.repository, "merge-base", "--is-ancestor", older, newer)
        assert git(shop.root, "status", "--porcelain") == "M notes"
        assert (shop.root / "notes").read_text() == "mine\n" and faults(shop.team.db) == []


def _steps(process):
    return [each.split()[1] for each in process.communicate()[0].decode().splitlines() if each[:5] == "step "]


@pytest.mark.parametrize(("db", "name", "pushes"), ALL_FORMS if SOAK else [*QUICK_FORMS], indirect=["db"])
def test_a_lander_that_is_struck_loses_nothing_and_lands_nothing_twice(
    team, tmp_path, monkeypatch, request, report, name, pushes
):
    trial = Trial(team, tmp_path, pushes)
    monkeypatch.chdir(trial.shop.root)
    trial.hand_in()
    with trial.lander() as process:
        steps = _steps(process)
    steps[steps.index("begin_landing") + 1] = "begun"
    moments = () if SOAK else QUICK_FORMS[request.node.callspec.params["db"], name, pushes]
    numbers = [steps.index(each) + 1 for each in moments]
    struck = 0
    for number in range(1, len(steps) + 1) if SOAK else numbers:
        trial.hand_in()
        with trial.lander(name, number) as process:
            ending = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
            struck += ending.si_code != os.CLD_EXITED
            trial.audit_done()
            trial.shop.land(**trial.options)
            trial.audit_done()
            process.send_signal(signal.SIGCONT)
            assert process.wait(PATIENCE) in (0, -signal.SIGKILL)
        trial.shop.land(**trial.options)
        assert trial.shop.landed(trial.repository) == trial.good, (steps[number - 1], trial.shop.said)
    trial.audit()
    report({"steps": len(steps), "landers struck": struck})
    assert struck >= (5 if SOAK else len(numbers))


def test_two_landers_at_once_land_each_change_once(team, tmp_path):
    trial = Trial(team, tmp_path, pushes=False)
    landers = [trial.shop.lander() for _ in range(2)]
    for _ in range(50 if SOAK else 2):
        trial.hand_in(with_bad=True)
    trial.shop.until_done(*trial.good)
    trial.shop.land()
    trial.shop.close()
    trial.audit()
    assert sum(trial.shop.counts(each)["landed"] for each in landers) == len(trial.good)
