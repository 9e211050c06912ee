"""`inbox run` at a terminal."""

import re

from support.run import AGENT, ASK, LAND, WRITE_ANSWER, held_until, task
from support.terminal import ending


def test_a_question_and_a_review_in_place(project):
    project.write_plan(task("colour", ASK + held_until("go") + WRITE_ANSWER, summary="Paint \x1b[2J it"))
    screen = project.at_terminal(*LAND, "--reviewer", "pat", *AGENT)
    screen.expect(r"(?s)Which colour\?.*2\) blue.*> ")
    screen.sendline("2")
    screen.expect("Answered: blue")
    screen.expect(r"0 of 1 done.*\s+colour +working .*Paint \\x1b\[2J it")
    assert "\x1b[1A" not in screen.before, "the progress wiped the lines of the prompt"
    (project.out / "go").touch()
    screen.expect(r"(?s)Review: job/colour.*> ")
    screen.sendline("d")
    screen.expect(r"(?s)\+blue.*> ")
    screen.sendline("a")
    code, rest = ending(screen)
    assert code == 0 and re.search(r"(?s)colour landed on main.*Run job: 1 done", rest)
    assert (project.root / "colour").read_text().strip() == "blue"


def test_a_skipped_question_comes_back_and_one_answered_elsewhere_goes(project):
    project.write_plan(task("colour", ASK + held_until("go") + WRITE_ANSWER))
    screen = project.at_terminal(*LAND, *AGENT)
    for typed in ("", "q"):
        screen.expect(r"(?s)Question: job/colour.*> ")
        screen.sendline(typed)
        screen.expect(r"(?s)Waiting for an answer to colour: Which colour\?.*Press Enter")
        screen.sendline("")
    screen.expect(r"(?s)Question: job/colour.*> ")
    screen.send("half an ans")
    project.person.reply("colour", summary="red")
    screen.expect("no longer waits for you")
    (project.out / "go").touch()
    assert ending(screen)[0] == 0 and (project.root / "colour").read_text().strip() == "red"


def test_ctrl_c_at_a_prompt(project):
    project.write_plan(task("colour", ASK + WRITE_ANSWER))
    screen = project.at_terminal(*LAND, *AGENT)
    screen.expect(r"(?s)Question: job/colour.*> ")
    screen.sendintr()
    code, rest = ending(screen)
    assert code == 130 and "The same command carries on" in rest
    screen = project.at_terminal(*LAND, *AGENT)
    screen.expect(r"(?s)Question: job/colour.*> ")
    screen.sendline("green")
    assert ending(screen)[0] == 0 and (project.root / "colour").read_text().strip() == "green"


def test_on_a_red_base_it_asks_first(project):
    project.commit("broken")
    project.write_plan(task("mend", "git rm -q broken"))
    for typed, code in (("", 11), ("y", 0)):
        assert not project.has_threads()
        screen = project.at_terminal(*LAND, *AGENT)
        screen.expect(r"(?s)main is red before any work.*\[y/N\] ")
        screen.sendline(typed)
        assert ending(screen)[0] == code
    assert project.files() == []
