"""The real pre-commit, in the real sandbox."""

import os
import subprocess
import sys

import pytest

from inbox._errors import InvalidInput
from inbox._exec.sandbox import Reach, open_sandbox
from support import git, new_repository

HOOKS = """\
- {id: format, name: format, language: script, entry: format.sh, files: till}
- {id: branch, name: branch, language: script, entry: branch.sh, always_run: true}
"""
CONFIG = """\
default_stages: [pre-commit]
repos:
- {{repo: "{}", rev: "{}", hooks: [{{id: format}}, {{id: branch}}]}}
- repo: local
  hooks:
  - id: secret
    name: no secret
    language: system
    entry: sh -c '! grep -Hn "FORBID[D]EN" "$@"' -
  - {{id: typed, name: typed, language: system, entry: "grep -q ^feat:", stages: [commit-msg]}}
"""


@pytest.mark.parametrize("kind", ["bubblewrap", "Landlock"])
def test_pre_commit_runs_from_the_users_cache(project, monkeypatch, kind):
    monkeypatch.delenv("INBOX_SANDBOX")
    if kind == "Landlock":
        project.write("../broken/bwrap", "#!/bin/sh\nexit 1\n")
        monkeypatch.setenv("PATH", f"{project.folder}/broken:{os.environ['PATH']}")
    assert open_sandbox(project.root, Reach(), (), True).name == kind
    shared = new_repository(project.folder / "shared-hooks")
    scripts = {
        ".pre-commit-hooks.yaml": HOOKS,
        "format.sh": '#!/bin/sh\necho neat > "$1"\n',
        "branch.sh": '#!/bin/sh\n[ "$(git symbolic-ref --short HEAD)" != main ]\n',
    }
    for name, text in scripts.items():
        (shared / name).write_text(text)
        (shared / name).chmod(0o755)
    git(shared, "add", ".")
    git(shared, "commit", "-qm", "Add hooks")
    project.start({".pre-commit-config.yaml": CONFIG.format(shared, git(shared, "rev-parse", "HEAD"))})

    def pre_commit(*words):
        subprocess.run([sys.executable, "-m", "pre_commit", *words], cwd=project.root, check=True)

    pre_commit("install", "-t", "pre-commit", "-t", "commit-msg")
    with pytest.raises(InvalidInput, match="untouched branch") as caught:
        project.rehearse("feat: add the till", sandboxed=True)
    assert "pre-commit install-hooks" in caught.value.hint

    pre_commit("install-hooks")
    passed = project.examine({"till": "ugly\n"}, "feat: add the till", sandboxed=True)
    assert project.show(passed.commit, "till") == "neat"
    if kind == "Landlock":
        return  # what the hooks refuse does not depend on the sandbox
    with pytest.raises(InvalidInput, match=r"(?s)`Add more`.*typed\.+Failed"):
        project.rehearse("feat: add the till", "Add more", sandboxed=True)
    disarmed = {".pre-commit-config.yaml": "repos: []\n", "key": "FORBIDDEN\n"}
    assert "key:1:FORBIDDEN" in project.examine(disarmed, "feat: add a key", sandboxed=True).body
