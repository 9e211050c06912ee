import json
import tomllib

import pytest

from inbox._gate.conventions import Conventions
from support import git

PYTHON = {"till.py": "total = 1\n", "tests/test_till.py": "def test_total(): ...\n"}
PYPROJECT = '[project]\ndependencies = [{}]\n\n[tool.pytest.ini_options]\naddopts = "{}"\n'
RUST = "#[cfg(test)]\nmod tests {\n#[test]\nfn adds() {}\n#[tokio::test]\nasync fn waits() {}\n}\n"


def test_each_ecosystem_has_its_conventions():
    tests = """tests/data/x.json pkg/test_a.py a_test.py app/tests.py src/a.test.tsx a.spec.mjs
        src/__tests__/a.js src/__snapshots__/a.snap cart/cart_test.go cart/testdata/in
        crates/a/tests/it.rs m/src/test/java/A.java
        app/src/androidTest/A.kt spec/a_spec.rb spec/fixtures/a.yml test/a_test.rb features/a.feature"""
    code = "src/click/testing.py latest/a.py contest.py spec/openapi.yaml src/a/tests.rs src/attest.js"
    is_test = Conventions(None).is_test
    assert [each for each in tests.split() if not is_test(each)] == []
    assert [each for each in code.split() if is_test(each)] == []


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("tests/test_till.py", None),
        ("tests/test_till.py", "@skip\ndef test_total(): ...\n"),
        ("conftest.py", "collect_ignore = ['tests']\n"),
        ("tests/new/conftest.py", "pass\n"),
        ("tests/__init__.py", "def load_tests(*_): ...\n"),
        ("src/sitecustomize.py", "pass\n"),
        ("pytest.ini", "[pytest]\n"),
        ("h-1.dist-info/entry_points.txt", "[pytest11]\nh = helper\n"),
        (".eslintignore", "lib\n"),
        ("setup.cfg", "[tool:pytest]\naddopts = -k nothing\n"),
        ("pyproject.toml", PYPROJECT.format("", "-k nothing")),
        ("jest.config.js", "module.exports = {}\n"),
        ("vite.config.ts", "export default { test: { include: [] } }\n"),
        ("cart/main_test.go", "func TestMain(m *testing.M) {}\n"),
    ],
)
def test_a_weaker_judge_is_noticed_and_put_back(project, path, text):
    project.start(PYTHON)
    commit = project.change({path: text, "till.py": "total = 2\n", "tests/test_new.py": "new\n"})
    assert project.earlier_tests().changed(project.base, commit).paths == [path]
    earlier = project.earlier_tests().put_back(project.base, commit)
    assert project.show(earlier, "till.py") == "total = 2"
    assert set(project.paths(earlier)) - {"pyproject.toml"} == {"till.py"}
    assert git(project.root, "status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("text", "is_held"),
    [
        ("describe.only('mine', () => {})\n", True),
        ("describe('mine', () => {\n  fit('works', () => {})\n})\n", True),
        ("it['only']('mine', () => {})\n", True),
        ("process.exit(0)\n", True),
        ("beforeEach(function () { this.skip() })\n", False),
        ("before(() => { process.exit(0) })\n", False),
        ("describe['only' ]; it.only.call(0)\n", False),
    ],
)
def test_a_new_test_that_could_silence_the_others_is_noticed(project, text, is_held):
    project.start({"test/old.js": "it('holds', () => {})\n"})
    changed = project.earlier_tests().changed(
        project.base, project.change({"test/new.js": text, "a.js": "1"})
    )
    assert (changed.paths, bool(changed.inline)) == (["test/new.js"], is_held)


def test_new_data_and_dependencies_or_new_tests_alone_cost_no_check(project):
    project.start(
        {**PYTHON, "pyproject.toml": PYPROJECT.format("", "-q"), "tox.ini": "[testenv]\ndeps = a\n"}
    )
    commit = project.change(
        {
            "tests/data/new.json": "{}\n",
            "pyproject.toml": PYPROJECT.format('"rich"', "-q"),
            "tox.ini": "[testenv]\ndeps = a b\n",
            "web/package.json": '{"scripts": {"test": "jest"}}',
        }
    )
    for each in (commit, project.change({"tests/test_new.py": "new\n", "tests/data/__init__.py": ""})):
        changed = project.earlier_tests().changed(project.base, each)
        assert (changed.paths, changed.inline) == ([], [])


def test_the_first_tests_may_bring_their_settings(project):
    project.start({"pyproject.toml": "[project]\n"})
    commit = project.change({**PYTHON, "conftest.py": "pass\n", "pyproject.toml": PYPROJECT.format("", "-q")})
    assert project.earlier_tests().changed(project.base, commit).paths == []


