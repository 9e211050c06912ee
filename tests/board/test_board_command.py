"""Starting and stopping the board."""

import json
import re
import signal
import socket
import sys

import httpx
import pytest

from inbox._api.names import name_file
from inbox._cli.main import main
from support import eventually, new_repository
from support.board import Board


@pytest.fixture
def board(team, sqlite_cli):
    with Board(sqlite_cli) as board:
        yield board


def test_the_first_line_is_an_address_with_a_new_token(board, sqlite_cli):
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{32}", board.url)
    data = json.loads(sqlite_cli.start("board", "--no-open", "--agent", "ann").stdout.readline())["data"]
    assert (data["agent"], data["db"]) == ("ann", sqlite_cli.db)
    assert data["url"].split("=")[1] != board.url.split("=")[1]


def test_a_second_board_without_a_port_finds_a_free_one(team, sqlite_cli):
    boards = [sqlite_cli.start("board", "--no-open") for _ in range(2)]
    assert len({json.loads(each.stdout.readline())["data"]["url"].split("/")[2] for each in boards}) == 2


def test_it_acts_as_the_login_name_and_not_as_the_worktree(team, sqlite_cli, tmp_path):
    with open(name_file(str(new_repository(tmp_path))), "w") as file:
        file.write("worker-a")
    with Board(sqlite_cli, agent=None, env={"LOGNAME": "Ann Lee"}) as board:
        board.act("send", name="worker-a", subject="Hello")
    assert team.nobody.list().threads[0].created_by == "ann-lee"


def test_it_opens_the_address_in_a_browser(team, sqlite_cli, tmp_path):
    script, opened = tmp_path / "browser", tmp_path / "opened"
    script.write_text(f'#!/bin/sh\necho "$1" > {opened}\n')
    script.chmod(0o755)
    board = sqlite_cli.start("board", "--port", 0, json=False, env={"BROWSER": str(script)})
    given = eventually(lambda: opened.exists() and opened.read_text()).strip()
    shown = board.stdout.readline().decode().strip()
    statuses = [httpx.get(url, trust_env=False).status_code for url in (given, given, shown, shown)]
    assert statuses == [303, 401, 303, 401]
    words, _, renewed = board.stdout.readline().decode().strip().partition(": ")
    assert (words, httpx.get(renewed, trust_env=False).status_code) == ("For another browser", 303)


def test_a_port_in_use_or_out_of_range_is_explained(team, sqlite_cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        error = sqlite_cli("board", "--no-open", "--port", port).error(30, "invalid_input")
    assert error["message"] == f"port {port} is already in use" and "--port 0" in error["hint"]
    assert "65535" in sqlite_cli("board", "--no-open", "--port", 70000).error(30, "invalid_input")["message"]


def test_a_missing_database_is_not_made(sqlite_cli, tmp_path):
    sqlite_cli("board", "--no-open", "--port", 0).error(40, "not_found")
    assert list(tmp_path.iterdir()) == []


def test_a_missing_extra_is_named(monkeypatch, capfd, sqlite_db):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert main(["board", "--db", sqlite_db]) == 30
    assert 'pip install ".[board]"' in capfd.readouterr().err


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, -signal.SIGTERM)])
def test_it_stops_quietly_with_a_page_open(board, stop, code):
    with board.http.stream("GET", "/events") as response:
        lines = response.iter_lines()
        assert "data: 0" in lines
        board.process.send_signal(stop)
        # A stream that was cut off, rather than ended, would raise here.
        assert set(lines) <= {"", "id: 0", "data: 0"}
    answer = board.process.answer()
    assert (answer.code, answer.stderr) == (code, "")
    assert re.fullmatch(r"For another browser: \S+\n", answer.stdout)
