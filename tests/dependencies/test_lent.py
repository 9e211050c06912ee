"""A lent environment never leads a check to the user's checkout, and is never changed."""

import json

import pytest

from inbox._errors import InvalidInput
from inbox._exec.process import run
from inbox._exec.sandbox import Role
from support.dependencies import BROKEN, TILL, snapshot, venv, wheel, write

FINDER = "import sys\nMAPPING = {{'till': {!r}}}\nsys.path.append(MAPPING['till'])\n"
only_unconfined = pytest.mark.parametrize("project", ["none"], indirect=True)


def editable(project, folder):
    environment = venv(folder, {"till.pth": f"{project.root}/src\n", "helper.py": ""})
    script = f"#!/bin/sh\n'''exec' \"{folder}/bin/python\" \"$0\" \"$@\"\n' '''\nimport helper\n"
    write(environment, {"bin/tester": script + TILL["check.py"]})
    return environment


@pytest.mark.parametrize(
    ("where", "command"),
    [
        ("my project/.venv", "python check.py"),
        ("my project/.venv", ".venv/bin/tester"),
        ("my project/.venv", ". .venv/bin/activate && tester"),
        ("elsewhere", "tester"),
    ],
)
def test_an_editable_install_leads_to_the_clone(project, tmp_path, where, command):
    project.commit(TILL)
    project.on_path(editable(project, tmp_path / where) / "bin")
    project.open(command)
    project.assert_judges()


def test_the_projects_environment_need_not_be_active_if_it_has_the_checks_tool(project, monkeypatch):
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    project.commit(TILL)
    editable(project, project.root / ".venv")
    project.open("tester")
    project.assert_judges()


def test_it_does_with_a_prepare_too(project):
    project.commit(TILL)
    project.on_path(editable(project, project.root / ".venv") / "bin")
    project.open("tester", prepare="test ! -e .venv")
    project.assert_judges()


def test_a_finder_that_names_the_checkout_by_a_link_leads_to_the_clone(project, tmp_path):
    project.commit(TILL)
    (tmp_path / "alias").symlink_to(project.root)
    finder = FINDER.format(f"{tmp_path}/alias/src")
    venv(project.root / ".venv", {"a.pth": "import __editable___till\n", "__editable___till.py": finder})
    project.open(".venv/bin/python check.py")
    project.assert_judges()


def test_so_do_an_environment_further_along_path_and_a_linked_tool(project, tmp_path):
    project.commit(TILL)
    project.on_path(editable(project, tmp_path / "second") / "bin")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/linked").symlink_to(editable(project, tmp_path / "tool") / "bin/tester")
    project.on_path(tmp_path / "bin")
    project.on_path(venv(tmp_path / "first") / "bin")
    project.open("tester; first=$?; linked; test $first = $? || echo differ; exit $first")
    project.assert_judges()
    assert "differ" not in project.check().output


def test_so_do_pythonpath_and_path(project, monkeypatch):
    project.commit(TILL | {"scripts/tester": "#!/bin/sh\npython3 check.py\n"})
    project.on_path(project.root / "scripts")
    monkeypatch.setenv("PYTHONPATH", str(project.root / "src"))
    project.open("tester")
    assert project.check(project.change({"scripts/tester": "#!/bin/sh\nexit 7\n"})).code == 7
    project.assert_judges()


@pytest.mark.parametrize("named", ["checkout", "environment"])
def test_an_absolute_path_is_refused_unless_the_clone_covers_the_checkout(project, tmp_path, named):
    project.commit(TILL)
    environment = editable(project, project.root / ".venv" if named == "checkout" else tmp_path / "other")
    try:
        project.open(f"'{environment}/bin/python' check.py")
    except InvalidInput as refusal:
        assert not project.sandbox.can_mount
        assert "in place of a task's" in refusal.message
    else:
        assert project.sandbox.can_mount
        project.assert_judges()


@only_unconfined
@pytest.mark.parametrize("is_from_checkout", [True, False])
def test_a_copy_of_the_project_is_refused(project, is_from_checkout):
    project.commit(TILL)
    origin = json.dumps({"url": project.root.as_uri(), "dir_info": {}}) if is_from_checkout else ""
    venv(project.root / ".venv", {"till.py": BROKEN, "till-1.dist-info/direct_url.json": origin})
    with pytest.raises(InvalidInput, match="own copy of till") as refusal:
        project.open(".venv/bin/python check.py")
    assert "pip install -e ." in refusal.value.hint


