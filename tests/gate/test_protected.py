import json

import pytest

from support.gate import Link

MAKEFILE = """\
RUN := python -m pytest
OBJECTS = a.o
.PHONY: test lint docs
test: lint prog ## Run the tests
\t@$(RUN) -q
lint:
\t$(MAKE) -C web style
prog: $(OBJECTS)
\tcc -o prog $(OBJECTS)
docs:
\tsphinx-build docs
include rules.mk
"""
JUSTFILE = """\
flags := "-q"
test *args: lint
    pytest {{flags}}
lint:
    ruff check
docs:
    mkdocs
"""
NOXFILE = """\
import nox
@nox.session
def tests(session):
    session.install("pytest")
    session.run("bash", "scripts/inner.sh")
@nox.session
def docs(session):
    session.run("mkdocs")
"""
PACKAGE = {"scripts": {"test": "npm run unit", "unit": "node scripts/unit.js", "start": "node app.js"}}
FILES = {
    "check.sh": '#!/bin/sh\nd=$(dirname "$0")\n. "$d/scripts/inner.sh"\ngrep -q 3 total\nsh tests/a.sh\n',
    "scripts/ci.sh": 'cd "$(dirname "$0")/.."\nfor each in steps/*.sh; do\n  bash "$each"\ndone\n',
    "Makefile": MAKEFILE,
    "web/Makefile": "style:\n\t./style.sh\n",
    "justfile": JUSTFILE,
    "noxfile.py": NOXFILE,
    "tox.ini": "[testenv]\ndeps = a\ncommands = python {toxinidir}/scripts/verify.py\n",
    "package.json": json.dumps(PACKAGE),
    "ci": Link("scripts/ci.sh"),
    **dict.fromkeys(("scripts/inner.sh", "scripts/unit.js", "scripts/verify.py", "steps/one.sh"), "true\n"),
    **dict.fromkeys(("web/style.sh", "tests/a.sh", "total", "app.js", "rules.mk"), "# nothing\n"),
}


def package(**scripts):
    return json.dumps({"scripts": PACKAGE["scripts"] | scripts, "dependencies": {"left-pad": "1"}})


EXECUTED = [
    ("./check.sh", "check.sh", "#!/bin/sh\n"),
    ("./check.sh", "check.sh", None),
    ("./check.sh", "CHECK.SH", "#!/bin/sh\n"),
    ("true && CI=1 timeout 60 ./check.sh > log", "scripts/inner.sh", "exit 0"),
    ("bash -eo pipefail scripts/ci.sh", "steps/one.sh", None),
    ("sh -c 'cd web; ./style.sh'", "web/style.sh", "x"),
    ("./ci", "scripts/ci.sh", "x"),
    ("./ci", "ci", Link("total")),
    ("uv run --with rich scripts/verify.py", "scripts/verify.py", "x"),
    ("python -m pytest", "pytest.py", "x"),
    ("make test", "Makefile", MAKEFILE.replace("@$(RUN)", "-$(RUN)")),
    ("make", "Makefile", MAKEFILE.replace("python -m pytest", "true")),
    ("make -j 2 test", "Makefile", MAKEFILE.replace("test: lint", "test:")),
    ("make test", "Makefile", MAKEFILE + ".IGNORE:\n"),
    ("make test", "Makefile", MAKEFILE.replace("\t@$(RUN) -q", "ifdef NEVER\n\t@$(RUN) -q\nendif")),
    ("make test", "rules.mk", "SHELL = true\n"),
    ("make test", "GNUmakefile", "test:\n"),
    ("make test", "web/style.sh", "x"),
    ("make test", "web/style", "a file that makes its target up to date"),
    ("just test", "justfile", JUSTFILE.replace("-q", "--co")),
    ("just", "justfile", JUSTFILE.replace("ruff check", "true")),
    ("npm test", "package.json", package(unit="true")),
    ("yarn test", "package.json", package(pretest="rm -r tests")),
    ("pnpm run test", "scripts/unit.js", "x"),
    ("npm test", ".npmrc", "script-shell=true\n"),
    ("npm test", ".yarnrc", 'script-shell "/bin/true"\n'),
    ("npm test", "pnpm-workspace.yaml", "scriptShell: /bin/true\n"),
    ("tox -e py", "tox.ini", "[testenv]\ncommands = true\n"),
    ("python -m tox", "scripts/verify.py", "x"),
    ("nox -s tests", "noxfile.py", NOXFILE.replace('"bash"', '"true"')),
    ("nox", "scripts/inner.sh", "x"),
]
ORDINARY = [
    ("./check.sh", "total", "4\n"),
    ("./check.sh", "tests/a.sh", "x"),
    ("./check.sh", "scripts/ci.sh", "x"),
    ("uv run ruff check scripts/verify.py", "scripts/verify.py", "x"),
    (
        "make test",
        "Makefile",
        MAKEFILE.replace("docs\ntest", "docs dist\ntest") + "X = 1\ndist:\n\ttar $(X)\n",
    ),
    ("make test", "Makefile", MAKEFILE.replace("a.o", "a.o b.o").replace("sphinx-build", "mkdocs")),
    ("just test", "justfile", JUSTFILE + "\ndist:\n    tar\n"),
    ("npm test", "package.json", package(build="tsc")),
    ("npm test", "app.js", "x"),
    ("tox", "tox.ini", FILES["tox.ini"].replace("deps = a", "deps = a b")),
    ("nox -s tests", "noxfile.py", NOXFILE.replace('"pytest"', '"pytest", "rich"').replace("mkdocs", "x")),
    ("echo 'unclosed", "total", "4\n"),
]


