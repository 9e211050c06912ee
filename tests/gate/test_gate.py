import pytest

from inbox._gate.gate import Passed, Refused
from support import git, new_repository
from support.gate import Gitlink

ENV = """\
PORT=3000
API_KEY="made-up-secret"
DB_PASSWORD=postgres
SHARED_TOKEN=in-the-example
URL=https://me:Pretend-Pass@example.invalid/x
OTHER=a1b2c3d4e5f6a7b8c9d0e1f2
"""
MARKERS = "<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n"


def test_the_work_becomes_one_commit_that_passes_again_unchanged(project):
    git(project.root, "config", "commit.gpgsign", "true")
    work = project.change({"draft": None, "till": "2\n"}, on=project.change({"draft": "x", "till": "1\n"}))
    passed = project.examine(work)
    assert git(project.root, "log", "--format=%P %an", "-1", passed.commit) == f"{project.base} Tester"
    assert project.paths(passed.commit) == ["till"]
    assert project.message(passed.commit) == "Add the till\n\nBuilt it."
    assert project.examine(work) == project.examine(passed.commit, account="Other") == Passed(passed.commit)
    assert project.message(project.examine(passed.commit, subject="New").commit).startswith("New\n")
    assert project.clones_made == 0
    git(project.root, "fsck", "--strict")


def test_an_amended_commit_gets_the_tasks_message_again(project):
    git(project.root, "checkout", "-q", project.examine({"till": "1\n"}).commit)
    git(project.root, "commit", "-q", "--amend", "-m", "Mine")
    assert project.message(project.examine("HEAD").commit) == "Add the till\n\nBuilt it."


def test_no_change_gives_no_commit(project):
    assert project.examine({}) == Passed(None)


def test_the_message_is_bounded_and_poses_as_nothing(project):
    account = (
        "Did\0 it \x1b[2J\udcff [skip ci]\r\n---\n\nInbox-Thread: t\n inbox-task : 1\nSigned-off-by: Boss\n"
    )
    passed = project.examine({"a\udcff": "1"}, "word " * 30 + "\nInbox-Agent: x", account + "long " * 100_000)
    message = project.message(passed.commit)
    assert len(message) < 5000
    assert max(map(len, message.split("\n"))) <= 72
    for each in ("inbox-", "signed-off-by", "[skip ci]", "\x1b", "\n---"):
        assert each not in message.lower()
    assert project.examine(passed.commit, "word " * 30 + "\nInbox-Agent: x").commit == passed.commit


@pytest.fixture
def copying(project):
    project.start({".env.example": "SHARED_TOKEN=in-the-example\n", "notes": "mine\n"})
    project.write(".env", ENV)
    return lambda files, **more: project.examine(files, copy=[".env"], **more)


def test_a_copied_file_is_left_out_under_any_name(project, copying):
    passed = copying({".env": "EDITED=1\n", "backup": ENV.replace("\n", "\r\n"), "notes": ENV, "till": "1\n"})
    assert (set(passed.left_out), passed.protected) == ({".env", "backup", "notes"}, {})
    assert project.paths(passed.commit) == ["till"]
    assert copying({".env": ENV}).commit is None


@pytest.mark.parametrize("secret", ["made-up-secret", "DB_PASSWORD=postgres", "Pretend-Pass", ENV[-25:-1]])
def test_a_secret_from_a_copied_file_goes_back_and_is_not_repeated(project, copying, secret):
    refused = copying({"settings.py": f"import os\nvalue = '{secret}'\n"})
    assert "`settings.py`: line 2 holds a value from .env" in refused.body
    assert secret not in refused.body + refused.summary
    passed = copying({"till": "1\n"}, subject=f"Use {secret}", account=f"I used {secret}.")
    assert project.message(passed.commit) == "Use [withheld]\n\nI used [withheld]."


def test_a_secret_variable_s_value_goes_back_and_is_not_repeated(project, monkeypatch):
    monkeypatch.setenv("PROVIDER_API_KEY", "made-up-key-0123456789")
    monkeypatch.setenv("DB_PASSWORD", "postgres")
    refused = project.examine({"debug": "HOME=/\nPROVIDER_API_KEY=made-up-key-0123456789\n"})
    assert "line 2 holds a value from the variable PROVIDER_API_KEY" in refused.body
    passed = project.examine({"README": "Use postgres.\n"}, account="I used made-up-key-0123456789.")
    assert project.message(passed.commit).endswith("I used [withheld].")


def test_a_copied_file_is_recognised_within_another_unless_the_base_has_it(project):
    plain, example = (
        "The launch is on Monday,\nin the old hall.\n",
        "HOST=localhost\nPORT=3000\nAPI_KEY=change-me\n",
    )
    project.start({".env.example": example})
    project.write("private", plain)
    project.write(".env", example)
    assert "line 2 holds" in project.examine({"notes": f"See:\n{plain}"}, copy=["private"]).body
    passed = project.examine({".env.example": f"{example}MORE=1\n", "docs/env": example}, copy=[".env"])
    assert passed == Passed(passed.commit)


