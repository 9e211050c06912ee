"""One install for each state of the manifests. A script stands in for the package manager."""

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from inbox._clones.dependencies.installs import KEEP_COUNT, KEEP_SECONDS
from inbox._exec.process import Finished, Launch, run
from inbox._exec.sandbox import Role
from support.dependencies import write

NPM = """#!/bin/sh
if [ "$1" = run ]; then cp code.js node_modules/built; exit; fi
grep -q bad package-lock.json && { echo "no such package"; exit 3; }
mkdir node_modules && cp package-lock.json node_modules/lock && ls > node_modules/saw
"""
INSTALL = "npm ci --no-audit --no-fund"
only_unconfined = pytest.mark.parametrize("project", ["none"], indirect=True)


@pytest.fixture
def locked(project, tmp_path):
    write(tmp_path, {"tools/npm": NPM})
    project.on_path(tmp_path / "tools")
    package = {"dependencies": {"dep": "1"}, "scripts": {"postinstall": "build"}}
    project.commit({"package.json": json.dumps(package), "package-lock.json": "one", "code.js": "0"})
    project.open("cat node_modules/lock node_modules/built; echo spoilt > node_modules/lock")
    return project


def states(project):
    return list(project.clones.home.glob("dependencies/*/used"))


def test_a_chain_shares_one_install_but_builds_its_own_code(locked):
    outputs = [locked.check(locked.commit({"code.js": each})).output for each in "1234"]
    assert outputs == ["one1", "one2", "one3", "one4"]
    assert locked.ran.count(INSTALL) == 1
    assert "code.js" not in locked.check(command="cat node_modules/saw").output
    assert locked.check(command="git status --porcelain").output == ""


@only_unconfined
def test_a_changed_lock_file_gets_its_own_install(locked):
    commit = locked.change({"package-lock.json": "two"})
    assert [locked.check(each).output for each in ("HEAD", commit, "HEAD")] == ["one0", "two0", "one0"]
    assert locked.ran.count(INSTALL) == 2


@only_unconfined
def test_a_failed_install_is_reported_and_not_kept(locked):
    failure = locked.check(locked.change({"package-lock.json": "bad"}))
    assert (failure.code, failure.output) == (3, f"$ {INSTALL}\nno such package\n")
    assert states(locked) == []


@only_unconfined
def test_an_install_that_was_cut_short_starts_again(locked, monkeypatch):
    def killed(launch, what):
        execute(launch, what)
        raise KeyboardInterrupt

    execute = locked.execute
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(locked, "execute", killed)
        locked.check()
    assert locked.check().output == "one0"
    assert locked.ran.count(INSTALL) == 2


@only_unconfined
def test_a_second_clone_waits_for_the_first_ones_install(locked, monkeypatch):
    execute, is_waiting = locked.execute, threading.Event()

    def slowly(launch: Launch, what: str) -> Finished:
        if what == INSTALL:
            assert is_waiting.wait(30)
        elif what.startswith("wait"):
            is_waiting.set()
        return execute(launch, what)

    monkeypatch.setattr(locked, "execute", slowly)
    with ThreadPoolExecutor() as pool:
        assert [each.output for each in pool.map(locked.check, ["HEAD"] * 2)] == ["one0"] * 2
    assert locked.ran.count(INSTALL) == 1


@only_unconfined
def test_an_install_that_nobody_uses_is_dropped(locked):
    locked.check()
    [old] = states(locked)
    long_ago = old.stat().st_mtime - KEEP_SECONDS - 1
    (users := old.parent.with_name("mine")).mkdir()
    for each in (old, users):
        os.utime(each, (long_ago, long_ago))
    locked.check(locked.change({"package-lock.json": "two"}))
    assert len(states(locked)) == 1
    assert users.exists() and not old.parent.exists()


@only_unconfined
def test_only_the_latest_installs_stay_and_those_that_a_clone_has(locked):
    with locked.clones.scratch("HEAD") as clone:
        assert locked.dependencies.provide(clone, locked.execute) is None
        [held] = states(locked)
        for text in ("bad", *"abcd"):
            locked.check(locked.change({"package-lock.json": text}))
        assert held.exists() and len(states(locked)) == KEEP_COUNT + 1
    locked.check(locked.change({"package-lock.json": "e"}))
    folder = locked.clones.home / "dependencies"
    assert sorted(each.read_text() for each in folder.glob("*/tree/package-lock.json")) == ["c", "d", "e"]
    assert len(list(folder.iterdir())) == 2 * KEEP_COUNT  # each with its lock


@only_unconfined
def test_one_projects_installs_do_not_push_out_anothers(locked):
    files = {"package.json": '{"dependencies": {"dep": "1"}}', "package-lock.json": "inner"}
    locked.commit({f"{folder}/{name}": text for folder in "abcd" for name, text in files.items()})
    locked.open("ls a b c d")
    for commit in ("HEAD", locked.change({"package-lock.json": "two"}), "HEAD"):
        assert locked.check(commit).ok
    assert locked.ran.count(INSTALL) == 6


@only_unconfined
def test_a_prepare_replaces_the_install(locked):
    locked.open("test ! -e node_modules", prepare="true")
    assert locked.check().ok
    assert locked.ran == []


@only_unconfined
def test_cargo_builds_in_the_clone_from_what_was_fetched(project, tmp_path, monkeypatch):
    write(tmp_path, {"tools/cargo": '#!/bin/sh\nwc -c < src/lib.rs > "$CARGO_HOME/fetched"\n'})
    write(tmp_path, {"cargo/config.toml": '[registries.own]\nindex = "there"\ntoken = "made-up"\n'})
    project.on_path(tmp_path / "tools")
    monkeypatch.setenv("CARGO_HOME", str(tmp_path / "cargo"))
    monkeypatch.setenv("CARGO_TARGET_DIR", str(tmp_path / "shared"))
    project.commit({"Cargo.toml": "", "src/lib.rs": "code"})
    project.open('test "$CARGO_TARGET_DIR" = "$PWD/target" && cd "$CARGO_HOME" && cat fetched config.toml')
    assert project.check().output.split() == ["0", "[registries.own]", "index", "=", '"there"']


def test_a_clones_own_downloads_can_be_added_to(project, tmp_path):
    write(tmp_path, {"tools/cargo": "#!/bin/sh\n"})
    project.on_path(tmp_path / "tools")
    project.commit({"Cargo.toml": ""})
    project.open('cat "$CARGO_HOME/fetched"', prepare='echo crate > "$CARGO_HOME/fetched"')
    assert project.check().output == "crate\n"


@pytest.mark.parametrize("project", ["bubblewrap"], indirect=True)
@pytest.mark.parametrize("link", [".venv", ".venv/Lib/site-packages"])
def test_a_link_that_an_install_leaves_opens_nothing(project, tmp_path, link):
    script = f"mkdir -p .venv/Lib; echo 'version = 3.11' > .venv/pyvenv.cfg; rm -rf {link}"
    write(tmp_path, {"tools/uv": f"#!/bin/sh\n{script}; ln -s {tmp_path}/keys {link}\n"})
    write(tmp_path, {"keys/key.pth": "made-up"})
    project.on_path(tmp_path / "tools")
    project.commit({"pyproject.toml": "", "uv.lock": ""})
    project.open("true")
    with project.clones.scratch("HEAD") as clone:
        assert "no environment" in project.dependencies.provide(clone, project.execute).output
        assert not run(clone.launch(f"cat {tmp_path}/keys/key.pth", Role.AGENT)).ok
