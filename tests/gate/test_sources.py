"""The test runner cannot be swapped for a stub by changing where packages come from."""

import json

import pytest

NPM = "https://registry.example"
PYPI = 'source = { registry = "https://index.example/simple" }'


@pytest.mark.parametrize(
    ("path", "text", "is_protected"),
    [
        ("package.json", '{"devDependencies": {"tape": "^6", "own": "workspace:*"}}', False),
        ("package.json", '{"devDependencies": {"tape": "file:vendor/tape"}}', True),
        ("package.json", '{"devDependencies": {"tape": "npm:stub@1"}}', True),
        ("package.json", '{"overrides": {"tape": "0"}}', True),
        ("package.json", '{"scripts": {"postinstall": "echo > node_modules/.bin/tape"}}', True),
        ("stub/package.json", '{"name": "tape"}', True),
        ("tools/package.json", '{"name": "tools", "bin": {"node": "r.sh"}}', True),
        ("tools/package.json", '{"name": "tools", "bin": {"till": "till.js"}}', False),
        ("part/package.json", '{"name": "part"}', False),
        ("pyproject.toml", '[project]\ndependencies = ["rich"]', False),
        ("pyproject.toml", "[tool.uv.sources]\ncore = {workspace = true}", False),
        ("tests/data/package.json", '{"scripts": {"prepare": "true"}}', False),
        ("pyproject.toml", '[project]\ndependencies = ["pytest @ file:///stub"]', True),
        (
            "pyproject.toml",
            '[dependency-groups]\ndev = ["a; os_name == \'b/c\'", {include-group = "x"}]',
            False,
        ),
        ("pyproject.toml", '[[tool.uv.index]]\nurl = "https://other.example/simple"', True),
        ("pyproject.toml", '[tool.poetry.group.dev.dependencies]\npytest = {path = "stub"}', True),
        ("pyproject.toml", '[tool.poetry.dependencies]\nrich = {version = "^13", optional = true}', False),
        ("uv.toml", 'find-links = ["wheels"]', True),
        (
            "requirements-dev.txt",
            "\ufeff# See https://a.example\n-r base/a.txt\n-e .[test]\nrich  # a/b\n",
            False,
        ),
        ("requirements.txt", "rich==13.0 --hash=sha256:1a \\\n    --hash=sha256:2b\n", False),
        ("requirements-dev.txt", "./stub\n", True),
        ("requirements/dev.txt", "-f wheels\n", True),
        (".npmrc", "package-lock=false\n", False),
        (".npmrc", "@scope:registry=https://other.example\n", True),
        (".yarnrc.yml", "yarnPath: stub.js\n", True),
        ("pnpm-workspace.yaml", "packages: [apps/*]\n", False),
        ("pnpm-workspace.yaml", "overrides:\n  tape: link:stub\n", True),
        ("pyproject.toml", '[tool.uv.sources]\npytest = {path = "stub"}', True),
    ],
)
def test_the_test_runner_cannot_be_replaced_as_it_is_installed(project, path, text, is_protected):
    project.start({"package.json": '{"devDependencies": {"tape": "^5"}}', "pyproject.toml": "[project]"})
    assert list(project.examine({path: text}).protected) == [path] * is_protected


def npm(**packages):
    return json.dumps({"packages": {"": {}, **{f"node_modules/{x}": y for x, y in packages.items()}}})


def archive(name, version=5, host=NPM):
    return f"{host}/{name}/-/{name.rpartition('/')[2]}-{version}.0.0.tgz"


def yarn(place):
    first = f'first@1:\n  version "1"\n  resolved "{archive("first", 1)}"\n'
    return (
        f'# v1\n\n\n{first}\ntape@^5, tape@^5.1:\n  version "5.0.0"\n  {place}\n\nother@1:\n  version "1"\n'
    )


def pnpm(version, resolution="integrity: a"):
    return f"""importers:\n  .:\n    devDependencies:\n      tape: {{specifier: ^5, version: '{version}'}}
packages:\n  tape@5.0.0:\n    resolution: {{{resolution}}}\n"""


def uv(source=PYPI, wheel="pytest-8.0-py3-none-any.whl"):
    own = '[[package]]\nname = "own"\nsource = { editable = "." }\n'
    wheels = f'wheels = [{{ url = "https://files.example/packages/1a/2b/{wheel}" }}]'
    return f'{own}[[package]]\nname = "pytest"\n{source}\n{wheels}\n'


