"""`inbox demo`, as a user runs it."""

import os
import pty
import re
import signal
import socket
from contextlib import ExitStack

import httpx
import pytest

from inbox import Inbox, InvalidInput
from inbox._demo import analysis, code_play
from inbox._demo.stage import Stage
from inbox._exec.watchdog import ProcessTree, _living_processes
from support import Cli
from support.runner import is_running, until_gone

SOURCE = "# about apples\n\napples = 1\npears = apples\n"
# The pauses are for a person who watches.
BRISK = {f"inbox._cli.crew.demo.{name}": 0.01 for name in ("_TERMINAL_PAUSE", "_BOARD_PAUSE")}


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


@pytest.fixture
def demo(tmp_path, scratch):
    (tmp_path / "files").mkdir()
    with Cli(None, tmp_path) as cli:
        yield cli


def read_until(process, words):
    text = ""
    while words not in text:
        text += (line := process.stdout.readline().decode())
        assert line, (text, process.stderr.read())
    return text


def members(text):
    return [int(pid) for pid in re.findall(r"starts as process (\d+)", text)]


def test_the_story_on_the_standard_library(demo, scratch):
    settings = {"INBOX_DB": "mine.db", "INBOX_AGENT": "not a name", "INBOX_POOL": "x", "INBOX_THREAD": "y"}
    answer = demo.text("demo", env=settings)
    assert (answer.code, answer.stderr) == (0, "")
    for order in (
        ["asks, and sleeps", "leader   answers", "is woken by the answer", "4 of 4 threads done"],
        ["worker-b is killed", "lease of worker-b lapsed", "worker-a takes it over", "Report:"],
    ):
        places = [answer.stdout.index(words) for words in order]
        assert places == sorted(places)
    assert "\x1b" not in answer.stdout
    assert len(set(members(answer.stdout))) == 3 and not any(map(is_running, members(answer.stdout)))
    assert sorted(os.listdir(demo.folder)) == ["files", "scratch"] and not os.listdir(scratch)


def test_the_code_demo_meets_its_goal_whatever_the_users_git_settings(demo, scratch):
    (settings := demo.folder / "files/gitconfig").write_text(
        "[commit]\ngpgsign = true\n[gpg]\nprogram = false\n"
    )
    data = demo("demo", "--code", env={"GIT_CONFIG_GLOBAL": str(settings), "GIT_DIR": "elsewhere"}).data
    keys = {each["thread_id"]: each["key"] for each in data["threads"]}
    happened = iter((keys[each["thread_id"]], each["type"]) for each in data["events"])
    story = [("plan", "approved"), ("discount", "review_wanted"), ("discount", "rejected")]
    story += [("manual", "landed"), ("verify-1", "unmet"), ("fix-1", "landed"), ("verify-2", "met")]
    assert all(each in happened for each in story)
    assert len(data["commits"]) == 4 and "ValueError" in data["files"]["basket.py"]
    assert "total([2, 3]), 5" in data["files"]["test_basket.py"]
    assert [each["verdict"] for each in data["criteria"]] == ["met"] * 3
    assert sorted(os.listdir(demo.folder)) == ["files", "scratch"] and not os.listdir(scratch)


def test_ctrl_c_ends_the_code_demo_and_its_coders(demo, scratch):
    process = demo.start("demo", "--code", json=False)
    read_until(process, "planner  claims it")
    children = [pid for pid, parent, _ in _living_processes() if parent == process.pid]
    started = {member for pid in children for member in ProcessTree(pid).members()}
    process.send_signal(signal.SIGINT)
    answer = process.answer()
    until_gone(started)
    assert started and (answer.code, answer.stderr, os.listdir(scratch)) == (130, "", [])


def test_the_work_is_real_whatever_the_folder_holds(demo):
    files = demo.folder / "files"
    (files / "deep").mkdir()
    (files / "deep/a.py").write_text(SOURCE)
    (files / "new\nline \x1b[31m.txt").write_bytes(b"caf\xe9 apples\n")
    (files / "binary").write_bytes(b"apples\0")
    (files / "loop").symlink_to(files)
    (files / "dangling").symlink_to("nowhere")
    os.mkfifo(files / "pipe")
    data = demo("demo", "files").data
    assert data["report"] == {
        "files": 2,
        "lines": 3,
        "rule": "Skip blanks and comments",
        "longest_files": [["deep/a.py", 2], [r"new\nline \x1b[31m.txt", 1]],
        "commonest_words": [["apples", 4], ["about", 1], ["pears", 1]],
    }
    assert {each["key"]: (each["status"], each["attempts"]) for each in data["threads"]} == {
        "files": ("done", 1),
        "lines": ("done", 1),
        "words": ("done", 2),
        "report": ("done", 1),
    }
    assert {"blocked", "resumed", "expired"} <= {event["type"] for event in data["events"]}


