import os

import pytest

from support.gitea import Gitea, OnGitea, find_gitea
from support.github import OnGitHub


@pytest.fixture(autouse=True)
def _no_real_logins(monkeypatch, tmp_path):
    for name in [each for each in os.environ if each.startswith(("GH_", "GITHUB_", "GITEA_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GH_CONFIG_DIR", str(tmp_path / "gh"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)


@pytest.fixture(scope="session")
def gitea_server():
    if not find_gitea():
        pytest.skip("Gitea is not installed: put it on PATH, or name the program in INBOX_TEST_GITEA")
    with Gitea() as server:
        yield server


@pytest.fixture
def gitea(gitea_server):
    return OnGitea(gitea_server)


@pytest.fixture
def github(tmp_path):
    with OnGitHub(tmp_path) as hub:
        yield hub


@pytest.fixture(params=["gitea", "github"])
def forge(request):
    return request.getfixturevalue(request.param)