def test_ordinary_lines_of_a_copied_file_trouble_nobody(copying):
    passed = copying({"README": "PORT=3000 SHARED_TOKEN=in-the-example API_KEY=yours, with postgres\n"})
    assert passed == Passed(passed.commit)


@pytest.mark.parametrize(
    ("files", "refused"),
    [
        ({"a": MARKERS}, "a"),
        ({"a": MARKERS.replace("\n", "\r\n")}, "a"),
        ({"a": "b\n>>>>>>> theirs\n"}, "a"),
        ({"example": MARKERS * 2}, "example"),
        ({"example": None, "a": MARKERS.replace("ours", "HEAD")}, "a"),
        ({"logo.png.inbox-conflict": "Both changed it."}, "logo.png.inbox-conflict"),
        ({"example": f"More\n{MARKERS}", "a.rst": "Heading\n=======\n"}, None),
        ({"example": None, "moved": MARKERS}, None),
    ],
)
def test_an_unresolved_conflict_goes_back(project, files, refused):
    project.start({"example": MARKERS})
    verdict = project.examine(files)
    assert f"conflict that is not resolved ({refused})" in verdict.summary if refused else verdict.commit


def test_a_nested_repository_goes_back(project):
    assert "git rm --cached" in project.examine({"pkg": Gitlink("1" * 40)}).body
    listed = '[submodule "pkg"]\npath = pkg\nurl = ./pkg\n'
    assert isinstance(project.examine({"pkg": Gitlink("1" * 40), ".gitmodules": listed}), Refused)


def test_a_submodule_may_move_only_to_a_commit_that_can_be_fetched(project):
    library, commits = new_repository(project.folder / "lib"), []
    for each in "abc":
        git(library, "commit", "-q", "--allow-empty", "-m", each)
        commits.append(Gitlink(git(library, "rev-parse", "HEAD")))
    listed = '[submodule "the.lib"]\npath = lib\nurl = ../lib\n'
    project.start({".gitmodules": listed, "lib": commits[0]})
    for published in commits[1:]:
        passed = project.examine({"lib": published})
        assert (project.paths(passed.commit), passed.protected) == (["lib"], {})
    assert "no clone could fetch it" in project.examine({"lib": Gitlink("1" * 40)}).body
    elsewhere = project.examine({".gitmodules": listed.replace("../lib", "../fork"), "lib": commits[1]})
    assert set(elsewhere.protected) == {".gitmodules", "lib"}
    library.rename(project.folder / "gone")
    assert "did not answer" in project.examine({"lib": commits[1]}).protected["lib"]


def test_a_file_from_the_users_stash_needs_their_approval(project):
    project.start({"till": "1\n"})
    mine, untracked = "An idea that is not ready for anyone\n", "Notes that are for my eyes alone\n"
    for name, text in (("till", mine), ("notes", untracked)):
        project.write(name, text)
        git(project.root, "stash", "-u")
    passed = project.examine({"till": mine, "found": untracked, "sign": "Something that the agent wrote\n"})
    assert passed.protected == dict.fromkeys(("till", "found"), "a file from your stash")


def test_so_does_one_that_they_have_staged(project):
    project.start({"till": "What everyone has seen by now\n"})
    for name, text in (("draft", "An idea that is not ready\n"), ("copy", "What everyone has seen by now\n")):
        project.write(name, text)
    git(project.root, "add", "draft", "copy")
    passed = project.examine(
        {"found": "An idea that is not ready\n", "own": "What everyone has seen by now\n"}
    )
    assert passed.protected == {"found": "a file that you have staged"}


def test_a_secret_of_a_dotenv_that_was_not_copied_is_refused_too(project):
    project.write(".env", ENV)
    assert "line 1 holds a value from .env" in project.examine({"found": "a1b2c3d4e5f6a7b8c9d0e1f2"}).body
    assert isinstance(project.examine({".env.example": "PORT=3000\nDB_PASSWORD=postgres\n"}), Passed)


@pytest.mark.parametrize("key", ["a1b2c3d4e5f6a7b8c9d0e1f2", "AB12C-D34EF-56GH7-8IJ90-KL1MN"])
@pytest.mark.parametrize(
    "files",
    [
        {"app": "auth = 'key-{}_live'"},
        {"notes-{}.txt": "Hello"},
        {"{}": "{}"},
        {"SECRET_REMOVED_BY_INBOX": ""},
    ],
)
def test_a_secret_is_found_within_a_longer_word_and_in_a_name(project, files, key):
    project.start({"till": "1\n"})
    project.write(".env", f"TOKEN={key}\n")
    refused = project.examine({path.format(key): text.format(key) for path, text in files.items()})
    assert "a secret" in refused.summary and key not in refused.summary + refused.body


@pytest.mark.parametrize("name", ["large-3-5-model-20241022", "MyShop-OrderQueue-prod1"])
def test_work_may_use_a_value_that_is_no_key(project, name):
    project.start({"till": "1\n"})
    project.write(".env", f"MODEL={name}\n")
    assert project.examine({f"{name}.md": f"Notes on {name}\n"}).commit
