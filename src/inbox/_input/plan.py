"""Reads a plan from the caller's file or mapping, into the plain data that the `plan` rule takes."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from inbox._errors import InboxError, InvalidInput
from inbox._git.files import checkout_root
from inbox._input import files, plan_file, plan_values, values
from inbox._input.caller import Caller
from inbox._input.plan_fields import DEFAULT_FIELDS, TaskReader, fields_of, with_defaults
from inbox._input.plan_tasks import purpose_of
from inbox._input.plan_values import SHAPE, NoTasks, as_text, line_of, problem
from inbox._model import Notice
from inbox._results import PlanResult
from inbox._wording import option

if TYPE_CHECKING:
    from inbox._input.values import File

FORMATS = ("markdown", "beads", "github", "taskmaster", "ralph")
_MOST_FILE_BYTES = 64 << 20
# What a terminal's colours leave in text that was piped or pasted from it.
_COLOUR = re.compile(r"\x1b\[[0-9;:]*[mK]")
_PLAN_FIELD = re.compile(
    r"""(?m)\A\s*(?:\{|\[\s*[{\]"])|^[ \t\xa0-]*["']?(?:tasks|key|summary)["']?[ \t]*:"""
)
_MISPLACED_SPACE = re.compile(rf"""(?m)^[ \t-]*+(?:[\w"']++:)?[{values.NO_BREAK_SPACES}]""")


@dataclass
class Plan:
    """The keywords for the rule, and what the caller's side has to add to the rule's answer."""

    keywords: dict[str, Any]
    warnings: list[Notice] = field(default_factory=list)
    left_out: dict[str, int] = field(default_factory=dict)
    # The file's, if that is Markdown.
    markdown: str | None = None

    def apply(self, rule: Callable[..., PlanResult], dry_run: bool = False) -> PlanResult:
        with _warning_on_error(self.warnings):
            result = rule(**self.keywords, dry_run=dry_run)
        result.warnings[:0] = self.warnings
        vars(result).update(self.left_out)
        return result


def read_plan(
    caller: Caller,
    source: File | Mapping[str, Any],
    run: str | None = None,
    encoding: str | None = None,
    *,
    from_format: str | None = None,
    tag: str | None = None,
    pool: str | None = None,
    defaults: Mapping[str, Any] | None = None,
    within: str | None = None,
) -> Plan:
    """`run` replaces the plan's own. `pool` and `defaults` (with any `run`) fill in what the plan lacks.

    The files that the plan names must lie `within` that folder.
    """
    given = fields_of(defaults or {}, ("run", *DEFAULT_FIELDS), "`defaults`")
    fallback_run = values.optional_label(given.pop("run", None), "run")
    fallback = with_defaults({"pool": values.optional_name(pool, "pool")}, with_defaults(given, {}))
    from_format = None if from_format is None else values.choice(from_format, "from_format", FORMATS)
    if tag is not None and from_format != "taskmaster":
        raise InvalidInput(f"{option('tag')} needs {option('from_format', 'taskmaster')}", "Leave it out.")
    if from_format and isinstance(source, Mapping):
        raise InvalidInput(
            f"{option('from_format')} needs a file", "Pass a path, or a file opened as binary."
        )
    name, text = "", ""
    if not isinstance(source, Mapping):
        name = files.display_name(source)
        text = files.read_text(caller, source, "the plan", _MOST_FILE_BYTES, encoding, plan_values.SPLIT_IT)
        text = _COLOUR.sub("", text)
    plan = Plan({"file": name, "run": values.optional_label(run, "run")})
    if isinstance(source, str | os.PathLike):
        plan.keywords["source"] = _lasting_name(name)
    if within and caller.file_root is None:
        caller = Caller(folder=caller.folder, file_root=within, is_database=caller.is_database)
    reader = TaskReader(caller, os.path.dirname(name), plan.warnings)
    if from_format is None and is_markdown(name, text):
        from_format = "markdown"
    plan.markdown = text if from_format == "markdown" else None
    with _warning_on_error(plan.warnings), plan_values.naming_file(name):
        if from_format:
            _read_backlog(plan, reader, text, from_format, values.optional_label(tag, "tag"), fallback)
        else:
            with _naming_cause(text, name):
                is_json = name.lower().endswith(".json")
                tree = source if isinstance(source, Mapping) else plan_file.parse(text, is_json)
                _read_tasks(plan, reader, tree, fallback, fallback_run)
        plan.keywords.update(run=plan.keywords["run"] or fallback_run, attachments=reader.attachments)
        if plan.keywords["run"] is None:
            raise InvalidInput("the backlog needs a run", f"Name one: {option('run', 'NAME')}.")
    return plan


def _lasting_name(path: str) -> str:
    """The same in every clone of a repository: from the top of the checkout, or else absolute."""
    whole = Path(os.path.abspath(path))
    top = checkout_root(str(whole.parent))
    return (whole.relative_to(top) if top and top == checkout_root(os.getcwd()) else whole).as_posix()


def is_markdown(name: str, text: str) -> bool:
    return name.lower().endswith((".md", ".markdown")) and not _is_plan(text)


def _is_plan(text: str) -> bool:
    """Whether a Markdown file holds just a plan, as when a model's answer is saved."""
    if not re.search(r"""(?i)\bkey["']?\s*:""", text):
        return False
    try:
        tree = plan_file.parse(text, False)
    except InvalidInput:
        return False
    return isinstance(tree, dict) and "tasks" in map(plan_values.field_name, tree)


def _read_tasks(
    plan: Plan, reader: TaskReader, tree: object, fallback: dict[str, Any], fallback_run: str | None
) -> None:
    fields = fields_of(tree, ("run", "goal", "criteria", "context", "defaults", "tasks"), "the plan")
    if plan.keywords["run"] is None and fields.get("run") is not None:
        plan.keywords["run"] = values.label(as_text(fields["run"], "`run`"), "`run`")
    if plan.keywords["run"] is None and fallback_run is None:
        raise InvalidInput("the plan has no `run`", f"Add `run: NAME` or pass {option('run')}. {SHAPE}")
    tasks, line = fields.get("tasks"), line_of(tree, "tasks")
    if not isinstance(tasks, list | tuple) or not tasks:
        raise problem(line, "the plan has no list of `tasks`", SHAPE)
    plan_values.check_task_count(len(tasks), line)
    for name in ("goal", "criteria", "context"):
        if (value := fields.get(name)) is not None:
            with plan_values.naming_place(line_of(tree, name), "the plan"):
                plan.keywords.update(purpose_of(**{name: _texts(value, name)}))
    given, defaults_line = fields.get("defaults"), line_of(tree, "defaults")
    own = fields_of({} if given is None else given, DEFAULT_FIELDS, "`defaults`", defaults_line)
    with plan_values.naming_place(defaults_line, "`defaults`"):
        defaults = with_defaults(own, fallback)
    plan.keywords["tasks"] = [reader.task(each, at, defaults, line) for at, each in enumerate(tasks, 1)]


def _texts(value: object, name: str) -> str | list[str]:
    if name != "criteria":
        return as_text(value, f"`{name}`")
    given = value if isinstance(value, list | tuple) else [value]
    return [as_text(each, "each of `criteria`") for each in given if not plan_values.is_null(each)]


def _read_backlog(
    plan: Plan, reader: TaskReader, text: str, from_format: str, tag: str | None, fallback: dict[str, Any]
) -> None:
    from inbox._input.backlogs import formats

    backlog = formats.read(text, from_format, tag)
    if from_format == "markdown" and not backlog.items:
        if re.search(r"(?m)^tasks:", text) and re.search(r"\bkey:", text):
            raise plan_values.unclear(
                None, "it holds YAML that is no whole plan", "Save that alone as plan.yaml."
            )
        raise _no_tasks(text)
    plan.warnings += backlog.warnings
    states = Counter(item.state for item in backlog.items)
    plan_values.check_task_count(states["open"])
    plan.left_out = {"finished": states["finished"], "skipped": states["skipped"]}
    to_do = [item for item in backlog.items if item.state == "open"]
    finished = backlog.also_finished.union(item.key for item in backlog.items if item.state == "finished")
    plan.keywords.update(
        tasks=[reader.task(formats.as_task(item), None, fallback, None) for item in to_do],
        finished=sorted(finished),
        is_backlog=True,
        **purpose_of(context=backlog.context),
    )


def _no_tasks(text: str) -> NoTasks:
    error = NoTasks(
        "it holds no tasks: no checklist, and no list of `tasks`",
        f"Write each task as a list item with a box (- [ ] Do this), or {plan_values.PLANNER}.",
    )
    error.text = text.strip()
    return error


@contextmanager
def _naming_cause(text: str, name: str) -> Iterator[None]:
    """If the file is no plan because it is a backlog or prose, or for a space that nobody sees, says that."""
    try:
        yield
    except InvalidInput as error:
        from inbox._input.backlogs.formats import likely_format

        if (likely := likely_format(text)) is None:
            is_data = name.lower().endswith((".yaml", ".yml", ".json", ".jsonl", ".toml", ".csv"))
            if text.strip() and not is_data and not _PLAN_FIELD.search(text):
                raise _no_tasks(text) from None
            if not text.lstrip().startswith("{") and (space := _MISPLACED_SPACE.search(text)):
                raise problem(
                    text.count("\n", 0, space.end()) + 1,
                    f"a no-break space stands where a plain one is needed ({error.message})",
                    values.RETYPE_SPACES,
                ) from None
            raise
        flags = f"{option('from_format', likely)} {option('pool', 'NAME')} {option('run', 'NAME')}"
        raise InvalidInput(
            f"this is not a plan, but looks like a {likely} backlog", f"Pass {flags}."
        ) from None


@contextmanager
def _warning_on_error(warnings: list[Notice]) -> Iterator[None]:
    """Adds the warnings to a refusal too, since what was not read may be its cause."""
    try:
        yield
    except InboxError as error:
        error.warnings[:0] = warnings
        raise
