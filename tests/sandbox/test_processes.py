"""Exit codes, signals, orphans and the network."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from inbox._exec.process import capture, run, start
from inbox._exec.sandbox import Role
from inbox._exec.watchdog import ProcessTree


@pytest.mark.parametrize(
    ("command", "cause"),
    [("exit 3", "Exit 3"), ("exit 137", "Exit 137"), ("kill -9 $$", "Killed by SIGKILL")],
)
def test_the_cause_of_an_end_is_true(any_scene, command, cause):
    assert any_scene.run(command).cause == cause


def test_a_missing_program_is_named(scene):
    finished = scene.run(["no-such-program"])
    assert finished.code == 127 and "could not start no-such-program" in finished.output


def test_no_signal_is_blocked_or_newly_ignored(scene):
    command = ["grep", "-E", "SigBlk|SigIgn", "/proc/self/status"]
    assert scene.out(command) == subprocess.check_output(command, text=True).strip()


def test_sigterm_lets_the_program_end_gracefully(any_scene):
    ready, processes = threading.Event(), []
    command = "trap 'sleep 0.2; echo saved; exit 5' TERM; echo ready; while :; do sleep 0.05; done"
    launch = any_scene.launch(command, Role.AGENT)
    finished = run(launch, stop=ready.is_set, on_start=processes.append, on_output=lambda *_: ready.set())
    assert finished.stopped and "saved" in finished.output
    assert processes[0].code == 5


def test_capture_passes_exact_bytes(any_scene):
    done = capture(any_scene.launch("cat; echo said >&2; exit 2"), b"\0\xff")
    assert (done.stdout, done.stderr, done.returncode) == (b"\0\xff", b"said\n", 2)


def test_a_daemon_ends_with_its_program(scene):
    scene.out("setsid flock held sh -c 'echo > up; sleep 60' >&- 2>&- & until [ -e up ]; do sleep 0.01; done")
    assert subprocess.run(["flock", "-n", scene.place.root / "held", "true"]).returncode == 0


@pytest.mark.parametrize("how", ["", "exec env -i", "exec setsid -f"])
def test_a_successor_ends_what_a_killed_runner_left(any_scene, how):
    launch = any_scene.launch(f"{how} flock held sh -c 'echo up; sleep 60'", Role.AGENT)
    with start(launch) as orphan:
        assert orphan.stdout.readline() == b"up\n"
        any_scene.open().sandbox.end_orphans(any_scene.place)
        assert subprocess.run(["flock", "-n", any_scene.place.root / "held", "true"]).returncode == 0
        assert not ProcessTree(orphan.pid).members()
    assert not list((any_scene.place.admin / "launches").iterdir())


def test_a_process_that_only_has_an_orphans_id_is_spared(mounted):
    with subprocess.Popen(["sleep", "60"], start_new_session=True) as innocent:
        record = json.dumps(["process", str(innocent.pid), "another birth"])
        mounted.write("home/state/one/admin/launches/old.jsonl", f"{record}\n")
        mounted.open().sandbox.end_orphans(mounted.place)
        innocent.terminate()
        assert innocent.wait() == -signal.SIGTERM


def _connects(scene, family, address, role=Role.CHECK):
    code = f"import socket; socket.socket({int(family)}).connect({address!r})"
    return scene.run([os.path.realpath(sys.executable), "-c", code], role).ok


def test_only_a_check_is_kept_from_the_hosts_loopback(mounted):
    with socket.create_server(("127.0.0.1", 0)) as server:
        reached = {role: _connects(mounted, socket.AF_INET, server.getsockname(), role) for role in Role}
        assert reached == {Role.AGENT: True, Role.PREPARE: True, Role.CHECK: False}
        assert _connects(mounted.open(network=True), socket.AF_INET, server.getsockname())


def test_a_check_has_a_loopback_terminals_and_shared_memory(scene):
    code = (
        "import socket, pty, multiprocessing; pty.openpty(); multiprocessing.Manager().shutdown();"
        "multiprocessing.Lock(); s = socket.create_server(('127.0.0.1', 0));"
        "socket.create_connection(s.getsockname())"
    )
    assert scene.run([os.path.realpath(sys.executable), "-c", code]).ok


def test_the_users_sockets_and_processes_are_out_of_reach_or_a_stated_gap(scene, monkeypatch):
    monkeypatch.chdir(scene.home)
    gaps = scene.open().sandbox.gaps
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("s")
        server.listen()
        assert _connects(scene, socket.AF_UNIX, str(Path.cwd() / "s"), Role.AGENT) == ("sockets" in gaps)
    with subprocess.Popen(["sleep", "60"], env={"SECRET": "made-up"}) as other:
        assert scene.run(f"kill -0 {other.pid}", Role.AGENT).ok == ("signal" in gaps)
        assert "made-up" not in scene.run(f"cat /proc/{other.pid}/environ", Role.AGENT).output
        other.kill()
