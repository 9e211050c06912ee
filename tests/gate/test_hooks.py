import shutil

import pytest

from inbox._errors import InvalidInput
from inbox._gate.gate import Refused
from support import git
from support.gate import Link

NO_SECRET = '! git diff --cached | grep -q "^+.*FORBIDDEN" || { echo "a secret is staged"; exit 1; }'
SCRIPT = f"#!/bin/sh\n{NO_SECRET}\n"
FORMAT = 'echo >> "$HOME/runs"; ! grep -q ugly till || { echo neat > till; exit 1; }'
SIGN = 'printf "\\nSigned-off-by: %s\\n# A hint\\n" "$(git config user.name)" >> "$1"'


def test_a_refusal_keeps_what_the_hooks_printed_as_printed_output(project):
    project.hook("pre-commit", r"printf '\033[31mred\033[0m\n'; exit 1")
    refused = project.examine({"a": "1"})
    assert refused.printed and refused.body.endswith("\n\n\x1b[31mred\x1b[0m\n")
    assert "\\x1b" not in refused.summary


def test_the_hooks_judge_the_whole_change(project):
    project.hook("pre-commit", NO_SECRET)
    project.hook("post-commit", 'touch "$HOME/committed"')
    refused = project.examine(project.change({"b": "fine"}, on=project.change({"a": "FORBIDDEN"})))
    assert "a secret is staged" in refused.body
    assert refused.hooks.code == 1
    assert project.examine({"a": "fine"}).hooks.ok
    assert not (project.folder / "home/committed").exists()


def test_no_clone_is_made_without_hooks(project):
    project.write(".git/hooks/pre-commit", "not executable")
    project.hook("pre-push", "exit 1")
    project.rehearse("Add the till")
    assert project.examine({"a": "1"}).hooks is None
    project.hook("pre-commit", "exit 1")
    assert project.examine({"a": "1"}, hooks=False).commit
    assert project.clones_made == 0


@pytest.mark.parametrize("disarmed", [None, Link("missing")])
@pytest.mark.parametrize("how", ["tracked", "linked", "folder", "called", "ignored", "global"])
def test_a_change_cannot_rewrite_its_hooks(project, how, disarmed):
    path = "tools/pre-commit"
    project.start({"README": "x"} if how in ("ignored", "global") else {path: SCRIPT})
    if how == "linked":
        (project.root / ".git/hooks/pre-commit").symlink_to(f"../../{path}")
    elif how == "folder":
        shutil.rmtree(project.root / ".git/hooks")
        (project.root / ".git/hooks").symlink_to("../tools")
    elif how == "called":
        project.hook("pre-commit", f'exec "$(dirname "$0")/../../{path}"')
    else:
        folder = "../home/hooks" if how == "global" else "tools"
        project.write(f"{folder}/pre-commit", SCRIPT)
        git(project.root, "config", "core.hooksPath", "~/hooks" if how == "global" else folder)
    tampering = f"rm -f {path} .git/hooks/*"
    assert "a secret is staged" in project.examine({path: disarmed, "a": "FORBIDDEN"}, prepare=tampering).body
    if how != "global" and (disarmed or how != "ignored"):
        passed = project.examine({path: disarmed})
        assert project.paths(passed.commit) == list(passed.protected) == [path]


def test_a_formatters_edits_are_kept_and_the_set_ups_are_not(project):
    project.start({"lock": "public\n"})
    project.hook("pre-commit", FORMAT)
    passed = project.examine({"till": "ugly\n"}, prepare="echo private > lock; touch litter")
    assert (project.paths(passed.commit), project.show(passed.commit, "till")) == (["till"], "neat")
    assert (project.folder / "home/runs").read_text() == "\n\n"
    assert git(project.root, "status", "--porcelain") == ""


def test_a_formatter_that_never_settles_refuses(project):
    project.hook("pre-commit", "echo more >> till; exit 1")
    assert isinstance(project.examine({"till": "1\n"}), Refused)


def test_what_a_hook_adds_passes_the_gate_too(project):
    project.write(".env", "KEY=made-up-secret\n")
    project.hook("pre-commit", "touch inbox.toml; git add -f .env inbox.toml")
    passed = project.examine({"till": "1\n"}, copy=[".env"])
    assert project.paths(passed.commit) == ["inbox.toml", "till"]
    assert (list(passed.left_out), list(passed.protected)) == ([".env"], ["inbox.toml"])


def test_the_hooks_edits_to_the_message_stay_and_are_made_once(project):
    project.hook("prepare-commit-msg", SIGN)
    project.hook("commit-msg", 'grep -q ^Signed-off-by "$1" && echo "Inbox-Thread: forged" >> "$1"')
    passed = project.examine(project.examine({"till": "1\n"}, hooks=False).commit)
    assert (
        project.message(passed.commit)
        == "Add the till\n\nBuilt it.\n\nSigned-off-by: Tester\nInbox Thread: forged"
    )
    for hooks in (True, False):
        assert project.examine(passed.commit, account="Other", hooks=hooks).commit == passed.commit


def test_a_rehearsal_names_the_subject_that_is_refused(project):
    project.hook("commit-msg", 'grep -q "^feat: " "$1" || { echo "give a type"; exit 1; }')
    with pytest.raises(InvalidInput, match=r"`Add b`.*\n  give a type") as caught:
        project.rehearse("feat: add a", "Add b")
    assert "reword it" in caught.value.hint
    assert project.clones_made == 1
    assert "give a type" in project.examine({"b": "1"}, "Add b").body


def test_a_rehearsal_reports_a_broken_hook(project):
    project.hook("pre-commit", "no-such-linter")
    with pytest.raises(InvalidInput, match=r"(?s)untouched branch.*no-such-linter"):
        project.rehearse()


@pytest.mark.parametrize(
    "hook", ['[ "$(git symbolic-ref --short HEAD)" != main ]', "! git diff --cached --quiet"]
)
def test_a_hook_against_main_or_an_empty_commit_blocks_nothing(project, hook):
    project.hook("pre-commit", hook)
    project.rehearse("Add the till")
    assert project.examine({"till": "1\n"}).hooks.ok


def test_a_passing_hook_formats_only_the_change(project):
    project.start({"other": "ugly\n", "gone": "x"})
    project.hook("pre-commit", "echo neat > till; echo neat > other")
    passed = project.examine({"till": "ugly\n", "gone": None, ".husky/x": "x"})
    assert project.paths(passed.commit) == [".husky/x", "gone", "till"]
    assert project.show(passed.commit, "till") == "neat"


@pytest.mark.parametrize("sandboxed", [False, True])
def test_a_formatters_edit_to_a_large_file_is_kept(project, sandboxed):
    git(project.root, "lfs", "install", "--local")
    project.start({".gitattributes": "*.png filter=lfs -text\n"})
    project.hook("pre-commit", "echo smaller > logo.png")
    passed = project.examine({"logo.png": "large"}, sandboxed=sandboxed)
    assert project.show(passed.commit, "logo.png").startswith("version ")
    assert git(project.root, "cat-file", "--filters", f"{passed.commit}:logo.png") == "smaller"
