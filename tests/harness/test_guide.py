import re
from pathlib import Path

import pytest
from skills_ref import validate

from inbox import _commands
from inbox._harness.guide import SKILL_FILE, guide_text, skill_text


@pytest.mark.parametrize("role", [[], ["worker"], ["Leader"]])
def test_the_guide_is_short_and_needs_no_database(here, repo, role):
    answer = here.text("guide", *role)
    assert answer.code == 0
    assert len(answer.raw) < 3000
    assert "Exit 10 is not a failure" in answer.stdout
    assert "inbox read" in answer.stdout and "inbox approve" in answer.stdout
    assert ("inbox claim" in answer.stdout) == (role != ["Leader"])
    assert ("inbox reply" in answer.stdout) == ("inbox send ID" in answer.stdout) == (role != ["worker"])
    assert not (repo / ".git/inbox").exists()


def test_an_unknown_role_is_refused(here):
    assert "worker or leader" in here("guide", "boss").error(30, "invalid_input")["hint"]


def test_the_skill_is_valid_and_is_the_guide():
    assert validate(Path(SKILL_FILE).parent) == []
    assert skill_text().endswith(guide_text() + "\n")


def test_every_command_and_flag_in_the_guide_exists():
    examples = re.findall(r"`inbox ([a-z-]+)([^`]*)`", guide_text())
    assert len(examples) > 10
    for name, rest in examples:
        assert set(re.findall(r"--[a-z-]+", rest)) <= {each.name for each in _commands.find(name).options}
