"""Files are read only from within the project."""

import os

from support import new_repository


def test_only_the_projects_files_are_read(connect, sqlite_team, tmp_path):
    project, outside = new_repository(tmp_path / "project"), tmp_path / "project-notes.txt"
    outside.write_text('"private"')
    (project / "src").mkdir()
    (project / "report.md").write_text("The report")
    (project / "src/link").symlink_to(outside)
    os.mkfifo(project / "src/pipe")
    server = connect(sqlite_team.db, "--agent", "leader", "--project", project / "src")
    new = {"to": "worker-a", "summary": "A task"}

    for argument in ("body_file", "payload_file", "artifact"):
        for path in (str(outside), "../../project-notes.txt", "link"):
            error = server.error("invalid_input", "send", **new, **{argument: path})
            assert error["message"].startswith(argument) and "outside the project" in error["message"]
        # A dash must not read the protocol's own stdin, nor a pipe hang the call.
        for path in ("-", "pipe", "."):
            server.error("invalid_input", "send", **new, **{argument: path})
    assert server("list")["threads"] == []

    sent = server("send", **new, body_file="../report.md", artifact=[str(project / "report.md")])
    assert sqlite_team.a.claim().messages[0].body == "The report"
    assert sqlite_team.a.artifact(sent["message"]["artifacts"][0]["artifact_id"]).content == b"The report"


def test_the_home_folder_is_no_project(connect, sqlite_team, tmp_path):
    (tmp_path / "diary.txt").write_text("private")
    server = connect(sqlite_team.db, "--agent", "leader", env={"HOME": str(tmp_path)})
    error = server.error("invalid_input", "send", to="worker-a", body_file="diary.txt")
    assert "--project" in error["hint"]
    sent = server("send", to="worker-a", summary="See", artifact="https://example.invalid/a")
    assert sent["message"]["artifacts"][0]["path"] == "https://example.invalid/a"


def test_a_repository_of_dotfiles_does_not_widen_a_folder_below_it(connect, sqlite_team, tmp_path):
    new_repository(tmp_path)
    (tmp_path / "diary.txt").write_text("private")
    (tmp_path / "work").mkdir()
    server = connect(
        sqlite_team.db, "--agent", "leader", folder=tmp_path / "work", env={"HOME": str(tmp_path)}
    )
    assert "outside" in server.error("invalid_input", "send", to="a", body_file="../diary.txt")["message"]
