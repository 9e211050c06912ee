"""Plans as people write them: what the tasks are, and which text reaches each."""

import json

import pytest

from inbox import InvalidInput
from inbox._input.config import read_config
from inbox._input.plan import read_plan
from inbox._input.plan_values import NoTasks


@pytest.fixture
def read(sqlite_team, tmp_path):
    def read(text, name="plan.md", from_format=None):
        (tmp_path / name).write_text(text, encoding="utf-8")
        caller = sqlite_team.leader._backend.caller
        return read_plan(caller, tmp_path / name, "r", pool="p", from_format=from_format).keywords

    return read


def graph(plan):
    return "; ".join(
        " ".join([task["key"], *(key for key in task["depends_on"] if key not in plan["finished"])])
        for task in plan["tasks"]
    )


def jsonl(*records):
    return "\n".join(json.dumps({"title": record["id"], **record}) for record in records)


def edge(other, kind):
    return {"dependencies": [{"depends_on_id": other, "type": kind}]}


SHAPES = {
    "# P\n### Task 1: A\nx\n### Task 2: B\n## Finally\n- [ ] All is committed": "task-1; task-2 task-1",
    "## Before merging\n- [ ] Read the guide\n## Task 1: A\nx": "task-1",
    "## Task 1: A\nx\n## Before opening a PR\n- [ ] Lint is clean": "task-1",
    "## Task 1: A\n- [x] Step\n## Task 2: B\n- [x] One\n- [ ] Two\n## Task 3: C (done)": "task-2",
    "## Till\n- [ ] Step 1: x\n- [ ] Step 2: y\n## Scales\n- [ ] Step 1: x": "till; scales till",
    "### US-001: A\n**Acceptance Criteria:**\n- [ ] x\n### US-002: B\n- [ ] y": "US-001; US-002 US-001",
    "## Task 1\n- [ ] T001 A\n- [ ] T002 B": "T001; T002 T001",
    "# Add refunds\nWhy\n## Acceptance criteria\n- [ ] x\n- [ ] y": "add-refunds",
    "---\nid: B-2\ntitle: Fix #7\nstatus: To Do\nassignee: @me\n---\n## Plan\n- [ ] x\n- [ ] y": "B-2",
    "---\nid: B-2\ntitle: A\nstatus: Done\n---\nText": "",
    "## Tasks\n- [ ] A\n## Definition of done\n- [ ] It works": "a",
    "- [ ] 1. Till\n- [ ] 1.1 (P) A\n- [ ] 1.2* (P) B\n- [ ] 2. C": "1.1; 1.2; 2 1.1 1.2",
    "- [ ] 1. Till\n  - Make it\n- [ ] 1.1 (P) A\n- [ ] 1.2 (P) B\n  - _Depends: 1.1_": "1; 1.1 1; 1.2 1 1.1",
    "- [ ] 1. Buy\n- [ ] 2. Cook": "1-buy; 2-cook 1-buy",
    "- [x] Till\n  - [x] A\n  - [ ] B\n- [-] Gone\n  - [ ] C\n- [ ] Scales": "till; scales till",
    "- [ ] A\n\x1b[32m- [ ] B\x1b[0m\n- \x1b[1;31m[ ]\x1b[m C": "a; b a; c b",
}


@pytest.mark.parametrize("text", SHAPES)
def test_the_tasks_of_a_markdown_file(read, text):
    assert graph(read(text)) == SHAPES[text]


def test_text_reaches_the_tasks_that_it_concerns_and_stays_out_of_their_bodies(read):
    plan = read(
        "# Shop\nRule\n## One\nGoal\n### Tests\n- [ ] A\n  - own\n\nBetween\n\n- [ ] B\n\nCheckpoint\n\n---\n"
        "### Hints\nHint\n## Two\n- [ ] C\n## Notes\nNote\n"
    )
    assert plan["context"] == "# Shop\nRule\n\n## Notes\nNote"
    a, b, c = plan["tasks"]
    assert [task.get("body") for task in plan["tasks"]] == ["- own", None, None]
    assert a["context"] == b["context"]
    assert a["context"] == (
        '## One\nGoal\n\n### Hints\nHint\n\n### Tests\n\nBetween "A" and "B":\n\nBetween\n\n'
        'After "B":\n\nCheckpoint'
    )
    assert c["context"] == "## Two"


