"""Real package managers under `inbox run`, with no grant and no `prepare`. They need their indexes."""

import json
import os
import shutil

import pytest

from inbox._exec import environment
from inbox._exec.sandbox.toolchains import managers

from .test_confined import put, without_bubblewrap

PYTHON = {
    "pyproject.toml": '[project]\nname = "till"\nversion = "1"\ndescription = "Till"\n'
    'dependencies = ["iniconfig"]\n'
    '[build-system]\nrequires = ["flit_core"]\nbuild-backend = "flit_core.buildapi"\n',
    "src/till/__init__.py": "def total(a, b): return a + b\n",
    "check.py": "import iniconfig, till; assert till.total(1, 2) == 3, 'a wrong total'\n",
}
NODE = {
    "package.json": json.dumps({"workspaces": ["till"], "dependencies": {"is-number": "7"}}),
    "till/package.json": json.dumps({"name": "till", "version": "1.0.0"}),
    "till/index.js": "exports.total = (a, b) => a + b\n",
    "check.js": "require('is-number'); if (require('till').total(1, 2) != 3) throw 'a wrong total'\n",
}
RUST = {
    "Cargo.toml": '[package]\nname = "till"\nversion = "1.0.0"\nedition = "2021"\n',
    "src/lib.rs": "pub fn total(a: i32, b: i32) -> i32 { a + b }\n",
    "tests/check.rs": '#[test] fn adds() { assert!(till::total(1, 2) == 3, "a wrong total") }\n',
}
# The files, the user's own set-up, and the check.
PROJECTS = {
    "python": (PYTHON, "python -m venv .venv && .venv/bin/pip install -qe .", ".venv/bin/python check.py"),
    "uv": (PYTHON, "uv sync", "uv run check.py"),
    "npm": (NODE, "npm install --no-audit", "node check.js"),
    "cargo": (RUST, "cargo check", "cargo test --test check"),
}


@pytest.mark.parametrize("kind", ["bubblewrap", "Landlock"])
@pytest.mark.parametrize("tool", PROJECTS)
def test_a_right_change_lands_and_a_breaking_one_does_not(tool, kind, project):
    if not shutil.which(tool, path=project.env["PATH"]):
        pytest.skip(f"{tool} is not on PATH")
    files, set_up, check = PROJECTS[tool]
    reaching = (*environment.CERTIFICATES, *environment.PROXIES, *environment.INDEXES)
    project.env |= environment.matching(os.environ, reaching) | managers(os.environ)
    for name, text in (files | {".gitignore": ".venv\nnode_modules\ntarget\n__pycache__\n"}).items():
        project.write(name, text)
    assert (installed := project.run("sh", "-c", set_up)).returncode == 0, installed.stderr
    project.commit()
    if kind == "Landlock":
        without_bubblewrap(project)
    [code] = (name for name, text in files.items() if "a + b" in text)

    def run(key, change):
        plan = put(
            project.root / f"{key}.yaml", f"tasks: [{{key: {key}, summary: Change it, max_rounds: 1}}]"
        )
        agent = ["sed", "-i", f"s/a + b/{change}/", code]
        ran = project.run("inbox", "run", str(plan), "--land", "main", "--check", check, "--", *agent)
        assert f"sandbox: {kind}" in ran.stderr, ran.stderr
        return ran.returncode, ran.stdout + ran.stderr

    exit_code, said = run("breaking", "a - b")
    assert exit_code not in (0, 30) and "a + b" in project.run("git", "show", f"main:{code}").stdout, said
    assert "a wrong total" in project.run("inbox", "show", "breaking").stdout, said
    exit_code, said = run("right", "b + a")
    assert exit_code == 0 and "b + a" in project.run("git", "show", f"main:{code}").stdout, said
