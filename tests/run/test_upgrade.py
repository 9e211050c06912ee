"""A run that the last release left stopped carries on. That release is taken from the project's history."""

import io
import os
import signal
import subprocess
import sys
import tarfile

import pytest

from support import PATIENCE, ROOT, eventually, git
from support.run import AGENT, LAND, Project, held_until, task, told

RELEASE = "c4b5aa71e80bc2833614286aab5b1b2cac4d63df"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """The folder to import it from."""
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", RELEASE, "src"], cwd=ROOT, capture_output=True, check=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return str(folder / "src")


def test_a_file_that_the_release_divided_otherwise_is_not_built_twice(tmp_path, release):
    (file := tmp_path / "b.md").write_text("### Task 1: Model\n\n- [ ] Write a test\n- [ ] Make it pass\n")
    words = ["--db", tmp_path / "old.db", "--agent", "leader"]
    env = {**os.environ, "PYTHONPATH": release, "PYTHONDONTWRITEBYTECODE": ""}
    plan = ["plan", file, "--run", "b", "--pool", "b-workers"]
    subprocess.run([sys.executable, "-m", "inbox", *words, *plan], env=env, check=True)
    run = [sys.executable, "-m", "inbox", *words, "run", file, "--", "true"]
    first, again = (subprocess.run(run, cwd=tmp_path, capture_output=True, text=True) for _ in range(2))
    assert first.returncode == 0 and "Run b: 2 done" in first.stdout, first.stderr
    assert again.returncode == 30 and "an earlier release divided otherwise" in again.stderr


def test_one_task_in_review_and_one_half_written(db, tmp_path, release):
    with Project(tmp_path, db) as project:
        project.write_plan(
            task("landed"),
            task("reviewed", reviewer="pat", depends_on="landed"),
            task("half", "echo half >> half; " + held_until("go"), depends_on="landed", max_attempts=1),
            task("last", "cat reviewed half > last", depends_on=["reviewed", "half"]),
        )
        words = [*LAND, "--concurrency", "2", *AGENT]
        env = {**os.environ, **project.env, "PYTHONPATH": release, "PYTHONDONTWRITEBYTECODE": ""}
        command = [sys.executable, "-m", "inbox", "--db", db, "run", project.plan, *words]
        with subprocess.Popen(command, cwd=project.root, env=env, stderr=subprocess.PIPE) as released:
            try:
                told(released, "waiting for a review of reviewed")
                project.started()
            finally:
                released.send_signal(signal.SIGINT)
            assert released.wait(PATIENCE) == 130
        assert len(git(project.root, "worktree", "list").splitlines()) == 3

        (project.out / "go").touch()
        run = project.start(*words)
        told(run, "waiting for a review of reviewed")
        assert "+made" in project.cli.text("diff", "reviewed").stdout
        project.person.approve("reviewed")
        answer = run.answer()
        assert answer.code == 0, answer.stderr
        assert (project.root / "last").read_text().split() == ["made", "half", "half"]
        assert git(project.root, "log", "--first-parent", "--format=%s").count("Do landed") == 1
        eventually(lambda: len(git(project.root, "worktree", "list").splitlines()) == 1)