def test_an_empty_folder_on_a_terminal(demo):
    ours, theirs = pty.openpty()
    env = {"TERM": "xterm", "NO_COLOR": ""}
    process = demo.start("demo", "files", json=False, stdout=theirs, env=env, constants=BRISK)
    screen = b""
    while b"Next:" not in screen:
        screen += os.read(ours, 4096)
    assert process.answer().code == 0
    assert b"\x1b[" in screen and b"Report: 0 files, 0 lines" in screen
    os.close(ours)
    os.close(theirs)


def test_of_a_huge_folder_it_takes_a_sample(tmp_path):
    for number in range(2100):
        (tmp_path / str(number)).write_text("x")
    names, is_sample = analysis.survey(str(tmp_path))
    assert is_sample and 0 < len(names) <= 2000


@pytest.mark.parametrize(
    "words", [["missing"], [""], [__file__], ["--port", 80], ["--no-open"], ["--code", "."]], ids=str
)
def test_bad_input(demo, scratch, words):
    demo("demo", *words).error(30, "invalid_input")
    assert not os.listdir(scratch)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_an_interruption(demo, scratch, number):
    process = demo.start("demo", json=False)
    pids = members(read_until(process, "claims it"))
    process.send_signal(number)
    answer = process.answer()
    until_gone(pids)
    if number != signal.SIGKILL:
        assert (answer.code, answer.stderr, os.listdir(scratch)) == (130, "", [])


def test_a_member_that_dies_ends_the_demo(demo):
    process = demo.start("demo", json=False)
    os.kill(members(read_until(process, "worker-a starts"))[0], signal.SIGKILL)
    answer = process.answer()
    assert answer.code == 50 and "the demo's worker-a ended" in answer.stderr


def test_on_the_board_the_users_answer_decides(demo, scratch):
    (demo.folder / "files/a.py").write_text(SOURCE)
    process = demo.start("demo", "files", "--board", "--no-open", json=False, constants=BRISK)
    address = read_until(process, "Answer on the board").splitlines()[0]
    with httpx.Client(follow_redirects=True, trust_env=False) as browser:
        assert all(option in browser.get(address).text for option in analysis.LINE_RULES)
        with Inbox(next(scratch.glob("*/inbox.db")), "leader") as user:
            thread = user.list(status="blocked").threads[0].thread_id
            user.reply(thread, summary="the nice ones")
            read_until(process, "I cannot act on 'the nice ones'")
            user.reply(thread, summary="all lines")
        assert "Report: 1 file, 4 lines (all lines)" in read_until(process, "Ctrl-C")
        assert browser.get(address).status_code == 200
        process.send_signal(signal.SIGINT)
        assert (process.answer().code, os.listdir(scratch)) == (130, [])
        with pytest.raises(httpx.TransportError):
            browser.get(address)


def test_on_the_board_the_user_reviews_the_plan_and_the_cheat(demo, scratch):
    process = demo.start("demo", "--code", "--board", "--no-open", json=False, constants=BRISK)
    read_until(process, "Answer on the board")
    with Inbox(next(scratch.glob("*/inbox.db")), "leader") as user:
        user.approve("plan")
        assert "test_basket.py" in read_until(process, "Answer on the board")
        user.cancel("discount")
    answer = process.answer()
    assert answer.code == 11 and "0 of 2 done" in answer.stderr and not os.listdir(scratch)


def test_without_a_sandbox_the_code_demo_says_so_and_goes_on(monkeypatch):
    def refuse(*given, **more):
        raise InvalidInput("No sandbox works here", "None.")

    monkeypatch.setattr(code_play, "open_sandbox", refuse)
    with ExitStack() as cleanup:
        play, beats = code_play.CodePlay(Stage(cleanup), 0, on_board=True), []
        play.on_beat = beats.append
        play.begin()
        assert "unconfined" in beats[0].text and "--no-sandbox" in play._run.args


def test_the_boards_refusal_is_passed_on(demo, scratch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        error = demo("demo", "--board", "--no-open", "--port", port).error(30, "invalid_input")
    assert str(port) in error["message"] and not os.listdir(scratch)
