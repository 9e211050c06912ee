"""A clone has what work needs of the user's repository, and nothing else of it."""

import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from inbox._clones import making
from inbox._clones.clone import CloneFailed
from inbox._clones.dependencies import Dependencies
from inbox._clones.objects import Objects
from inbox._exec.process import run
from inbox._git.repository import Repository
from support import git, new_repository
from support.landing import commit

REFUSE = "#!/bin/sh\necho refused; exit 1\n"


def test_nothing_that_an_agent_does_with_git_reaches_the_user(each_desk):
    desk, root = each_desk, each_desk.root
    for setting in (
        ("user.name", 'Ann "A" \\ #1'),
        ("commit.gpgsign", "true"),
        ("remote.origin.url", "/none"),
    ):
        git(root, "config", *setting)
    git(root, "tag", "-a", "v1", "-m", "One")
    (root / "sign").write_text("mine\n")
    git(root, "stash")
    before = git(root, "rev-parse", "main", "stash"), (root / ".git/config").read_text()
    work = desk.attempt(
        "git describe main; git config user.name; git remote; git stash list; git branch --show-current\n"
        "echo open > sign; git commit -qam Open; git branch -f main HEAD; git config a.b c"
    )
    assert desk.said.split("\n") == ["v1", 'Ann "A" \\ #1', desk.branch]
    assert (git(root, "rev-parse", "main", "stash"), (root / ".git/config").read_text()) == before
    assert desk.changed(work) == ["M", "sign"] and git(root, "rev-parse", desk.branch) == work.commit


@pytest.mark.parametrize("kind", ["shallow", "chained", "linked", "sparse", "partial", "sha256"])
def test_any_kind_of_repository_will_do(each_desk, kind):
    desk, first, root = each_desk, each_desk.root, each_desk.root.with_name("other")
    commit(first, {"deep/file": "deep\n"})
    git(first, "config", "uploadpack.allowfilter", "true")
    ways = {
        "shallow": ("clone", "--depth=1", first.as_uri(), root),
        "chained": ("clone", "--shared", first, root),
        "linked": ("worktree", "add", "--detach", root),
        "sparse": ("clone", "--sparse", first, root),
        "partial": ("clone", "--sparse", "--filter=blob:none", first.as_uri(), root),
        "sha256": ("init", "-b", "main", "--object-format=sha256", root),
    }
    git(first, *ways[kind])
    if kind == "sha256":
        commit(root, {"deep/file": "deep\n"})
    desk.root = root
    work = desk.attempt("cat deep/file; git log > /dev/null; echo new > new; git add new; git commit -qm New")
    assert desk.said == "deep" and desk.changed(work) == ["A", "new"]


@pytest.mark.parametrize("folder", [".git/hooks", "build/_"])
def test_the_hooks_meet_commits_in_every_clone(each_desk, folder):
    desk, hook = each_desk, each_desk.root / folder / "pre-commit"
    hook.parent.mkdir(parents=True, exist_ok=True)
    hook.write_text(REFUSE)
    hook.chmod(0o755)
    if folder != ".git/hooks":
        git(desk.root, "config", "core.hooksPath", folder)
    script = "! git commit --allow-empty -m Try"
    assert desk.changed(desk.attempt(script)) == [] and desk.said == "refused"
    with desk.clones.scratch("main") as clone:
        assert desk.sh(clone, script) == "refused"
    assert desk.sweep() == []


def test_scratch_clones_and_slots_are_held_side_by_side(each_desk):
    desk = each_desk
    base, tip = git(desk.root, "rev-parse", "main"), commit(desk.root, {"sign": "open\n"})
    (desk.root / ".env").write_text("made-up\n")
    desk.options = {"copy": [".env"]}
    clones = desk.clones
    with clones.scratch(tip, "main", base) as one, clones.scratch(base) as two:
        assert clones.sweep(lambda asked: {}) == []
        assert desk.sh(one, "git rev-parse main HEAD; cat .env").split() == [base, tip, "made-up"]
        assert desk.sh(two, "cat sign; git status --short") == "shut"
    assert not one.place.root.exists()
    with clones.slot("a") as first, clones.slot("a") as second, clones.slot("b") as other:
        assert (first, second, other) == (1, 2, 1)
    with pytest.raises(CloneFailed, match="is not in"), clones.scratch("0" * 40):
        pass