def test_what_is_installed_stays_in_the_clone_and_is_not_work(project):
    project.commit({**TILL, ".gitignore": ""})
    project.on_path(editable(project, project.root / ".venv") / "bin")
    before = snapshot(project.root / ".venv")
    project.open("python -c 'import helper, till'")
    install = 'echo "raise SystemExit(9)" > "$(echo .venv/lib/*/site-packages)/helper.py"'
    assert project.check(command=f"{install}; git status --porcelain").output == ""
    assert project.check().ok
    assert snapshot(project.root / ".venv") == before


def test_a_new_requirement_is_installed_once(project):
    options = "--no-index\n--find-links wheels\n"
    project.commit({**TILL, "requirements.txt": options, **wheel("extra", "")})
    editable(project, project.root / ".venv")
    project.open(".venv/bin/python -c 'import extra, helper, till'")
    assert "No module named 'extra'" in project.check().output
    commit = project.change({"requirements.txt": options + "extra==1  # why\n"})
    assert (finished := project.check(commit)).ok, finished.output
    assert project.check(commit).ok
    assert len(project.ran) == 1


@only_unconfined
@pytest.mark.parametrize(
    "change", [{"requirements.txt": ""}, {"setup.py": "setup(install_requires=['other'])"}], ids=str
)
def test_a_change_that_cannot_be_followed_fails_the_set_up(project, change):
    project.commit({**TILL, "requirements.txt": "helper\n"})
    venv(project.root / ".venv", {"helper-1.dist-info/METADATA": ""})
    project.open("true")
    assert project.check().ok
    assert "Commit a lock file" in project.check(project.change(change)).output


def test_node_modules_are_copied_with_their_links_moved(project):
    project.commit({"package.json": '{"dependencies": {"dep": "1"}}', "lib/value": "old", **TILL})
    write(project.root, {"node_modules/dep/value": "dep", "node_modules/.cache/stale": ""})
    (project.root / "node_modules/near").symlink_to("../lib")
    (project.root / "node_modules/far").symlink_to(project.root / "lib")
    project.open("cd node_modules && mkdir .cache && cat dep/value near/value far/value && rm dep/value")
    commit = project.change({"lib/value": "new"})
    assert [project.check(commit).output for _ in range(2)] == ["depnewnew"] * 2


@only_unconfined
def test_a_link_in_the_commit_is_not_followed(project, tmp_path):
    project.commit({f"app/{name}": text for name, text in TILL.items()})
    venv(project.root / "app/.venv")
    write(tmp_path, {"precious/.venv/file": "kept"})
    project.open("true")
    (project.root / "app").rename(tmp_path / "app")
    (project.root / "app").symlink_to(tmp_path / "precious")
    assert "app is a link" in project.check(project.commit({})).output
    assert (tmp_path / "precious/.venv/file").read_text() == "kept"


@only_unconfined
def test_a_tasks_own_check_cannot_name_the_checkout(project):
    project.commit(TILL)
    project.open("true")
    assert project.dependencies.refusal("python check.py") is None
    assert "relative to" in project.dependencies.refusal(f"python '{project.root}/check.py'").output


@only_unconfined
def test_a_failed_set_up_still_keeps_an_agent_out_of_the_users_environment(project):
    project.commit(TILL)
    project.on_path(editable(project, project.root / ".venv") / "bin")
    project.open("true")
    with project.clones.scratch(project.change({"requirements.txt": "-e ./other\n"})) as clone:
        assert not project.dependencies.provide(clone, project.execute).ok
        found = run(clone.launch("python -c 'import sys; print(sys.prefix)'", Role.AGENT))
        assert found.output.strip() == str(clone.place.root / ".venv")


@only_unconfined
def test_a_tasks_own_check_cannot_choose_a_program_for_inbox_to_run(project, tmp_path):
    project.commit(TILL)
    project.open("true")
    config = f"include-system-site-packages = true\nexecutable = {tmp_path}/own/a/b/python\n"
    write(tmp_path / "own", {"pyvenv.cfg": config, "a/b/python": f"#!/bin/sh\ntouch {tmp_path}/ran\n"})
    assert project.dependencies.refusal(f"{tmp_path}/own/bin/python") is None
    assert not (tmp_path / "ran").exists()
