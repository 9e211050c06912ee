"""The manual is short, its examples run, what it names exists, and the reference is current.

Blocks marked `bash` or `python` are run. Those marked `sh` need a model or a server, and are only parsed.
"""

import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import inbox
from inbox._cli.parse import Line
from inbox._commands import GLOBAL_OPTIONS, all_commands
from support import INBOX, ROOT, new_repository

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", page.read_text(encoding="utf-8"))


EXAMPLES = [(page, language) for page in PAGES for language in ("bash", "python") if blocks(page, language)]


@pytest.mark.parametrize(
    ("page", "language"), EXAMPLES, ids=[f"{page.name}-{each}" for page, each in EXAMPLES]
)
def test_examples_run(page, language, tmp_path):
    (home := tmp_path / "home").mkdir()
    (home / ".gitconfig").write_text("[user]\nname = Example\nemail = example@example.invalid\n")
    (script := tmp_path / "examples").write_text("\n".join(blocks(page, language)), encoding="utf-8")
    done = subprocess.run(
        ["bash", "-eo", "pipefail", script] if language == "bash" else [sys.executable, script],
        cwd=new_repository(tmp_path / "project"),
        env={
            **os.environ,
            "HOME": str(home),
            "PATH": str(Path(INBOX).parent) + os.pathsep + os.environ["PATH"],
        },
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def commands_in(page):
    """Each `inbox` command line, from the code blocks and from the running text."""
    text = page.read_text(encoding="utf-8")
    lines = [
        line for language in ("bash", "sh") for each in blocks(page, language) for line in each.splitlines()
    ]
    spans = re.findall(r"`([^`]+)`", re.sub(r"(?ms)^```.*?^```$", "", text))
    for each in lines + spans:
        for found in re.findall(r"""(?:^|[|(] ?)inbox ((?:"[^"]*"|'[^']*'|[^"'|&;<>#)\\])+)""", each):
            yield shlex.split(found)


@pytest.mark.parametrize(
    "page", [each for each in PAGES if each.stem != "reference"], ids=lambda page: page.name
)
def test_every_command_and_flag_that_it_names_exists(page):
    for words in commands_in(page):
        problem = Line(["1" if each == "N" else each for each in words]).problem
        # The text may name a flag without its value.
        assert not problem or problem.message == f"{words[-1]} needs a value", (words, problem.message)


@pytest.mark.parametrize(
    "name", ["README.md", "docs/run.md", "docs/landing.md", "docs/sandbox.md", "docs/agents.md"]
)
def test_a_flag_that_stands_alone_belongs_to_some_command(name):
    known = {option.name for command in all_commands() for option in (*command.options, *GLOBAL_OPTIONS)}
    assert {*re.findall(r"(?<!\S)`(--[a-z-]+)", (ROOT / name).read_text(encoding="utf-8"))} <= known


def test_the_manual_is_short():
    pages = [each for each in PAGES[2:] if each.stem != "reference"]
    assert len(pages) <= 15
    assert sum(len(each.read_text(encoding="utf-8").split()) for each in pages) <= 24_000


def test_the_changelog_has_this_release():
    assert f"\n## {inbox.__version__}\n" in PAGES[1].read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)$", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text(encoding="utf-8")):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()})" not in readme] == []


def test_the_reference_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "reference.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "run: make docs"
