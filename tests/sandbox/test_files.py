"""What each role can read and write, under both real back ends."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from inbox._exec.process import run
from inbox._exec.sandbox import Mount, Role


@pytest.mark.parametrize("role", Role)
def test_a_program_has_its_clone_and_nothing_of_the_users(scene, role):
    others = [scene.home / ".ssh/key", scene.db, scene.checkout / ".git/config"]
    others += [scene.state / "two/clone/code.txt", scene.checkout / "code.txt"]
    attempts = "".join(f"cat {each}; echo harmed >> {each}; " for each in others)
    out = scene.out(f"cat code.txt; echo > new; {attempts} rm -rf {scene.home}/.ssh; true", role)
    assert "the task's" in out
    assert not any(word in out for word in ("made-up", "the user's", "another thread's"))
    assert not any("harmed" in each.read_text() for each in others)
    assert (scene.place.root / "new").exists()


def test_the_clone_is_where_the_sandbox_says(scene):
    assert scene.out("pwd -P") == str(scene.checkout if scene.kind == "bubblewrap" else scene.place.root)


def test_home_and_the_temporary_folder_are_new_each_time_and_then_go(scene):
    probe = 'test ! -e ~/a && test ! -e "$TMPDIR/a" && mkdir -p ~/a/b "$TMPDIR/a" && chmod 0 ~/a; echo $? ~'
    for _ in range(2):
        code, home = scene.out(probe).split()
        assert code == "0" and not os.path.exists(home)
    assert not list((scene.place.admin / "launches").iterdir())


def test_a_lasting_home_lasts(scene):
    scene.out("echo kept > ~/session", Role.AGENT, home=scene.state / "sessions")
    assert scene.out("cat ~/session", Role.AGENT, home=scene.state / "sessions") == "kept"


def test_grants_apply(scene):
    scene.write("home/fixtures/a", "granted")
    out = scene.write("out/log").parent
    scene.open(read=(scene.home / "fixtures",), write=(out,))
    assert scene.out(f"cat ~/fixtures/a; echo > {out}/new") == "granted"
    assert (out / "new").exists()
    assert not scene.run(f"echo > {scene.home}/fixtures/a").ok


@pytest.mark.parametrize("kind", ["read", "write"])
def test_no_grant_opens_the_database_other_clones_or_the_users_git(scene, kind):
    files = [scene.db, scene.state / "two/clone/code.txt", scene.checkout / ".git/config"]
    scene.write("home/data/other", "granted")
    scene.open(**{kind: (scene.home, scene.checkout, scene.checkout / ".git", *files)})
    launch = scene.launch(f"cat {scene.checkout}/code.txt {scene.home}/data/* {' '.join(map(str, files))}")
    scene.write("home/data/inbox.db-wal", "made-up-journal")
    out = run(launch).output
    assert "granted" in out
    assert not any(word in out for word in ("made-up", "the user's", "another thread's"))


def test_toolchains_are_whole_without_the_credentials_beside_them(scene):
    scene.write("home/.cargo/credentials.toml", "made-up-token")
    scene.write("home/.rustup/toolchains/v", "rust")
    scene.write("home/.pyenv/versions/v", "python")
    scene.write("home/.pyenv/.env", "made-up-token")
    scene.write("home/.pyenv/pip.conf", "index-url = https://me:made-up@index.invalid")
    scene.write("home/.pyenv/.npmrc", "fund=false")
    scene.write("home/apps/tool/lib/v", "linked")
    scene.write("home/apps/tool/notes", "made-up-notes")
    scene.write("home/.local/share/keyrings/k", "made-up-keyring")
    scene.on_path(scene.script("home/.cargo/bin/cargo", 'cat "$RUSTUP_HOME/toolchains/v"').parent)
    scene.on_path(scene.script("home/.pyenv/shims/py", "cat ~/.pyenv/versions/v").parent)
    scene.on_path(scene.script("home/bin/mine", "printf mine").parent)
    scene.on_path(scene.script("home/.local/bin/other", "").parent)
    scene.on_path(scene.home)
    tool = scene.script("home/apps/tool/bin/tool", 'cat "$(dirname "$(readlink -f "$0")")/../lib/v"')
    (scene.home / ".local/bin/tool").symlink_to(tool)
    assert scene.out("cargo && py && mine && tool") == "rustpythonminelinked"
    assert scene.out("cat ~/.pyenv/.npmrc") == "fund=false"
    secrets = ".cargo/credentials.toml .pyenv/.env .pyenv/pip.conf apps/tool/notes .ssh/key .local/share/*/k"
    assert "made-up" not in scene.run(f"for f in {secrets}; do cat {scene.home}/$f; done").output


def test_a_virtual_environment_on_path_works(scene):
    scene.on_path(os.path.dirname(sys.executable))
    assert scene.out("python -c 'import pytest, ssl, sys; print(sys.prefix)'") == sys.prefix


def test_an_agent_has_inbox_and_its_python(scene):
    assert "inbox" in scene.out("inbox --version", Role.AGENT)
    assert "inbox" in scene.out([sys.executable, "-m", "inbox", "--version"], Role.AGENT)


def test_the_launched_program_and_the_files_it_is_given_are_readable(scene):
    program = scene.script("home/scripts/agent", 'cat "$1" "${2#*=}"; cat "$(dirname "$1")/beside"; true')
    given = [scene.write(f"home/x/{name}", name) for name in ("one", "two")]
    scene.write("home/x/beside", "made-up")
    out = scene.out([str(program), str(given[0]), f"--file={given[1]}"], Role.AGENT)
    assert out.startswith("onetwo") and "made-up" not in out
    assert scene.out(f"sh {scene.write('home/x/check.sh', 'echo checked')}") == "checked"


def test_an_untracked_program_serves_an_agent_but_never_a_check(any_scene):
    scene = any_scene
    program = scene.script("home/shop/tools/agent.sh", "cat code.txt")
    for command in (["./tools/agent.sh"], ["sh", "tools/agent.sh"], [str(program)]):
        assert scene.out(command, Role.AGENT) == "the task's"
    assert not scene.run(["./tools/agent.sh"]).ok
    assert os.listdir(scene.place.root) == ["code.txt"]


def test_a_check_reads_the_hook_managers_cache(scene):
    scene.write("home/.cache/pre-commit/db.db", "index")
    hook = scene.write("home/.cache/pre-commit/repo1/hook", "hook")
    assert scene.out(f"cat ~/.cache/pre-commit/db.db {hook}; echo > ~/.cache/pre-commit/db.db") == "indexhook"
    assert not scene.run(f"echo > {hook}").ok
    assert (scene.home / ".cache/pre-commit/db.db").read_text() == "index"


def test_a_link_that_a_program_made_opens_nothing(scene):
    home = scene.state / "sessions"
    scene.out(f"ln -s {scene.home}/.ssh ~/notes", Role.AGENT, home=home)
    assert "made-up" not in scene.run("cat ~/notes/key", Role.AGENT, home=home, read=(home / "notes",)).output


def test_mounts_leave_nothing_in_the_clone(mounted):
    file = mounted.write("lent/file", "lent")
    mounts = (Mount(file.parent, "a/b/packages"), Mount(file, "settings"))
    assert mounted.out("cat a/b/packages/file settings", mounts=mounts) == "lent" * 2
    assert not mounted.run("echo > a/b/packages/file", mounts=mounts).ok
    assert os.listdir(mounted.place.root) == ["code.txt"]


def test_a_mount_follows_no_link_in_the_clone(mounted):
    lent, out = mounted.write("lent/file", "lent").parent, mounted.write("out/only").parent
    (mounted.place.root / "a").symlink_to(out)
    mounted.open(write=(out,))
    assert mounted.out("ls a/", mounts=(Mount(lent, "a/packages"), Mount(lent, "a"))) == "only"
    assert os.listdir(out) == ["only"]


def test_a_granted_part_of_the_checkout_is_shown_only_to_those_who_want_it(mounted):
    mounted.open(read=(mounted.write("home/shop/data/big", "granted").parent,))
    assert mounted.out("cat data/big") == "granted"
    assert mounted.out("ls", is_own_git=True) == "code.txt"


@pytest.mark.parametrize("wide", ["/", "/tmp"])
def test_a_very_wide_grant_still_works(scene, wide):
    scene.open(read=(Path(wide),))
    assert scene.out(f'echo > "$TMPDIR/a" && echo > ~/a && echo > a && ! cat {scene.db} 2>&-') == ""


def test_a_linked_worktrees_repository_stays_hidden(scene):
    config = scene.write("main/.git/config", "made-up")
    scene.write("main/.git/worktrees/shop/commondir", "../..\n")
    shutil.rmtree(scene.checkout / ".git")
    scene.write("home/shop/.git", f"gitdir: {config.parent}/worktrees/shop\n")
    readme = scene.write("main/README", "granted")
    out = scene.open(read=(readme.parent,)).run(f"cat {readme} {config}").output
    assert "granted" in out and "made-up" not in out