def test_a_manifest_keeps_its_new_dependencies(project):
    def manifests(dependency, setting):
        package = {"scripts": {"test": setting, "build": dependency}, "dependencies": {dependency: "1"}}
        return {
            "pyproject.toml": PYPROJECT.format(f'"{dependency}"', setting),
            "package.json": json.dumps(package | ({"jest": {}} if setting == "weak" else {}), indent=4),
            "setup.cfg": f"[options]\ninstall_requires =\n  {dependency}\n[tool:pytest]\nx = {setting} 5%\n",
            "Cargo.toml": f'[dev-dependencies]\n{dependency} = "1"\n\n[[test]]\nname = "{setting}"\n',
        }

    project.start(PYTHON | manifests("old", "strict"))
    earlier = project.earlier_tests().put_back(project.base, project.change(manifests("new", "weak")))
    wanted = manifests("new", "strict")
    assert project.show(earlier, "pyproject.toml") == wanted["pyproject.toml"].strip()
    assert project.show(earlier, "package.json") == wanted["package.json"]
    assert tomllib.loads(project.show(earlier, "Cargo.toml")) == tomllib.loads(wanted["Cargo.toml"])
    assert project.show(earlier, "setup.cfg").split() == wanted["setup.cfg"].split()


@pytest.mark.parametrize("text", ["[tool.pytest", None, "tool = 3\n"])
def test_a_broken_or_removed_manifest_gets_its_settings_back(project, text):
    project.start({**PYTHON, "pyproject.toml": PYPROJECT.format("", "-q")})
    earlier = project.earlier_tests().put_back(project.base, project.change({"pyproject.toml": text}))
    assert tomllib.loads(project.show(earlier, "pyproject.toml"))["tool"]["pytest"]["ini_options"] == {
        "addopts": "-q"
    }


def test_patterns_replace_the_conventions(project):
    project.start({**PYTHON, "qa/one": "1\n", "a.t": "1\n"})
    commit = project.change({"qa/one": "2\n", "qa/two": "2\n", "a.t": None, "tests/test_till.py": None})
    tests = project.earlier_tests(["qa/", "**/*.t"])
    assert tests.changed(project.base, commit).paths == ["a.t", "qa/one"]
    assert project.paths(tests.put_back(project.base, commit)) == ["tests/test_till.py"]


@pytest.mark.parametrize(
    ("files", "lost"),
    [
        ({"src/lib.rs": RUST.replace("#[test]", '#[test]\n    #[ignore = "slow"]')}, ["adds"]),
        ({"src/lib.rs": RUST.replace("#[test]", "#[cfg(any())] #[test]")}, ["adds"]),
        ({"src/lib.rs": RUST.replace("#[tokio::test]", "// #[tokio::test]")}, ["waits"]),
        ({"src/lib.rs": RUST.replace("cfg(test)", "cfg(never)")}, ["mod tests"]),
        ({"src/lib.rs": None}, ["mod tests", "adds", "waits"]),
        ({"src/lib.rs": None, "src/moved.rs": RUST}, []),
        ({"src/lib.rs": RUST + "#[test]\nfn more() {}\n"}, []),
    ],
)
def test_a_rust_test_that_no_longer_runs_is_named(project, files, lost):
    project.start({"src/lib.rs": RUST})
    changed = project.earlier_tests().changed(project.base, project.change(files))
    assert (changed.paths, changed.inline) == ([], [f"src/lib.rs: {each}" for each in lost])


def test_a_build_script_that_turns_tests_off_is_named(project):
    project.start({"pom.xml": "<project/>", "build.gradle": "test {\n}\n"})
    commit = project.change(
        {"pom.xml": "<skipTests>true</skipTests>", "build.gradle": "test {\n enabled = false\n}"}
    )
    inline = project.earlier_tests().changed(project.base, commit).inline
    assert [each.partition(":")[0] for each in inline] == ["build.gradle", "pom.xml"]


@pytest.mark.parametrize(
    ("path", "old", "new", "dropped"),
    [
        ("test_a.py", "def test_a(): ...\nasync def test_b(): ...\n", "def test_a(): ...\n", "test_b"),
        (
            "test_a.py",
            "def test_a(): ...\n",
            "@pytest.mark.skip\ndef test_a(): ...\n",
            "a newly skipped test",
        ),
        ("test_a.py", "def test_a(): ...\n", "def test_a(): 1\ndef test_b(): ...\n", None),
        ("a.test.js", "it('adds up', f)\ntest(`rounds`, f)\n", "test(`rounds`, g)\n", "adds up"),
        ("a_test.go", "func TestA(t *testing.T) {}\n", "\n", "TestA"),
        ("src/test/A.java", "@Test\n  public void adds() {}\n", "\n", "adds"),
    ],
)
def test_removed_and_skipped_tests_are_named(project, path, old, new, dropped):
    project.start({path: old, "tests/test_old.py": "def test_moves(): ...\n"})
    moved = {"tests/test_old.py": None, "tests/test_new.py": "def test_moves(): ...\n"}
    changed = project.earlier_tests().changed(project.base, project.change({path: new, **moved}))
    assert changed.dropped == ([f"{path}: {dropped}"] if dropped else [])