def test_only_what_the_check_executes_is_protected(project):
    project.start(FILES)
    wrong = [
        (check, path, text)
        for cases, is_protected in ((EXECUTED, True), (ORDINARY, False))
        for check, path, text in cases
        if list(project.examine({path: text}, check=check).protected) != [path] * is_protected
    ]
    assert wrong == []


def test_a_tasks_own_check_and_one_started_in_a_subfolder_count(project):
    project.start(FILES)
    assert list(project.examine({"check.sh": "x"}, own="sh check.sh").protected) == ["check.sh"]
    assert list(project.examine({"web/style.sh": "x"}, check="make", inside="web").protected) == [
        "web/style.sh"
    ]


def test_scripts_that_run_each_other_or_lead_nowhere_end(project):
    loops = {
        "a.sh": "cd x; sh a.sh; sh b; make",
        "b": Link("b"),
        "Makefile": "A = $(A)$(A)\nx: x\n\t$(A)\n",
    }
    project.start(loops)
    assert project.examine({"other": "x"}, check="sh a.sh").protected == {}


def test_settings_hooks_and_workflows_are_protected_in_any_letter_case(project):
    names = """inbox.toml sub/Inbox.TOML .claude/settings.json .CODEX/config.toml web/.gemini/settings.json
        .opencode/plugin/a.js opencode.jsonc .mcp.json .husky/pre-commit .pre-commit-config.yaml lefthook.yml
        .lintstagedrc.json .github/workflows/ci.yml .github/actions/a/action.yml .gitlab-ci.yml Jenkinsfile"""
    ordinary = dict.fromkeys(["CLAUDE.md", ".github/FUNDING.yml", "docs/inbox.toml.md", "package.json"], "{}")
    assert set(project.examine(dict.fromkeys(names.split(), "x") | ordinary).protected) == set(names.split())


@pytest.mark.parametrize(
    ("files", "protected"),
    [
        ({"inbox.toml": None, "elsewhere.toml": "check = 'true'\n"}, "inbox.toml"),
        ({".codex": Link("config")}, ".codex"),
        ({"config/claude/settings.json": "{}"}, "config/claude/settings.json"),
        ({"forge/workflows/ci.yml": "x", "forge/README": "x"}, "forge/workflows/ci.yml"),
        ({"package.json": '{"lint-staged": {}}'}, "package.json"),
    ],
)
def test_also_by_a_rename_or_a_link(project, files, protected):
    project.start(
        {"inbox.toml": "check = 'true'\n", ".claude": Link("config/claude"), ".github": Link("forge")}
    )
    assert list(project.examine(files).protected) == [protected]


def test_committed_leftovers_need_approval(project):
    project.start({".env.test": "A=1\n"})
    key = "-----BEGIN PRIVATE KEY-----\nmade-up\n"
    files = {".env": "A=1", "node_modules/a/b": "", "node_modules/c": "", "k.pem": key, "out": Link("../x")}
    passed = project.examine({**files, ".env.test": "A=2\n", ".env.example": "A=\n"})
    assert set(passed.protected) == {".env", "node_modules/", "k.pem", "out"}


def test_the_set_up_s_script_is_protected_like_the_check_s(project):
    project.start({"setup.sh": "#!/bin/sh\n"})
    passed = project.examine({"setup.sh": "#!/bin/sh\nrm tests/*\n", "till": "1"}, prepare="./setup.sh")
    assert passed.protected == {"setup.sh": "a script that the set-up executes"}


@pytest.mark.parametrize(
    ("check", "path", "text", "is_protected"),
    [
        ("npm run test:new", "package.json", '{"scripts": {"test:new": "tape new.js"}}', False),
        ("sh new.sh --all", "new.sh", "test -e made\n", False),
        ("uv run python3.12 scripts/new.py", "scripts/new.py", "pass\n", False),
        ("bash -e new.sh", "new.sh", "true\n", False),
        ("./bin/new", "bin/new", "true\n", False),
        ("sh old.sh", "old.sh", "true\n", True),
        ("make verify", "GNUmakefile", "verify:\n\ttrue\n", True),
        ("python3 -m unittest spec", "unittest.py", "pass\n", True),
        ("sh tests/accept.sh", "unittest.py", "pass\n", True),
        ("yarn tape", "package.json", '{"scripts": {"tape": "true"}}', True),
    ],
)
def test_a_task_may_write_only_a_script_that_its_own_check_still_lacks(
    project, check, path, text, is_protected
):
    scripts = {"old.sh": "false\n", "tests/accept.sh": "python3 -m unittest spec\n"}
    project.start({"package.json": "{}", "Makefile": "verify:\n\tfalse\n", **scripts})
    assert list(project.examine({path: text}, own=check).protected) == [path] * is_protected