def test_a_heading_keeps_its_steps_with_their_text_and_code(read):
    steps = "Files: a.py\n\n- [ ] **Step 1: Write**\n\nRound up.\n\n```sh\n# Task 9: no\n```"
    plan = read(f"# P\nGoal\n## Chunk\nWhy\n### Task 1: Totals\n\n{steps}\n\n---\n")
    [task] = plan["tasks"]
    assert (task["summary"], task["body"], task["context"]) == ("Totals", steps, "## Chunk\nWhy")
    assert plan["context"] == "# P\nGoal"


def test_the_rest_of_a_task_that_nested_code_let_out_still_reaches_it(read):
    nested = "```markdown\n```sh\nls\n```\n## Usage\nThe rest\n"
    first, _ = read(f"# P\n### Task 1: A\n{nested}### Task 2: B\n")["tasks"]
    assert first["context"].endswith("## Usage\nThe rest")


def test_much_text_between_tasks_goes_to_its_neighbours_only(read):
    text = "".join(f"- [ ] Do {n}\n\nText {n} {'.' * 200}\n\n" for n in range(500))
    tasks = read(text)["tasks"]
    assert all(f"Text {n} " in task["context"] for n, task in enumerate(tasks))
    assert sum(len(task["context"]) for task in tasks) < 3 * len(text)
    with pytest.raises(InvalidInput, match="shares more than 64 KiB"):
        read(f"## One\n{'x' * 70_000}\n- [ ] A\n## Two\n- [ ] B")


@pytest.mark.parametrize(
    "text",
    [
        "## Task 1: A\nx\n## Later\n- [ ] Add scales",
        "## Task 1: A\nx\n## After the release\n- [ ] Move the customers",
        "## 1. A\nx\n## 2. B\ny\n## Before merging\n- [ ] Lint is clean",
        "## Task 1: A\nx\n## Before launch\n- [ ] Move the customers",
        "## Step 1: A\nx\n## Step 2: B\ny\n## Verification\n- [ ] It works",
        "## A\n### Acceptance criteria\n- [ ] x\n## B\n### Acceptance criteria\n- [ ] y",
        "- [ ] A\n\n```\ncode\n- [ ] B\n",
    ],
)
def test_an_unclear_shape_is_refused_with_the_planner(read, text):
    with pytest.raises(InvalidInput, match=r"line \d+: it is unclear") as refusal:
        read(text)
    assert "inbox run --goal" in refusal.value.hint
    assert not isinstance(refusal.value, NoTasks)


@pytest.mark.parametrize("name", ["goal.md", "goal.txt", "GOAL"])
@pytest.mark.parametrize("text", ["Add refunds, see #77", "Goal: refunds\nAlso: docs: all", "# Refunds\n- a"])
def test_prose_is_offered_as_a_goal(read, name, text):
    with pytest.raises(NoTasks) as refusal:
        read(f"{text}\n", name)
    assert refusal.value.text == text


@pytest.mark.parametrize(
    ("name", "text"),
    [("p.yaml", "Add refunds"), ("p.txt", "tasks:\n- key: [a"), ("p.md", "tasks:\n- key: [a"), ("p.md", " ")],
)
def test_a_broken_plan_is_no_goal(read, name, text):
    with pytest.raises(InvalidInput) as refusal:
        read(text, name)
    assert not isinstance(refusal.value, NoTasks)


def test_beads_offers_only_what_is_ready(read):
    text = jsonl(
        {"id": "free", "defer_until": "2001-01-01T00:00:00Z"},
        {"id": "blocked", "status": "blocked"},
        {"id": "under-blocked", **edge("blocked", "parent-child")},
        {"id": "begun", "status": "in_progress"},
        {"id": "under-begun", **edge("begun", "parent-child")},
        {"id": "later", "defer_until": "2999-01-01"},
        {"id": "wisp", "ephemeral": True},
        {"id": "fallback", **edge("free", "conditional-blocks")},
        {"id": "won", "status": "closed", "close_reason": "Fixed the timeout"},
        {"id": "needless", **edge("won", "conditional-blocks")},
        {"id": "lost", "status": "closed", "close_reason": "Failed twice"},
        {"id": "needed", **edge("lost", "conditional-blocks")},
    )
    assert graph(read(text, "issues.jsonl", "beads")) == "free; under-begun; needed"


def test_task_master_offers_only_what_is_ready(read):
    statuses = ["pending", "in-progress", "review", "blocked", "cancelled", "done"]
    tasks = [{"id": status, "title": "T", "status": status} for status in statuses]
    tasks += [
        {"id": f"after-{each}", "title": "T", "dependencies": [each]} for each in (*statuses[-2:], "lost")
    ]
    plan = read(json.dumps({"tasks": tasks}), "tasks.json", "taskmaster")
    assert graph(plan) == "pending; in-progress; after-done"


