"""The docs' `bash` and `python` examples run, their links lead somewhere, and the reference is current."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from support import INBOX, ROOT, new_repository

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", page.read_text(encoding="utf-8"))


EXAMPLES = [(page, language) for page in PAGES for language in ("bash", "python") if blocks(page, language)]


@pytest.mark.parametrize(
    ("page", "language"), EXAMPLES, ids=[f"{page.name}-{each}" for page, each in EXAMPLES]
)
def test_examples_run(page, language, tmp_path):
    (home := tmp_path / "home").mkdir()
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
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_reference_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "reference.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "run: make docs"
