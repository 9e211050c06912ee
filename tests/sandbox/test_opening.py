"""Choosing a back end, failing closed, and explaining a check that fails only in the sandbox."""

import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import pytest

import inbox
from inbox._errors import InvalidInput
from inbox._exec.sandbox import Reach, landlock, open_sandbox, suggest_grant


def test_only_bubblewrap_has_no_gaps(any_scene):
    assert bool(any_scene.open().sandbox.gaps) == (any_scene.kind != "bubblewrap")


def test_an_older_landlock_admits_more():
    said = {n: ("signal" in landlock.gaps_of(n), "sockets" in landlock.gaps_of(n)) for n in (4, 6, 9)}
    assert said == {4: (True, True), 6: (False, True), 9: (False, False)}


def test_with_no_back_end_it_refuses_and_gives_both_ways_on(mounted, monkeypatch):
    monkeypatch.setenv("PATH", str(mounted.home))
    monkeypatch.setattr(landlock, "landlock_version", lambda: 0)
    with pytest.raises(InvalidInput, match="bubblewrap: not installed; Landlock") as refused:
        open_sandbox(mounted.checkout, Reach(), (), True)
    assert "install bubblewrap`" in refused.value.hint and "--no-sandbox" in refused.value.hint


def test_the_suggested_grant_mends_the_check(scene, monkeypatch):
    monkeypatch.setenv("SHOP_MODE", "test")
    data = scene.write("shared files/data", "1")
    scene.write("home/prices", "2")
    check = f"cat ~/prices '{data}' /no/such {scene.db} {scene.checkout}/gone; : ${{SHOP_MODE?}}"
    grant = tomllib.loads(suggest_grant(scene.open().sandbox, scene.run(check).output))
    assert grant == {"sandbox": {"read": ["~/prices", str(data)], "env": ["SHOP_MODE"]}}
    scene.open(read=(scene.home / "prices", data), keep=("SHOP_MODE",))
    assert scene.out(f"cat ~/prices '{data}'; echo $SHOP_MODE") == "21test"


def test_a_refused_connection_suggests_the_network_and_a_plain_failure_nothing(mounted):
    sandbox = mounted.open().sandbox
    assert suggest_grant(sandbox, "[Errno 111] Connection refused") == "[sandbox]\nnetwork = true"
    assert suggest_grant(sandbox, "/bin/sh: /usr/bin/env: PATH assert 1 == 2") is None


AS_A_USER = """
import os, sys
from pathlib import Path
sys.path.insert(0, sys.argv[1])
from inbox._exec.process import run
from inbox._exec.sandbox import Place, Reach, Role, open_sandbox
home = Path.home()
place = Place(home / "clone", home / "admin")
place.root.mkdir()
(home / "key").write_text("made-up")
sandbox = open_sandbox(home / "shop", Reach(), (), True)
command = f"inbox --version > made; cat {home}/key {home}/shop/pyproject.toml"
print(os.getuid() != 0, sandbox.name, run(sandbox.launch(command, Role.AGENT, place)).output)
print((place.root / "made").read_text())
inner = "/usr/bin/bwrap --unshare-all --ro-bind / / --proc /proc true"
assert run(sandbox.launch(inner, Role.AGENT, place)).ok == sandbox.can_nest
"""


def test_an_ordinary_user_runs_an_inbox_that_lies_in_the_checkout(scene):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        home, user = Path(folder), []
        shutil.copytree(Path(inbox.__file__).parent, home / "shop/src/inbox")
        (home / "shop/pyproject.toml").write_text("made-up")
        subprocess.run(["/usr/bin/python3", "-m", "venv", "--without-pip", home / "shop/.venv"], check=True)
        if os.getuid() == 0:
            subprocess.run(["chown", "-R", "-h", "54321:54321", home], check=True)
            user = ["setpriv", "--reuid=54321", "--regid=54321", "--clear-groups"]
        if scene.kind == "Landlock":
            (home / "bwrap").symlink_to("/bin/false")
        command = [*user, home / "shop/.venv/bin/python", "-c", AS_A_USER, home / "shop/src"]
        env = {"HOME": folder, "PATH": f"{home}:/usr/bin:/bin"}
        out = subprocess.check_output(command, env=env, cwd=home, text=True, stderr=sys.__stderr__)
    assert out.startswith(f"True {scene.kind}") and "made-up" not in out
    assert inbox.__version__ in out