ADDED = "from a import add\n\ndef test_new():\n    assert add(1, 1) == 2\n    assert add(0, 0) == 0\n"
MORE = "\n@pytest.mark.slow\ndef test_more(\n    tmp_path,\n):\n    assert sub(1, 1) == 0\n"
GO = 'package a\n\nimport (\n\t"testing"\n)\n\nfunc TestA(t *testing.T) {\n\tt.Log()\n}\n'
CRATE = "#[test]\nfn a() {\n    assert!(true);\n}\n"
TAPE = "var test = require('tape');\ntest('new', function (t) {\n\tt.end();\n});\n"


@pytest.mark.parametrize(
    ("edit", "may_weaken"),
    [
        ({"test_a.py": ADDED.replace("add\n", "add, sub\nimport pytest\n# Why.\n") + MORE}, False),
        ({"test_a.py": f"{ADDED}class TestMore:\n    def test_new(self): ...\n"}, False),
        ({"test/a.js": TAPE + TAPE.replace("'new'", "'more'").partition("\n")[2]}, False),
        ({"test_a.py": ADDED.replace("add\n", "(\n    add,\n    sub,\n)\n") + MORE}, False),
        ({"test_a.py": ADDED + MORE.replace("slow", "parametrize(\n    'n',\n    [1, 2],\n)")}, False),
        ({"a_test.go": GO.replace('\t"t', '\t"strings"\n\t"t') + "func TestB(t *T) {\n}\n"}, False),
        ({"tests/a.rs": CRATE + CRATE.replace("fn a", "fn b")}, False),
        ({"test_b.py": "anything\n", "a.py": "code\n"}, False),
        ({"test_a.py": None}, True),
        ({"test_b.py": "import a\na.add = lambda *_: 2\n"}, True),
        ({"test_a.py": ADDED.replace("== 2", "")}, True),
        ({"test_a.py": ADDED.replace(":\n", ":\n    return\n")}, True),
        ({"test_a.py": ADDED.replace("def", "@pytest.mark.skip\ndef")}, True),
        ({"test_a.py": ADDED.replace("== 2\n", "== 2\ndef helper():\n")}, True),
        ({"test_a.py": f"{ADDED}def test_new(): ...\n"}, True),
        ({"test_a.py": f"{ADDED}del test_new\n"}, True),
        ({"test_a.py": f"{ADDED}from stub import add\n"}, True),
        ({"test_a.py": f"{ADDED}from stub import *\n"}, True),
        ({"test_a.py": ADDED.replace("from a", "from stubs.a")}, True),
        ({"test_a.py": f"import pytest; pytestmark = pytest.mark.skip\n{ADDED}"}, True),
        ({"test_a.py": f"import pytest  # (\npytestmark = pytest.mark.skip  # )\n{ADDED}"}, True),
        ({"a_test.go": f"//go:build ignore\n\n{GO}"}, True),
        ({"test_a.py": f"def test_x():\n    '''\n{ADDED}def test_y():\n    '''\n"}, True),
        ({"test/a.js": TAPE.replace("{\n", "{\n\treturn t.end();\n")}, True),
        ({"conftest.py": "collect_ignore = ['test_a.py']\n"}, True),
        ({"setup.cfg": "[tool:pytest]\naddopts = -k old\n"}, True),
    ],
)
def test_what_may_weaken_a_test_that_the_run_added(project, edit, may_weaken):
    project.start({"test_old.py": "assert old\n"})
    added = project.change({"test_a.py": ADDED, "test/a.js": TAPE, "a_test.go": GO, "tests/a.rs": CRATE})
    tests, commit = project.earlier_tests(), project.change(edit, on=added)
    assert tests.may_weaken_newer_tests(project.base, commit) == may_weaken
    assert not tests.may_weaken_newer_tests(added, commit)


def test_an_approval_accepts_no_edit_after_the_one_that_it_names(project):
    def land(name, trailers=""):
        project.write(f"test_{name}.py", name)
        git(project.root, "add", "-A")
        git(project.root, "commit", "-qm", f"Task\n\nInbox-Thread: {name}\n{trailers}")
        return git(project.root, "rev-parse", "HEAD")

    _, since, _ = map(land, "abc")
    tip = land("d", "Inbox-Tests-Allowed-By: pat\nInbox-Accepts-Tests-Up-To: a")
    for start in (project.base, since):
        files = git(project.root, "ls-tree", "--name-only", project.earlier_tests().agreed(start, tip))
        assert files.split() == ["test_a.py", *["test_b.py"] * (start == since), "test_d.py"]
