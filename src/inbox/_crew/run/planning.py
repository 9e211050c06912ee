"""Reads the plan or the goal of a run, finds the run's name, and sets its terms from the flags."""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from inbox._api.session import Session
from inbox._crew.forge.terms import for_request
from inbox._crew.run.posts import own_settings
from inbox._crew.settings import Settings
from inbox._errors import InvalidInput, quoted
from inbox._input import files, values
from inbox._input.plan import Plan, read_plan
from inbox._input.plan_tasks import purpose_of
from inbox._input.plan_values import NoTasks
from inbox._model import Notice
from inbox._results import PlanResult, Terms
from inbox._wording import TEXT, option

# Stands for the run's name until that is known.
_UNNAMED = "<unnamed>"
# Tools give every feature's file one of these names, in a folder that is named after the feature.
_USUAL_NAMES = ("tasks", "plan", "prd", "todo")
_MOST_GOAL_BYTES = 1 << 20
# A goal's run is named after its first words, apart from these.
_SMALL_WORDS = ("a", "an", "and", "the", "to", "of", "for", "in", "on", "with", "that")


class RunPlan:
    """Tasks that name no pool get one of the run's own, so that no other run's agents take them."""

    def __init__(self, session: Session, flags: Mapping[str, Any]) -> None:
        get, self._session, self._flags = flags.get, session, flags
        for other in ("review_pool", "review_with", "no_review"):
            values.at_most_one({"reviewer": get("reviewer"), other: get(other)})
        self.goal, self.is_read_otherwise = self._given_goal(), False
        try:
            self._plan = self._for_goal(self.goal) if self.goal else self._from_file()
        except NoTasks as prose:
            if not prose.text:
                raise
            self.goal, self._plan = prose.text, self._for_goal(prose.text)
        self.keywords = self._plan.keywords
        self.run: str = self.keywords["run"]

    def _given_goal(self) -> str | None:
        goal, file = self._flags.get("goal"), self._flags.get("file")
        if (goal is None) == (file is None):
            raise InvalidInput(
                "run needs a PLAN or a --goal, and not both",
                'For example: inbox run --goal "Add refunds to the till", in quotes. Or: inbox run plan.yaml',
            )
        if goal is None:
            if (
                isinstance(file, str)
                and " " in file
                and not (os.path.exists(file) or PurePosixPath(file).suffix)
            ):
                hint = f"If that is what you want done, give it as {option('goal', TEXT)}."
                raise InvalidInput(f"there is no plan named {quoted(file)}", hint)
            return None
        # A file's mistyped name must not be planned as if it were a wish.
        if os.path.isfile(goal) or re.fullmatch(r"(?i)\S+\.(md|markdown|txt|rst)", goal):
            caller, encoding = self._session._backend.caller, self._flags.get("encoding")
            goal = files.read_text(caller, goal, "the goal", _MOST_GOAL_BYTES, encoding)
        if not any(map(str.isalnum, goal)):
            raise InvalidInput("the goal is empty", "Say what you want, or name a file that does.")
        return str(goal)

    def _for_goal(self, text: str) -> Plan:
        goal = purpose_of(text.replace("\r\n", "\n"))["goal"]
        run = values.optional_label(self._flags.get("run"), "run")
        run = run or self._session.run_for_goal(goal, _names_for_goal(goal))
        return Plan({"run": run, "goal": goal, "tasks": [], "accepts_unseen": bool(self._flags.get("yes"))})

    def _from_file(self) -> Plan:
        get, session = self._flags.get, self._session
        plan = read_plan(
            session._backend.caller,
            self._flags["file"],
            get("run"),
            get("encoding"),
            from_format=get("from_format"),
            tag=get("tag"),
            defaults={"run": _UNNAMED} if isinstance(get("file"), str) else {},
        )
        if earlier := self._earlier_run(plan):
            self.is_read_otherwise = True
            return Plan({"run": earlier, "tasks": []})
        if (keywords := plan.keywords)["run"] == _UNNAMED:
            source = keywords["source"]
            subjects = {
                str(each.get("key")): str(each.get("subject") or each.get("summary"))
                for each in keywords["tasks"]
            }
            keywords["run"] = session.run_for(source, _names_for(source), subjects)
        return plan

    def _earlier_run(self, plan: Plan) -> str | None:
        """The run that 0.2.0 left unfinished, if it found other tasks in this Markdown file."""
        text, source, run = plan.markdown, plan.keywords.get("source"), plan.keywords["run"]
        if not (text and source):
            return None
        run = PurePosixPath(source).stem.strip() if run == _UNNAMED else run
        keys = [
            *(str(each.get("key")) for each in plan.keywords["tasks"]),
            *plan.keywords.get("finished", ()),
        ]
        return run if run and self._session.is_read_otherwise(run, text, keys) else None

    def set_terms(self, settings: Settings) -> None:
        get, session, keywords = self._flags.get, self._session, self.keywords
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
        if self.is_read_otherwise:
            message = (
                "an earlier release divided this file into other tasks, and this finishes those as they are"
            )
            result.warnings.append(Notice(code="plan_changed", message=message))
        return result


def _names_for(source: str) -> list[str]:
    """What a file's run may be called, the best first. The last is the file's alone."""
    path = PurePosixPath(source.replace("\\", "/"))
    stem = path.stem.strip()[:100] or "plan"
    names = [stem, *([f"{path.parent.name[:100]}-{stem}"] if path.parent.name else [])]
    if stem.lower() in _USUAL_NAMES and not path.is_absolute() and not path.parent.name.startswith("."):
        names.reverse()
    return [*names, f"{stem}-{zlib.crc32(source.encode()):08x}"]


def _names_for_goal(goal: str) -> list[str]:
    words = [each[:20] for each in re.findall(r"[^\W_]+", goal[:1000].lower()) if each not in _SMALL_WORDS]
    stem = "-".join(words[:3]) or "goal"
    return [stem, *(f"{stem}-{n}" for n in range(2, 10)), f"{stem}-{zlib.crc32(goal.encode()):08x}"]


def _pool_name(run: str, role: str) -> str:
    plain = re.sub(r"[^a-z0-9._-]+", "-", run.lower()).strip("-")[:40]
    return "-".join(filter(None, [plain, "" if plain == run else f"{zlib.crc32(run.encode()):08x}", role]))
