"""Lets a person change a proposed plan in their own editor."""

from __future__ import annotations

import io
import os
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import yaml

from inbox._api.inbox import Inbox
from inbox._errors import InvalidInput
from inbox._input.plan_split import for_goal, read_split
from inbox._text.answers import error_text
from inbox._text.graph import proposal_text

Plan = dict[str, Any]


class _Dumper(yaml.SafeDumper):
    """Writes a text of several lines as a block, which is easy to edit."""


_Dumper.add_representer(
    str,
    lambda dumper, text: dumper.represent_scalar(
        "tag:yaml.org,2002:str", text, "|" if "\n" in text else None
    ),
)


class PlanEditor:
    """What was typed is kept in `text`, also while it has a `problem`."""

    def __init__(self, inbox: Inbox, plan: Plan) -> None:
        self._caller = inbox._backend.caller
        self.text = yaml.dump(plan, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 20)
        self.edited: Plan | None = None
        self.problem = ""

    def edit(self) -> str:
        """Returns what to show: the plan as it now is, or what is wrong with it."""
        editor = (
            os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("notepad" if os.name == "nt" else "vi")
        )
        with tempfile.TemporaryDirectory(prefix="inbox-") as folder:
            (path := Path(folder, "plan.yaml")).write_text(self.text, encoding="utf-8")
            # As for git, the editor is a shell command.
            word = f'"{path}"' if os.name == "nt" else shlex.quote(str(path))
            if subprocess.run(f"{editor} {word}", shell=True, check=False).returncode or not path.exists():
                return "The editor failed, so nothing was changed. Set EDITOR to one that works."
            self.text = path.read_text("utf-8-sig", "replace")
        try:
            self.edited = for_goal(read_split(self._caller, io.BytesIO(self.text.encode()), None)[0]).data
        except InvalidInput as error:
            self.problem = f"{error_text(error.to_dict())}\nEdit it again."
            return self.problem
        self.problem = ""
        return proposal_text(self.edited)
