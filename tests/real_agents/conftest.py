import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from inbox import Inbox

from .more_rigs import RIGS, GeminiCli, OpenCode
from .project import Project
from .rigs import ClaudeCode, Codex, Rig


@pytest.fixture
def project(tmp_path: Path) -> Iterator[Project]:
    # Started by hand, Claude Code needs a short one for its sockets.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as tmp:
        yield Project(tmp_path, Path(tmp))


@pytest.fixture
def leader(project: Project) -> Iterator[Inbox]:
    with Inbox(project.main / ".git/inbox/inbox.db", agent="leader") as leader:
        yield leader


@pytest.fixture(params=["functions", "code-mode"])
def codex(request: pytest.FixtureRequest, project: Project) -> Codex:
    return Codex(project, code_mode=request.param == "code-mode")


@pytest.fixture
def claude(project: Project) -> ClaudeCode:
    return ClaudeCode(project)


@pytest.fixture(params=["codex", "codex-code-mode", "claude"])
def rig(request: pytest.FixtureRequest, project: Project) -> Rig:
    """Each harness in turn."""
    if request.param == "claude":
        return ClaudeCode(project)
    return Codex(project, code_mode=request.param == "codex-code-mode")


@pytest.fixture(params=[GeminiCli, OpenCode], ids=["gemini", "opencode"])
def other_rig(request: pytest.FixtureRequest, project: Project) -> Rig:
    return request.param(project)


@pytest.fixture(params=RIGS.values(), ids=list(RIGS))
def any_rig(request: pytest.FixtureRequest, project: Project) -> Rig:
    return request.param(project)