def test_beads_holds_what_waits_for_another_project_and_not_what_waits_for_nothing(read):
    epic = {"id": "e", "issue_type": "epic", **edge("external:till:refunds", "blocks")}
    issues = [{"id": "part", **edge("e", "parent-child")}, {"id": "free", **edge("deleted", "blocks")}]
    assert [each["key"] for each in read(jsonl(epic, *issues), "i.jsonl", "beads")["tasks"]] == ["free"]


def test_an_epic_and_comments_reach_the_task(read):
    epic = {"id": "e", "issue_type": "epic", "description": "Whole cents"}
    part = {"id": "p", "description": "Own", "comments": [{"author": "ann", "text": "No tax"}]}
    [task] = read(jsonl(epic, {**part, **edge("e", "parent-child")}), "i.jsonl", "beads")["tasks"]
    assert task["body"] == "Own"
    assert task["context"] == "# Part of e: e\n\nWhole cents\n\n## Comment by ann\n\nNo tax"
    long = {"number": 1, "title": "T", "comments": [{"author": {"login": "ann"}, "body": "x" * 70_000}]}
    [task] = read(json.dumps([long]), "i.json", "github")["tasks"]
    assert task["body"] == f"## Comment by ann\n\n{'x' * 70_000}"


@pytest.mark.parametrize(
    ("written", "whole"),
    [
        ('  summary: Drop "all" #77 lists', 'Drop "all" #77 lists'),
        ("  summary: Use C # 12", "Use C # 12"),
        ("  summary: Fix  #77", "Fix  #77"),
        ("  summary: #77 is broken", "#77 is broken"),
        ("  body: Drop what\n    #77 lists", "Drop what #77 lists"),
        ("  summary: Drop it  #soon", "Drop it  #soon"),
        ("  check: grep -c #include a.c", "grep -c #include a.c"),
        ("  payload:\n    colour: #fff", "#fff"),
        ("  depends_on: #b", "#b"),
        ("  depends_on: b #12", "b #12"),
        ("  body:\n    # Steps\n    Do it", "# Steps Do it"),
        ("  body: Do it\n    ## Steps", "Do it ## Steps"),
        ("goal: Close #77", "Close #77"),
        ("criteria:\n- It is #fff", "It is #fff"),
    ],
)
def test_text_that_yaml_would_cut_is_refused_with_the_form_to_paste(read, written, whole):
    with pytest.raises(InvalidInput, match=r"line \d: YAML would drop") as refusal:
        read(f"tasks:\n- key: a\n{written}\n", "plan.yaml")
    assert json.dumps(whole) in refusal.value.hint


def test_a_first_word_that_yaml_would_take_for_an_anchor_is_refused_unless_it_is_used_as_one(read):
    text = "tasks:\n- key: a\n  pool: &unused p\n  summary: &more work\n"
    with pytest.raises(InvalidInput, match="line 4: YAML would drop '&more' as an anchor"):
        read(text, "plan.yaml")
    assert read(f"{text}  body: *more", "plan.yaml")["tasks"][0]["body"] == "work"


def test_real_comments_pass(read):
    text = (
        "# Top\ntasks: # all\n- key: a # first\n  summary: Do it  # soon\n  # Own line\n  body: 'a #1' # b\n"
        "  pool: p #fast\n  check: make # all\n  context:  # why\n    Because\n"
    )
    [task] = read(text, "plan.yaml")["tasks"]
    assert (task["summary"], task["body"]) == ("Do it", "a #1")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("p.yaml", "tasks:\n- key: a\n\xa0\xa0summary: A"),
        ("p.yaml", "tasks:\n-\xa0key: a\n  summary: A"),
        ("p.yaml", "tasks:\n- key: a\n  summary:\xa0A"),
        ("p.json", '{"tasks":\xa0[{"key": "a", "summary": "A"}]}'),
    ],
)
def test_a_no_break_space_is_named_as_the_cause(read, name, text):
    with pytest.raises(InvalidInput, match=r"line \d: .*no-break space"):
        read(text, name)


@pytest.mark.parametrize(
    ("text", "is_named"),
    [('check =\xa0"a"', True), ('check = "make\xa0test"', True), ('check = "a\xa0b"\nx', False)],
)
def test_a_no_break_space_is_named_in_the_settings(tmp_path, text, is_named):
    (tmp_path / "inbox.toml").write_text(text, encoding="utf-8")
    with pytest.raises(InvalidInput) as refusal:
        read_config(str(tmp_path))
    assert ("no-break space" in refusal.value.message) is is_named
