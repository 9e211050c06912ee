"""The gate with the real husky, in the real sandbox. It is here because husky comes from npm."""

import subprocess

import pytest

from real_agents.install import install
from support.gate import new_project


@pytest.fixture(scope="module")
def husky():
    return install("husky@9.1.7", "husky")


def test_huskys_ignored_hooks_judge_the_change(husky, tmp_path, monkeypatch):
    project = new_project(tmp_path, monkeypatch)
    monkeypatch.delenv("INBOX_SANDBOX")
    project.start(
        {
            ".husky/pre-commit": "! git diff --cached | grep '^+.*FORBID[D]EN'\n",
            ".husky/commit-msg": 'printf "\\nTicket: 7\\n" >> "$1"\n',
        }
    )
    subprocess.run([husky], cwd=project.root, check=True)
    project.rehearse("Add the till", sandboxed=True)

    passed = project.examine({"till": "1\n"}, sandboxed=True)
    assert (project.paths(passed.commit), passed.protected) == (["till"], {})
    assert project.message(passed.commit).endswith("\n\nTicket: 7")
    for disarming in ({}, {".husky/pre-commit": None}, {".husky/_/h": "exit 0\n"}):
        refused = project.examine({"key": "FORBIDDEN\n", **disarming}, sandboxed=True)
        assert "husky - pre-commit script failed" in refused.body
