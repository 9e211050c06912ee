"""Every limit of the contract, met and passed, by a process with little memory."""

import json
import resource
import subprocess
import sys

import pytest

from evidence import SOAK
from evidence.audit import check_integrity

KIB, MIB = 1 << 10, 1 << 20
CAP = 256 * MIB
SEND = ("send", "--from", "leader", "--to", "worker-a", "--subject", "At the limit")
PLAN = ("plan", "--agent", "leader")


@pytest.fixture
def cli(quick_cli):
    return quick_cli


@pytest.fixture
def sqlite_cli(quick_sqlite_cli):
    return quick_sqlite_cli


def cap_memory():
    # macOS does not enforce a cap, so there only the answers are checked.
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))


@pytest.fixture
def file(tmp_path):
    """Makes a file that starts with some text and, given a size, is padded to it without using the disk."""

    def make(text="", size=None):
        path = tmp_path / f"input-{len(list(tmp_path.iterdir()))}"
        with path.open("w") as opened:
            opened.write(text)
            opened.truncate(size)
        return path

    return make


def nested(levels):
    return "[" * levels + "]" * levels


def plan_of(tasks):
    entries = [{"key": f"task-{number}", "summary": "A task", "pool": "crew"} for number in range(tasks)]
    return json.dumps({"run": "big", "tasks": entries})


def artifacts(file, count, size=None):
    return [word for number in range(count) for word in ("--artifact", file(str(number), size))]


def alias_bomb():
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}' if n else 'lol'] * 10)}]" for n in range(12)]
    return (
        "run: big\ntasks:\n- key: a\n  pool: crew\n  summary: A task\n  payload: {" + ", ".join(levels) + "}"
    )


# What makes the command, and the largest value allowed.
LIMITS = {
    "name": (lambda file, n: ("send", "--from", "leader", "--subject", "A task", "--to", "名" * n), 64),
    "summary": (lambda file, n: (*SEND, "--summary", "s" * n), 4 * KIB),
    "body": (lambda file, n: (*SEND, "--body-file", file("b" * n)), 4 * MIB),
    "payload": (lambda file, n: (*SEND, "--payload-file", file(json.dumps("p" * (n - 2)))), MIB),
    "payload depth": (lambda file, n: (*SEND, "--payload-json", nested(n)), 64),
    "artifact": (lambda file, n: (*SEND, *artifacts(file, 1, n)), 32 * MIB),
    "artifacts": (lambda file, n: (*SEND, *artifacts(file, n, 32 * MIB if SOAK else None)), 32),
    "plan": (lambda file, n: (*PLAN, file(plan_of(n))), 10_000),
}

FAR_BEYOND = {
    "huge body": lambda file: (*SEND, "--body-file", file("b", 8 * CAP)),
    "huge payload": lambda file: (*SEND, "--payload-file", file("[", 8 * CAP)),
    "huge artifact": lambda file: (*SEND, "--artifact", file("a", 8 * CAP)),
    "huge plan": lambda file: (*PLAN, file("run: big", 8 * CAP)),
    "endless body": lambda file: (*SEND, "--body-file", "/dev/zero"),
    "endless artifact": lambda file: (*SEND, "--artifact", "/dev/zero"),
    "deep payload": lambda file: (*SEND, "--payload-file", file(nested(200_000))),
    "deep plan": lambda file: (*PLAN, file("tasks: " + nested(200_000))),
    "plan of many tasks": lambda file: (*PLAN, file(plan_of(200_000 if SOAK else 30_000))),
    "plan of aliases": lambda file: (*PLAN, file(alias_bomb())),
    "NUL": lambda file: (*SEND, "--body-file", file("before\0after")),
    "lone surrogate": lambda file: (*SEND, "--payload-json", '"\\ud800"'),
    "non-finite number": lambda file: (*SEND, "--payload-json", "[1e999]"),
}


def check_refused(cli, *words, **options):
    cli("init")
    cli(*words, preexec_fn=cap_memory, **options).error(30, "invalid_input")
    assert cli("list").data["threads"] == []


# The quick form gives PostgreSQL only the limits that weigh on the connection.
CASES = [
    *(("sqlite", limit) for limit in LIMITS),
    *(("postgres", limit) for limit in (LIMITS if SOAK else ("body", "artifact"))),
]


@pytest.mark.parametrize(("db", "limit"), CASES, indirect=["db"])
def test_the_limit_is_accepted_and_one_more_is_refused(cli, file, limit):
    command, most = LIMITS[limit]
    check_refused(cli, *command(file, most + 1))
    data = cli(*command(file, most), preexec_fn=cap_memory).data
    if "message" in data:
        shown = cli("show", "--thread", data["thread"]["thread_id"], preexec_fn=cap_memory)
        assert shown.data["messages"] == [data["message"]]
    else:
        assert cli("status").data["counts"]["pending"] == most
    check_integrity(cli.db)


@pytest.mark.parametrize("case", FAR_BEYOND)
def test_input_far_beyond_a_limit_is_refused_without_being_held_in_memory(sqlite_cli, file, case):
    check_refused(sqlite_cli, *FAR_BEYOND[case](file))


@pytest.mark.parametrize(
    "words", [(*SEND, "--body"), (*SEND, "--payload-file"), PLAN], ids=["body", "payload", "plan"]
)
def test_endless_stdin_is_refused(sqlite_cli, words):
    sqlite_cli("init")
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as endless:
        process = sqlite_cli.start(*words, "-", stdin=endless.stdout, preexec_fn=cap_memory)
        process.answer().error(30, "invalid_input")
    assert sqlite_cli("list").data["threads"] == []
