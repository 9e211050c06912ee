"""What a model needs to know. The skill's file is the one source: the guide is its body."""

from __future__ import annotations

import os

from inbox._errors import InvalidInput, quoted

ROLES = ("worker", "leader")
SKILL_FILE = os.path.join(os.path.dirname(__file__), "skill", "inbox", "SKILL.md")


def skill_text() -> str:
    with open(SKILL_FILE, encoding="utf-8") as file:
        return file.read()


def guide_text(role: str | None = None) -> str:
    """Returns the guide without the other role's part. Either role may be asked to review."""
    wanted = ROLES if role is None else (role.strip().lower(),)
    if wanted[0] not in ROLES:
        raise InvalidInput(
            f"there is no guide for {quoted(role)}", "Pass worker or leader, or nothing for both."
        )
    common, *sections = skill_text().partition("\n---\n")[2].strip().split("\n\n## ")
    return "\n\n## ".join(
        [common, *(each for each in sections if each.lower().startswith((*wanted, "reviewer")))]
    )
