"""Reads the plan of a run, finds the run's name, and sets its terms from the flags."""

from __future__ import annotations

import re
import zlib
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from inbox._api.session import Session
from inbox._crew.forge.terms import for_request
from inbox._crew.run.posts import own_settings
from inbox._crew.settings import Settings
from inbox._input import values
from inbox._input.plan import read_plan
from inbox._results import PlanResult, Terms

# Stands for the run's name until that is known.
_UNNAMED = "<unnamed>"
# Tools give every feature's file one of these names, in a folder that is named after the feature.
_USUAL_NAMES = ("tasks", "plan", "prd", "todo")


class RunPlan:
    """Tasks that name no pool get one of the run's own, so that no other run's agents take them."""

    def __init__(self, session: Session, flags: Mapping[str, Any], settings: Settings) -> None:
        get, self._session = flags.get, session
        for other in ("review_pool", "review_with", "no_review"):
            values.at_most_one({"reviewer": get("reviewer"), other: get(other)})
        self._plan = read_plan(
            session._backend.caller,
            flags["file"],
            get("run"),
            get("encoding"),
            from_format=get("from_format"),
            tag=get("tag"),
            defaults={"run": _UNNAMED} if isinstance(flags["file"], str) else {},
        )
        self.keywords = keywords = self._plan.keywords
        if keywords["run"] == _UNNAMED:
            source = keywords["source"]
            subjects = {
                str(each.get("key")): str(each.get("subject") or each.get("summary"))
                for each in keywords["tasks"]
            }
            keywords["run"] = session.run_for(source, _names_for(source), subjects)
        self.run: str = keywords["run"]
        pool = values.optional_name(get("pool"), "pool") or _pool_name(self.run, "workers")
        review_pool = get("review_pool") or (
            _pool_name(self.run, "reviewers") if get("review_with") else None
        )
        has_preset = own_settings(settings, pool, {f"pool:{review_pool}"}, lambda news: None).worker.preset
        terms = Terms(
            pool=pool,
            judge_pool=_pool_name(self.run, "judges") if has_preset else None,
            land=settings.branch,
            push=settings.push,
            check="" if get("no_check") else settings.check.command if settings.check else None,
            reviewer="" if get("no_review") else get("reviewer"),
            review_pool=review_pool,
            max_rounds=get("max_rounds"),
        )
        known = session.delivering(self.run)
        keywords["terms"] = for_request(terms, self.run, bool(get("pr")), known, settings.folder)

    def apply(self, dry_run: bool = False) -> PlanResult:
        result = self._plan.apply(self._session._plan, dry_run)
        # A run serves its pools itself, and says so if one that it cannot serve holds something up.
        result.warnings[:] = [each for each in result.warnings if each.code != "new_agent"]
        return result


def _names_for(source: str) -> list[str]:
    """What a file's run may be called, the best first. The last is the file's alone."""
    path = PurePosixPath(source.replace("\\", "/"))
    stem = path.stem.strip()[:100] or "plan"
    names = [stem, *([f"{path.parent.name[:100]}-{stem}"] if path.parent.name else [])]
    if stem.lower() in _USUAL_NAMES and not path.is_absolute() and not path.parent.name.startswith("."):
        names.reverse()
    return [*names, f"{stem}-{zlib.crc32(source.encode()):08x}"]


def _pool_name(run: str, role: str) -> str:
    plain = re.sub(r"[^a-z0-9._-]+", "-", run.lower()).strip("-")[:40]
    return "-".join(filter(None, [plain, "" if plain == run else f"{zlib.crc32(run.encode()):08x}", role]))