MIRROR = "https://mirror.example/npm"
LOCKS = {
    "package-lock.json": npm(
        tape={"resolved": archive("tape"), "bin": {"tape": "t"}}, old={"resolved": archive("old", 1, MIRROR)}
    ),
    "yarn.lock": yarn(f'resolved "{archive("tape")}#abc"'),
    "pnpm-lock.yaml": pnpm("5.0.0"),
    "uv.lock": uv(),
    "poetry.lock": '[[package]]\nname = "pytest"\n',
}
ORDINARY = [
    ("package-lock.json", npm(tape={"resolved": archive("tape", 6, MIRROR)})),
    ("package-lock.json", npm(**{"@a/b": {"resolved": archive("@a/b")}, "c": {"name": "d"}})),
    ("package-lock.json", npm(docs={"link": True, "resolved": "packages/docs"})),
    ("package-lock.json", npm(**{"@our/own": {"resolved": f"{NPM}/download/@our/own/1.1.0/1a2b"}})),
    ("package-lock.json", npm(typescript={"bin": {"tsc": "tsc"}}, **{"tape-cli": {"bin": {"tape": "t"}}})),
    ("npm-shrinkwrap.json", npm(tape={"resolved": archive("tape")})),
    ("yarn.lock", yarn(f'resolved "{archive("tape", 6)}#def"')),
    ("yarn.lock", yarn('resolution: "tape@npm:6.0.0"')),
    ("pnpm-lock.yaml", pnpm("6.0.0(@types/node@20.0.0)")),
    ("uv.lock", uv(wheel="pytest-9.0-py3-none-any.whl")),
    ("poetry.lock", '[[package]]\nname = "pytest"\n[[package]]\nname = "rich"\n'),
]
SWAPPED = [
    ("package-lock.json", npm(tape={"link": True, "resolved": "stub"})),
    ("package-lock.json", npm(tape={"resolved": archive("stub")})),
    ("package-lock.json", npm(tape={"resolved": f"{NPM}/tape/-/../../stub/-/stub-1.0.0.tgz"})),
    ("package-lock.json", npm(tape={"name": "stub"})),
    ("package-lock.json", npm(old={"bin": {"tape": "empty.js"}})),
    ("yarn.lock", yarn("bin:\n    node: empty.js")),
    ("package-lock.json", npm(new={"resolved": archive("new", 1, "https://other.example")})),
    ("package-lock.json", '{"dependencies": {"a": {"dependencies": {"tape": {"version": "file:stub"}}}}}'),
    ("npm-shrinkwrap.json", npm(tape={"resolved": "file:stub.tgz"})),
    ("yarn.lock", yarn('resolved "file:stub.tgz"')),
    ("yarn.lock", yarn(f'resolved "{archive("first", 1)}"')),
    ("yarn.lock", yarn('resolution: "stub@npm:1.0.0"')),
    ("pnpm-lock.yaml", pnpm("link:stub")),
    ("pnpm-lock.yaml", pnpm("stub@1.0.0")),
    ("pnpm-lock.yaml", pnpm("5.0.0", "tarball: 'file:stub.tgz'")),
    ("uv.lock", uv('source = { directory = "stub" }')),
    ("uv.lock", uv(wheel="stub-8.0-py3-none-any.whl")),
    ("uv.lock", uv("source = {\n}")),
    ("poetry.lock", '[[package]]\nname = "pytest"\n[package.source]\ntype = "file"\nurl = "stub.whl"\n'),
]


@pytest.mark.parametrize(
    ("edits", "is_protected"), [(ORDINARY, False), (SWAPPED, True)], ids=["new", "swapped"]
)
def test_nor_by_what_a_lock_file_says(project, edits, is_protected):
    manifest = {
        "scripts": {"docs": "tsc", "test": "tape"},
        "devDependencies": {"tape": "^5", "@our/own": "^1"},
    }
    project.start({**LOCKS, "package.json": json.dumps(manifest)})
    for path, text in edits:
        assert list(project.examine({path: text}).protected) == [path] * is_protected, text


def test_a_first_lock_file_is_ordinary(project):
    own = '[project]\nname = "own"\ndependencies = ["pytest>=8", "core"]\n'
    project.start({"pyproject.toml": own, "libs/core/pyproject.toml": '[project]\nname = "core"\n'})
    member = 'source = { editable = "libs/core" }'
    assert not project.examine({"uv.lock": f'{uv()}[[package]]\nname = "core"\n{member}\n'}).protected
    assert project.examine({"uv.lock": uv(member)}).protected
