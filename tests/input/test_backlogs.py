"""Other tools' backlogs, read as plans."""

import json
import unicodedata

import pytest

from inbox import InvalidInput

SPEC_KIT = """\
# Tasks: A shop

- **[P]**: Can run in parallel
- [P] marks such a task

## Phase 1: Setup

- [x] T001 Make the folders
- [ ] T002 [P] [US1] Add the till
- [P] T002a Add the scales
- [ ] **T003** Wire up the Kasse für Öl
  - a note, with key: value
  - [ ] a subtask

## Phase 2: Polish

1. A note

- [ ] T004 [P] Write the docs
- [X] T005 [P] Pick a name

## Phase 3

- [ ] T006 [P] Release

```
- [ ] T999 An example
```
"""
BEADS = [
    {"_type": "memory", "key": "style", "value": "tabs"},
    {"id": "s-old", "title": "Old", "status": "closed"},
    {"id": "s-base", "title": "Base", "description": "{a: 1, key: 2}", "design": "Thin", "priority": 0},
    {"id": "s-epic", "title": "Epic", "issue_type": "epic", "needs": {"s-base": "blocks"}},
    {
        "id": "s-epic.1",
        "title": "Part",
        "priority": 4,
        "needs": {"s-epic": "parent-child", "s-old": "blocks"},
    },
    {
        "id": "s-last",
        "title": "Last",
        "needs": {"s-epic": "blocks", "s-base": "related"},
    },
    {"id": "s-later", "title": "Later", "status": "deferred"},
    {"id": "s-after", "title": "After", "needs": {"s-later": "blocks"}},
    {"id": "s-mail", "title": "Hello", "issue_type": "message"},
]


def beads_line(record):
    edges = [{"depends_on_id": other, "type": kind} for other, kind in record.get("needs", {}).items()]
    return json.dumps({**record, "dependencies": edges}) + "\n"


def issue(number, state="OPEN", repository="o/shop", **fields):
    url = f"https://github.com/{repository}/issues/{number}"
    return {"number": number, "title": f"Issue {number}", "body": "", "state": state, "url": url, **fields}


GITHUB = [
    issue(12, blockedBy={"nodes": [issue(9), issue(3, "CLOSED")]}, labels=[{"name": "prio:p1"}]),
    issue(10, blockedBy={"nodes": [issue(9, repository="o/other")]}),
    issue(9),
    issue(4, "CLOSED"),
]
TASK_MASTER = {
    "master": {
        "tasks": [
            {"id": 1, "title": "Old", "status": "done"},
            {"id": "2", "title": "Base", "status": "pending", "priority": "high", "dependencies": [1]},
            {
                "id": 3,
                "title": "Top",
                "details": None,
                "testStrategy": "Run it",
                "priority": "medium",
                "dependencies": ["2.1"],
                "subtasks": [{"id": 1, "title": "Draw", "status": "done"}, {"id": 2, "title": "Paint"}],
            },
        ]
    },
    "next": {"tasks": [{"id": 1, "title": "Another tag's"}]},
}
RALPH = {
    "description": "A shop",
    "userStories": [
        {"id": "US-4", "title": "Last", "priority": 10, "passes": False},
        {"id": "US-1", "title": "First", "priority": 1, "acceptanceCriteria": ["It adds", "It prints"]},
        {"id": "US-2", "title": "Old", "priority": 2, "passes": True},
    ],
}
TEXTS = {
    "ralph": json.dumps(RALPH, indent=1),
    "markdown": SPEC_KIT,
    "beads": "".join(map(beads_line, BEADS)),
    "github": json.dumps(GITHUB, indent=1),
    "taskmaster": json.dumps(TASK_MASTER, indent=1),
}
# The numbers finished and skipped, and each task's key, priority and dependencies.
EXPECTED = {
    "ralph": (1, 0, "US-1 normal; US-4 normal US-1"),
    "markdown": (
        2,
        0,
        "T002 normal; T002a normal; T003 normal T002 T002a; T004 normal T003; T006 normal T004",
    ),
    "beads": (1, 4, "s-base urgent; s-epic.1 low s-base; s-last normal s-epic.1"),
    "github": (1, 1, "9 normal; 12 high 9"),
    "taskmaster": (1, 0, "2 high; 3 normal 2"),
}


