"""Reads the plan of a run, and fills in from the flags what its tasks leave out."""

from __future__ import annotations

import re
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from inbox._api.inbox import Inbox
from inbox._errors import InvalidInput
from inbox._input import values
from inbox._input.plan import read_plan
from inbox._results import PlanResult
from inbox._wording import option

# Stand for the run's own pools until the plan has given the run's name.
_WORKERS, _REVIEWERS = "<workers>", "<reviewers>"
_STEPS = {"land": "branch", "reviewer": "reviewer", "review_pool": "review_pool", "max_rounds": "max_rounds"}


class RunPlan:
    """Tasks that name no pool get one of the run's own, so that no other run's agents take them."""

    def __init__(self, inbox: Inbox, options: Mapping[str, Any]) -> None:
        get, self._inbox = options.get, inbox
        values.at_most_one({"reviewer": get("reviewer"), "review_pool": get("review_pool")})
        values.at_most_one({"reviewer": get("reviewer"), "review_with": get("review_with")})
        defaults = {field: options[keyword] for field, keyword in _STEPS.items() if keyword in options}
        if get("review_with"):
            defaults.setdefault("review_pool", _REVIEWERS)
        if isinstance(file := options["file"], str):
            defaults["run"] = Path(file).stem.strip() or None
        self._plan = read_plan(
            inbox._backend.caller,
            file,
            get("run"),
            get("encoding"),
            from_format=get("from_format"),
            tag=get("tag"),
            pool=get("pool", _WORKERS),
            defaults=defaults,
        )
        self.run: str = self._plan.keywords["run"]
        self.own_pool = _pool_name(self.run, "workers")
        pools = {_WORKERS: self.own_pool, _REVIEWERS: _pool_name(self.run, "reviewers")}
        for task in self._plan.keywords["tasks"]:
            task.update(
                {field: pools[task[field]] for field in ("pool", "review_pool") if task.get(field) in pools}
            )
        if "max_rounds" in options and not any(
            task.keys() & {"land", "reviewer", "review_pool"} for task in self._plan.keywords["tasks"]
        ):
            raise InvalidInput(
                f"{option('max_rounds')} needs a review or a landing", "Pass --land BRANCH, or leave it out."
            )

    def apply(self, dry_run: bool = False) -> PlanResult:
        result = self._plan.apply(self._inbox._plan, dry_run)
        # A run serves its pools itself, and says so if one that it cannot serve holds something up.
        result.warnings[:] = [each for each in result.warnings if each.code != "new_agent"]
        return result


def _pool_name(run: str, role: str) -> str:
    plain = re.sub(r"[^a-z0-9._-]+", "-", run.lower()).strip("-")[:40]
    return "-".join(filter(None, [plain, "" if plain == run else f"{zlib.crc32(run.encode()):08x}", role]))
