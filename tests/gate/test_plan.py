"""What an agent may do to its run's plan. The task `a` is its own, and `z` is done."""

import json

import pytest

from inbox._gate.plan import Planned
from support.gate import Link

LIST = "Notes\n\n- [ ] T001 Make a\n- [ ] T002 Make b\n  - with care\n"
TASKS = "goal: A till\ntasks:\n- {key: a, summary: A}\n- {key: b, summary: B, reviewer: pat}\n"
FILES = TASKS + "- {key: c, body_file: ../c.md}\n- {key: z, body_file: z.md}\n"
WHOLE = "the run's plan"


def tagged(**statuses):
    tasks = [{"id": key, "title": key, "status": status} for key, status in statuses.items()]
    return json.dumps({"shop": {"metadata": {}, "tasks": tasks}, "master": {"tasks": []}})


def stories(description="A till", **own):
    return json.dumps({"description": description, "userStories": [{"id": "a", **own}, {"id": "b"}]})


def needs_approval(project, path, before, changes):
    project.start({"c.md": "Make c\n", "plans/z.md": "Make z\n", path: before})
    plan = Planned(path, lambda keys: [each for each in keys if each not in ("a", "z", "T001")])
    return {
        name: why.removeprefix("what the run's plan says of ")
        for name, why in project.examine(changes, plan=plan).protected.items()
    }


@pytest.mark.parametrize(
    ("path", "before", "after", "why"),
    [
        ("todo.md", LIST, LIST.replace("[ ]", "[x]", 1), None),
        ("todo.md", LIST, LIST.replace("- [ ] T001 Make a\n", ""), None),
        ("todo.md", LIST, f"More notes\n{LIST}\nT001 went well\n", None),
        ("todo.md", LIST, f"{LIST}- [ ] T003 Something that came up\n", "T003"),
        ("todo.md", LIST, LIST.replace("Notes", "Anything goes"), "T002"),
        ("prd.json", stories(), stories(passes=True, notes="Went well"), None),
        ("prd.json", stories(), stories("Anything goes"), "b"),
        ("todo.md", LIST, "\ufeff" + LIST.replace("\n", "\r\n"), None),
        ("todo.md", LIST, LIST.replace("[ ]", "[x]"), "T002"),
        ("todo.md", LIST, LIST.replace("  - with care\n", ""), "T002"),
        ("todo.md", LIST, LIST.partition("- [ ] T002")[0], "T002"),
        ("todo.md", LIST, "tasks:\n- {key: T002, artifact: /etc/passwd}\n", WHOLE),
        ("todo.md", LIST, None, WHOLE),
        ("plan.yaml", TASKS, f"# A comment\n{TASKS}", None),
        ("plan.yaml", TASKS, TASKS.replace("- {key: a, summary: A}\n", ""), None),
        ("plan.yaml", TASKS, TASKS.partition("- {key: b")[0], "b"),
        ("plan.yaml", TASKS, TASKS.replace(", reviewer: pat", ""), WHOLE),
        ("plan.yaml", TASKS, TASKS.replace("summary: A", "summary: A, artifact: /etc/passwd"), WHOLE),
        ("plan.yaml", TASKS, TASKS.replace("A till", "Nothing"), WHOLE),
        ("plan.yaml", TASKS, TASKS + "- {key: c, summary: C}\n", WHOLE),
        ("plan.yaml", TASKS, "tasks: [", WHOLE),
        ("tasks.json", tagged(a="pending", b="pending"), tagged(a="done", b="pending"), None),
        ("tasks.json", tagged(a="pending", b="pending"), tagged(a="done", b="deferred"), "b"),
    ],
)
def test_an_edit_to_the_plan(project, path, before, after, why):
    assert needs_approval(project, path, before, {path: after}) == ({path: why} if why else {})


def test_an_edit_to_a_plan_behind_a_link(project):
    project.start({"real.md": LIST})
    changes = {"real.md": LIST.replace("[ ]", "[x]")}
    assert needs_approval(project, "todo.md", Link("real.md"), changes) == {"real.md": "T002"}


def test_an_edit_to_a_file_that_holds_another_tasks_words(project):
    changes = {"c.md": "Do nothing\n", "plans/z.md": "Done\n"}
    assert needs_approval(project, "plans/plan.yaml", FILES, changes) == {"c.md": "c"}