@pytest.fixture
def bring(sqlite_team, tmp_path):
    def bring(text, from_format=None, name="backlog", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return sqlite_team.leader.plan(tmp_path / name, from_format=from_format, pool="p", run="r", **options)

    return bring


def outline(result):
    keys = {thread.thread_id: thread.key for thread in result.threads}
    rows = [" ".join([t.key, t.priority, *sorted(map(keys.get, t.depends_on))]) for t in result.threads]
    return result.finished, result.skipped, "; ".join(rows)


def warned(result, code):
    return " ".join(warning.message for warning in result.warnings if warning.code == code)


@pytest.mark.parametrize("name", TEXTS)
def test_a_backlog_is_read_as_people_save_it_and_added_once(bring, name):
    assert outline(bring(TEXTS[name], name)) == EXPECTED[name]
    for encoding in ("utf-8-sig", "utf-16"):
        again = bring(TEXTS[name].replace("\n", "\r\n").encode(encoding), name)
        assert (again.added, warned(again, "plan_changed"), outline(again)) == ([], "", EXPECTED[name])


@pytest.mark.parametrize("name", TEXTS)
def test_without_its_format_the_hint_names_the_flag(bring, name):
    with pytest.raises(InvalidInput) as refusal:
        bring(TEXTS[name])
    assert f"--from {name}" in refusal.value.hint


@pytest.mark.parametrize(
    ("name", "key", "body"),
    [
        ("markdown", "T003", "- a note, with key: value\n- [ ] a subtask"),
        ("beads", "s-base", "{a: 1, key: 2}\n\n## Design\n\nThin"),
        ("ralph", "US-1", "## Acceptance criteria\n\n- It adds\n- It prints"),
        ("github", "9", "https://github.com/o/shop/issues/9"),
        ("taskmaster", "3", "Run it\n\n## Subtask 1: Draw (done: leave it)\n\n## Subtask 2: Paint"),
    ],
)
def test_texts_and_subtasks_go_in_the_body(bring, sqlite_team, name, key, body):
    bring(TEXTS[name], name)
    assert sqlite_team.leader.show(key).messages[0].body.endswith(body)


def test_what_was_not_brought_is_named(bring):
    result = bring(TEXTS["taskmaster"], "taskmaster", dry_run=True)
    lost = json.dumps({"id": "b", "title": "T", "dependencies": [{"depends_on_id": "99"}]})
    assert "b on 99" in warned(bring(lost, "beads", dry_run=True), "dependency_missing")
    assert "not: next" in warned(result, "backlog_partial")
    assert bring(TEXTS["taskmaster"], "taskmaster", tag="next", dry_run=True).added == ["1"]
    assert "s-after" in warned(bring(TEXTS["beads"], "beads", dry_run=True), "backlog_partial")
    assert "10 (blocked by o/other#9" in warned(bring(TEXTS["github"], "github"), "backlog_partial")
    thirty = json.dumps([issue(number) for number in range(30)])
    assert "default limit" in warned(bring(thirty, "github", dry_run=True), "backlog_partial")
    with pytest.raises(InvalidInput, match="no list items in Markdown: 3"):
        bring("- [ ] One\n\n[ ] Two\n", "markdown", dry_run=True)
    for legend in ("- `[ ]` not started", "> [ ] = open", "| [ ] | Firefox |", "[]string holds them"):
        result = bring(f"- [ ] One\n\n{legend}\n", "markdown", dry_run=True)
        assert "no list items in Markdown: 3" in warned(result, "backlog_partial")


def test_a_plain_checklist_keeps_its_keys_as_it_changes(bring):
    assert bring("* [ ] Buy Öl\n* [ ] Cook\n", name="todo.md").added == ["buy-öl", "cook"]
    grown = unicodedata.normalize("NFD", "* [x] Buy Öl\n* [ ] Cook\n* [ ] Eat\n")
    result = bring(grown, name="todo.md")
    assert (result.added, result.finished) == (["eat"], 1)
    assert "nobody will do them: buy-öl" in warned(result, "plan_changed")


def test_no_break_spaces_and_decimal_points_change_nothing(bring):
    text = SPEC_KIT.replace("## ", "##\xa0").replace("- [", "-\xa0[")
    assert outline(bring(text, "markdown", dry_run=True)) == EXPECTED["markdown"]
    for name, whole in (("beads", '"priority": 0'), ("github", '"number": 12'), ("taskmaster", '"id": 3')):
        assert outline(bring(TEXTS[name].replace(whole, f"{whole}.0"), name, dry_run=True)) == EXPECTED[name]


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        ("\n", "beads", "the file is empty"),
        ('{"id": "a", "title": "A"}\n<<<<<<< HEAD\n', "beads", "merge conflict"),
        ('{\n<<<<<<< HEAD\n"master": {}}', "taskmaster", "merge conflict"),
        ('[{"number": 1}]', "github", "entry 1: it has no `title`"),
        ("Only prose", "markdown", "no checklist"),
    ],
)
def test_a_broken_backlog_is_refused_with_its_cause(bring, text, name, expected):
    with pytest.raises(InvalidInput) as refusal:
        bring(text, name)
    assert expected in refusal.value.message + refusal.value.hint
