"""The next step for a batch, from tables and from a simulation."""

import random

import pytest

from inbox._crew.land.queue import Blame, Land, Red, Try, Verdicts, next_step


def verdicts(text):
    """P is a pass and F a failure, in order. A leading f is a failure from before a restart."""
    return Verdicts(tuple(each == "P" for each in text.lstrip("f")), text.startswith("f"))


def tries(*each):
    return Try([tuple(changes) for changes in each])


@pytest.mark.parametrize(
    ("seen", "slots", "step"),
    [
        ({}, 4, tries("abcd")),
        ({"abcd": "P"}, 1, Land(tuple("abcd"))),
        ({"abcd": "F"}, 1, tries("ab")),
        ({"abcd": "F"}, 4, tries("a", "ab", "abc")),
        ({"abcd": "F", "a": "P", "ab": "P", "abc": "F"}, 4, Land(("a", "b"))),
        ({"abcd": "F", "a": "F"}, 1, tries("")),
        ({"abcd": "F", "a": "F"}, 4, tries("", "a", "bcd")),
        ({"abcd": "F", "a": "FF", "": "F"}, 1, tries("")),
        ({"abcd": "F", "a": "FF", "": "FP"}, 1, Blame("a")),
        ({"abcd": "F", "a": "FP", "": "P"}, 1, tries("a")),
        ({"abcd": "F", "a": "FPF", "": "P"}, 1, Blame("a")),
        ({"abcd": "F", "a": "FPP", "": "P"}, 1, Land(("a",))),
        ({"abcd": "fP"}, 1, tries("abcd")),
        ({"abcd": "fPP"}, 1, Land(tuple("abcd"))),
        ({"abcd": "F", "a": "fF", "": "P"}, 1, tries("a")),
        ({"abcd": "F", "a": "F", "ab": "P"}, 2, tries("ab")),
        ({"abcd": "F", "a": "F", "": "FF"}, 2, tries("b", "c")),
        ({"abcd": "F", "a": "F", "": "FF", "c": "P"}, 1, Land(("c",))),
        ({"abcd": "F", "": "FF", **dict.fromkeys("abcd", "F")}, 1, Red()),
        ({"": "FF", **dict.fromkeys("abcd", "F")}, 1, tries("abcd")),
    ],
)
def test_the_next_step(seen, slots, step):
    alone = [(each,) for each in "abcd"]
    assert next_step(tuple("abcd"), lambda each: verdicts(seen.get("".join(each), "")), slots, alone) == step


class Simulation:
    def __init__(self, count, slots, passes):
        self.waiting, self.landed, self.blamed = tuple(map(str, range(count))), (), []
        self.history, self.rounds, self.runs = {}, 0, 0
        while self.waiting:
            match next_step(self.waiting, self.seen, slots, [(each,) for each in self.waiting]):
                case Try(each):
                    assert 0 < len(each) <= slots and self.rounds < 1000
                    self.rounds, self.runs = self.rounds + 1, self.runs + len(each)
                    for code in (self.landed + changes for changes in each):
                        self.history[code] = (*self.history.get(code, ()), passes(code))
                case Land(changes):
                    recent = self.seen(changes).recent
                    assert all(recent) or recent[-2:] == (True, True)
                    self.landed += changes
                    self.waiting = tuple(each for each in self.waiting if each not in changes)
                case Blame(change):
                    assert self.seen((change,)).recent.count(False) >= 2 and self.seen(()).passes
                    self.blamed.append(change)
                    self.waiting = self.waiting[1:]
                    self.history.pop(self.landed)
                case Red():
                    break

    def seen(self, changes):
        return Verdicts(self.history.get(self.landed + changes, ()))


@pytest.mark.parametrize(("slots", "most_rounds"), [(1, 8), (2, 6), (4, 4)])
def test_one_bad_change_in_sixteen_takes_few_rounds(slots, most_rounds):
    assert Simulation(16, slots, lambda code: True).runs == 1
    for bad in map(str, range(16)):
        ended = Simulation(16, slots, lambda code, bad=bad: bad not in code)
        assert (ended.blamed, len(ended.landed)) == ([bad], 15) and ended.rounds <= most_rounds


@pytest.mark.parametrize("flakiness", [0, 0.3])
def test_nothing_bad_lands_and_only_a_flaky_check_costs_a_good_change(flakiness):
    dice = random.Random(1)
    for _ in range(300):
        count = dice.randint(1, 20)
        bad = {str(each) for each in range(count) if dice.random() < 0.2}

        def passes(code, bad=bad):
            return bad.isdisjoint(code) and dice.random() >= flakiness

        ended = Simulation(count, dice.choice((1, 2, 3, 8)), passes)
        assert bad.isdisjoint(ended.landed)
        assert flakiness or (set(ended.blamed) == bad and not ended.waiting)
