"""`inbox answer`, at a real pseudo-terminal."""

import pytest

from support import INBOX, git, new_repository
from support.terminal import at_terminal, ending


@pytest.fixture
def team(sqlite_team):
    return sqlite_team


@pytest.fixture
def answer(team, tmp_path):
    children = []

    def start(*words, agent="leader", cwd=tmp_path):
        # No name is given, so it takes the login name.
        children.append(at_terminal([INBOX, "answer", *words], cwd, INBOX_DB=team.db, LOGNAME=agent))
        children[-1].delaybeforesend = None
        return children[-1]

    yield start
    for child in children:
        child.close(force=True)


def asked(team, summary, options=None, **thread_options):
    thread = team.held(**thread_options)
    team.a.update(thread, status="blocked", summary=summary, payload={"options": options or []})
    return thread


def last_said(team, thread):
    return team.nobody.show(thread, last=1).messages[-1].summary


def type_after(child, shown, typed):
    child.expect_exact(shown)
    child.expect_exact("> ")
    child.sendline(typed)


def test_questions_are_answered_by_option_or_in_words(team, answer):
    named = asked(team, "Which store?", ["redis", {"label": "sqlite", "description": "No server"}])
    numeric = asked(team, "How many seconds?", [30, 2, 1])
    skipped, free = asked(team, "Later?"), asked(team, "Which name?\x1b]0;title\x07")
    child = answer()
    type_after(child, "No server", "2")
    type_after(child, "c) 1", "2")  # the number itself, and not the second option
    type_after(child, "Later?", "")
    child.expect_exact("Which name?")
    type_after(child, "Your answer", "Größe")
    assert "\x1b]0" not in child.before
    code, rest = ending(child)
    assert (code, rest.split("\r\n")[-2]) == (0, "3 answered, 1 skipped")
    said = [last_said(team, each) for each in (named, numeric, skipped, free)]
    assert said == ["sqlite", "2", "Later?", "Größe"]
    assert [item.thread_id for item in team.leader.status().attention] == [skipped]


def test_an_answer_that_comes_too_late_is_not_sent(team, answer):
    thread = asked(team, "Which?")
    child = answer()
    child.expect_exact("Your answer")
    team["other"].reply(thread, summary="The first")
    child.sendline("The second")
    assert "Not sent" in ending(child)[1]
    assert last_said(team, thread) == "The first"


@pytest.mark.parametrize("key", ["q\n", "\x04", "\x03"])
def test_leaving_keeps_what_was_answered(team, answer, key):
    first, second = asked(team, "One?"), asked(team, "Two?")
    child = answer()
    type_after(child, "One?", "yes")
    child.expect_exact("Two?")
    child.expect_exact("> ")
    child.send(key)
    assert "Traceback" not in ending(child)[1]
    assert (last_said(team, first), last_said(team, second)) == ("yes", "Two?")


def test_reviews_show_the_diff_and_take_a_verdict(team, answer, tmp_path, monkeypatch):
    repository = new_repository(tmp_path / "repository")
    monkeypatch.chdir(repository)
    good, bad = team.held(reviewer="ann"), team.held(review_pool="review")
    git(repository, "switch", "-qc", "work")
    (repository / "age.py").write_text("AGE = -1\n")
    git(repository, "add", ".")
    git(repository, "commit", "-qm", "Add an age")
    for thread, summary in ((good, "Good work"), (bad, "Bad work")):
        team.a.done(thread, summary=summary)
    child = answer(agent="ann", cwd=repository)
    type_after(child, "Good work", "d")
    type_after(child, "AGE = -1", "a")
    type_after(child, "Bad work", "r")
    type_after(child, "What must change?", "The sign is wrong")
    assert "1 approved, 1 rejected" in ending(child)[1]
    assert team.thread(good).status == "done"
    assert (team.thread(bad).step, team.thread(bad).round) == ("work", 2)


def test_a_verdict_does_not_pass_to_a_later_hand_in(team, answer):
    team.a.done(thread := team.held(reviewer="ann"), summary="First try")
    child = answer(agent="ann")
    child.expect_exact("a approves")
    team.leader.reject(thread, summary="No")
    team.a.claim(thread)
    team.a.done(thread, summary="Second try")
    child.sendline("a")
    child.expect_exact("Not sent")
    type_after(child, "Second try", "q")
    assert (ending(child)[0], team.thread(thread).step) == (0, "review")


def test_it_keeps_to_the_run_and_to_what_the_person_may_settle(team, answer):
    asked(team, "Elsewhere?", run="v1")
    team.a.done(team.held(run="v2", reviewer="ann"), summary="For ann")
    code, said = ending(answer("--run", "v2", agent="bob"))
    assert (code, "no question or review waits for you" in said) == (10, True)


def test_a_script_is_told_what_to_use_instead(team, sqlite_cli):
    assert "inbox reply" in sqlite_cli("answer", "--agent", "leader").error(30, "invalid_input")["hint"]