def test_large_files_go_both_ways(each_desk):
    desk = each_desk
    git(desk.root, "lfs", "install", "--local")
    commit(desk.root, {".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "old\n"})
    work = desk.attempt("cat old.bin; rm old.bin; git checkout -q old.bin; cat old.bin; echo new > new.bin")
    assert desk.said == "old\nold" and desk.changed(work) == ["A", "new.bin"]
    assert desk.show(work, "new.bin").startswith("version ")
    commit(desk.root, {"old.bin": "later\n"})
    desk.attempt("cat old.bin new.bin")
    assert desk.said == "later\nnew"
    git(desk.root, "checkout", "-q", desk.branch)
    assert (desk.root / "new.bin").read_text() == "new\n"


def test_a_filter_that_cannot_run_lets_no_plain_text_land(desk):
    for name, command in (("crypt.clean", "rev"), ("crypt.smudge", "rev"), ("strip.clean", "tr -d 0-9")):
        git(desk.root, "config", f"filter.{name}", command)
    commit(desk.root, {".gitattributes": "*.key filter=crypt\n*.nb filter=strip\n", "a.key": "one\n"})
    work = desk.attempt("echo two > a.key; echo three > b.key; echo out42 > c.nb")
    assert desk.changed(work) == ["A", "c.nb"] and desk.show(work, "c.nb") == "out"
    assert [each.split()[0] for each in work.problems] == ["a.key", "b.key"]
    assert desk.attempt("true").problems == []
    (kept,) = desk.sweep()
    assert len(list(desk.clone.place.root.parent.glob("set-aside/*/*.key"))) == 2 and kept.holds == "ignored"


@pytest.fixture
def library(desk):
    commit(folder := new_repository(desk.root.with_name("lib")), {"code": "v1\n"})
    git(desk.root, "submodule", "add", "-q", folder, "lib")
    git(desk.root, "commit", "-qm", "Add a library")
    return folder


def test_a_task_never_moves_a_submodule_that_it_did_not_touch(each_desk, library):
    desk = each_desk
    desk.attempt("grep v1 lib/code; echo draft > note")
    commit(library, {"code": "v2\n"})
    git(desk.root / "lib", "pull", "-q")
    git(desk.root, "commit", "-qam", "Bump")
    work = desk.attempt("cat lib/code; git status --short; echo final > note")
    assert desk.said == "v2" and desk.changed(work) == ["A", "note"] and not work.problems
    assert desk.sweep() == []


def test_a_submodule_is_filled_although_the_user_has_not_done_so(each_desk, library):
    git(each_desk.root, "submodule", "deinit", "-q", "lib")
    with each_desk.clones.scratch("main") as clone:
        assert each_desk.sh(clone, "git -C lib show HEAD:code") == "v1" and not clone.warnings


@pytest.mark.parametrize(
    ("script", "problem"),
    [
        ("echo two > lib/code", "edits inside the submodule lib"),
        ("cd lib; echo two > code; git commit -qam Two; cd ..; git commit -qam Bump", "no other clone can"),
        ("git init -q new; cd new; echo two > code", "new is a git repository of its own"),
    ],
)
def test_work_in_another_repository_goes_back_and_is_kept(desk, library, script, problem):
    for each in (script, "grep -q two */code"):
        work = desk.attempt(each)
        assert desk.changed(work) == [] and problem in work.problems[0]
    assert [each.holds for each in desk.sweep()] == ["ignored"]


def test_a_submodule_may_be_moved_to_a_commit_that_its_remote_has(desk, library):
    new = commit(library, {"code": "v2\n"})
    work = desk.attempt(f"git -C lib fetch -q {library}; git -C lib checkout -q {new}")
    assert not work.problems and git(desk.root, "rev-parse", f"{work.commit}:lib") == new
    assert desk.changed(desk.attempt("true")) == ["M", "lib"]


@pytest.fixture
def host(tmp_path):
    """Serves the files of the test's folder, and keeps the paths that were asked for."""

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            server.asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("is_public", [True, False])
def test_a_submodule_that_a_task_adds_is_fetched_only_as_its_agent_could(desk, host, is_public):
    tip = commit(library := new_repository(desk.root.with_name("lib")), {"code": "v1\n"})
    git(library, "update-server-info")
    git(desk.root, "checkout", "-qb", desk.branch)
    git(desk.root, "update-index", "--add", "--cacheinfo", f"160000,{tip},lib")
    (desk.root / "lib").mkdir()
    url = f"{host.url}/lib/.git" if is_public else library
    commit(desk.root, {".gitmodules": f'[submodule "lib"]\npath = lib\nurl = {url}\n'})
    git(desk.root, "checkout", "-q", "main")
    desk.is_confined = True
    clones = desk.clones
    with clones.scratch(desk.branch, "main") as clone:
        assert not host.asked and not (clone.place.root / "lib/code").exists()
        dependencies = Dependencies(Repository(desk.root), clone.sandbox, clones.home, False)
        assert dependencies.provide(clone, lambda launch, _: run(launch, timeout_seconds=60)) is None
        assert (clone.place.root / "lib/code").exists() == is_public


def test_a_commit_s_own_settings_start_and_contact_nothing_outside(desk, host, monkeypatch):
    git(desk.root, "lfs", "install", "--local")
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'1' * 64}\nsize 5\n"
    (desk.root / "bin").mkdir()
    (desk.root / "bin/git-lfs").write_text(f"#!/bin/sh\ntouch {desk.root}/../ran\n")
    (desk.root / "bin/git-lfs").chmod(0o755)
    files = {".gitattributes": "*.bin filter=lfs\n", ".lfsconfig": f"[lfs]\nurl = {host.url}\n"}
    commit(desk.root, {**files, "large.bin": pointer})
    for path in (os.environ["PATH"], f"bin:{os.environ['PATH']}"):
        monkeypatch.setenv("PATH", path)
        with desk.clones.scratch("main") as clone:
            assert (clone.place.root / "large.bin").read_text() == pointer
        assert not host.asked and not desk.root.with_name("ran").exists()


def test_a_sweep_spares_what_the_user_keeps_beside_the_clones(desk, tmp_path):
    (notes := tmp_path / "disk/scratch/notes").mkdir(parents=True)
    desk.options = {"home": str(tmp_path / "disk")}
    desk.sweep()
    assert notes.exists()


def test_a_clone_needs_no_links_where_users_cannot_make_them(desk, monkeypatch):
    monkeypatch.setattr(making, "_HAS_LINKS", False)
    assert desk.changed(desk.attempt("git log; echo open > sign")) == ["M", "sign"]
    assert not [each for each in desk.clones.home.rglob("*") if each.is_symlink()]


def test_a_submodule_that_git_is_told_to_ignore_is_still_a_change(desk, library):
    git(desk.root, "config", "submodule.lib.ignore", "all")
    new = commit(library, {"code": "v2\n"})
    work = desk.attempt(f"git -C lib fetch -q {library}; git -C lib checkout -q {new}")
    assert list(Objects(Repository(desk.root)).changes(work.base, work.commit)) == ["lib"]


def test_what_a_program_prints_of_a_copied_files_secrets_is_withheld(each_desk):
    (each_desk.root / ".env").write_text("COLOUR=blue\nAPI_KEY=made-up-0123\n")
    each_desk.options = {"copy": [".env"]}
    each_desk.attempt("cat .env")
    with each_desk.clones.scratch("main") as clone:
        assert each_desk.said == each_desk.sh(clone, "cat .env") == "COLOUR=blue\nAPI_KEY=[withheld]"


def test_an_edit_in_a_large_clones_first_moment_comes_home_and_stores_no_other_file(each_desk):
    commit(each_desk.root, {f"many/{number}": f"{number:03}" for number in range(300)})
    work = each_desk.attempt("printf new > many/7; git commit -qam Edit; find .git/objects -type f | wc -l")
    assert each_desk.changed(work) == ["M", "many/7"]
    # A checkout that runs into the next second may leave fewer new files than are worth backdating.
    assert int(each_desk.said) < 110
