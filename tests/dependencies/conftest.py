import os

import pytest

from support.dependencies import Project, write


@pytest.fixture(params=["none", "landlock", "bubblewrap"])
def project(request, tmp_path, monkeypatch):
    monkeypatch.delenv("INBOX_SANDBOX")
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    monkeypatch.setenv("PATH", os.defpath)
    project = Project(tmp_path / "my project", monkeypatch, request.param != "none")
    if request.param == "landlock":
        write(tmp_path, {"broken/bwrap": "#!/bin/sh\nexit 1\n"})
        project.on_path(tmp_path / "broken")
    return project
