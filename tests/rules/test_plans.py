import json
import sys

import pytest
from evidence import SOAK

from inbox import Inbox, InvalidInput, NotFound

PLAN = """\
run: release
tasks:
  - key: docs
    summary: Write the docs
    pool: writers
    depends_on: [no, 1.10]
  - key: no
    summary: Norwegian strings
    to: worker-a
    priority: high
    max_attempts: 5
    payload: {lang: no, count: 2, ratio: 0.5, on: true, none: null, quoted: "2"}
  - key: 1.10
    body: |
      Bump the version
      in two places
    to: worker-a
    depends_on: no
"""
BOMB = "a: &a [x,x,x,x,x,x,x,x,x]\n" + "".join(
    f"{name}: &{name} [{','.join([f'*{before}'] * 9)}]\n"
    for before, name in zip("abcdefghij", "bcdefghijk", strict=True)
)


def task(key, **fields):
    return {"key": key, "summary": "s", "pool": "p", **fields}


def applied(team, tmp_path, data, name="plan.yaml", **options):
    (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return team.leader.plan(tmp_path / name, **options)


@pytest.mark.parametrize(
    "data",
    [
        PLAN,
        PLAN.encode("utf-8-sig"),
        PLAN.replace("\n", "\r\n").encode("utf-16"),
        f"---\n{PLAN}...\n---\n",
        f"```yaml\n{PLAN}```\n",
    ],
    ids=["plain", "BOM", "UTF-16 and CRLF", "document markers", "Markdown fence"],
)
def test_a_plan_is_read_as_people_save_it(team, tmp_path, data):
    docs, no, version = applied(team, tmp_path, data).threads
    assert [each.key for each in (docs, no, version)] == ["docs", "no", "1.10"]
    assert (docs.depends_on, version.depends_on) == ([no.thread_id, version.thread_id], [no.thread_id])
    assert (no.priority, no.max_attempts, no.ready, docs.ready, docs.run_id) == (
        "high",
        5,
        True,
        False,
        "release",
    )
    assert team.nobody.show(version.thread_id).messages[0].body == "Bump the version\nin two places\n"
    payload = team.nobody.show(no.thread_id).messages[0].payload_json
    assert payload == {"lang": "no", "count": 2, "ratio": 0.5, "on": True, "none": None, "quoted": "2"}


def test_json_with_tabs_numbers_and_escapes(sqlite_team, tmp_path):
    text = json.dumps(
        {"run": "r", "tasks": [task(1.5, summary="😀", to=None), task(2, depends_on=1.5)]}, indent="\t"
    )
    first, second = applied(sqlite_team, tmp_path, text.replace("1.5", "1.50"), "plan.json").threads
    assert (first.key, first.subject, second.depends_on) == ("1.50", "😀", [first.thread_id])


def test_anchors_and_files_beside_the_plan(sqlite_team, tmp_path):
    (tmp_path / "brief.md").write_text("From a file")
    text = "run: r\ntasks:\n- &base {key: a, pool: p, body-file: brief.md}\n- {<<: *base, key: b}\n"
    assert [each.subject for each in applied(sqlite_team, tmp_path, text).threads] == ["From a file"] * 2


def test_applying_again_adds_new_keys_and_says_what_changed(team):
    first = team.leader.plan({"run": "r", "tasks": [task("a"), task("b")]})
    assert team.leader.plan({"run": "r", "tasks": [task("a"), task("b")]}).warnings == []
    outside = team.sent()
    again = team.leader.plan(
        {"run": "r", "tasks": [task("a", body="new"), task("c", depends_on=["b", outside])]}
    )
    assert (again.added, again.threads[0].thread_id) == (["c"], first.threads[0].thread_id)
    assert again.threads[1].depends_on == [first.threads[1].thread_id, outside]
    assert [(each.code, each.message.endswith(": a")) for each in again.warnings] == [("plan_changed", True)]


@pytest.mark.not_over_http
def test_a_dry_run_and_a_bad_plan_write_nothing(db):
    with Inbox(db, agent="leader") as leader:
        plan = {"run": "r", "tasks": [task("a")]}
        assert leader.plan(plan, dry_run=True).added == ["a"]
        with pytest.raises(InvalidInput):
            leader.plan({"run": "r", "tasks": [task("a", depends_on="none")]})
        with pytest.raises(NotFound):
            leader.list()
        leader.init()
        assert leader.plan(plan, dry_run=True).dry_run
        assert leader.list().threads == []


BAD = {
    "unknown field": (
        PLAN.replace("priority", "priorty"),
        "line 10: task 2 (no) has the unknown field 'priorty'",
    ),
    "duplicate key": (PLAN.replace("key: docs", "key: no"), "line 7: task 2 (no) repeats the key of task 1"),
    "duplicate field": (PLAN + "    to: other\n", "line 19: the field 'to' appears twice"),
    "cycle": (
        PLAN.replace("priority: high", "depends_on: docs"),
        "cycle of dependencies: docs -> no -> docs",
    ),
    "unknown dependency": (PLAN.replace("1.10]", "1.1]"), "line 3: task 1 (docs) depends on '1.1'"),
    "bad value": (PLAN.replace("high", "hgh"), "line 7: task 2 (no): `priority` cannot be 'hgh'"),
    "no recipient": (
        PLAN.replace("    pool: writers\n", ""),
        "line 3: task 1 (docs) has no recipient",
    ),
    "no key": (PLAN.replace("key: docs", "subject: x"), "line 3: task 1 has no key"),
    "no run": (PLAN.replace("run: release", ""), "no `run`"),
    "colon in text": (PLAN.replace("Write the", "Docs: write"), "line 4: not valid YAML"),
    "two documents": (PLAN + "---\n" + PLAN, "line 20: a second YAML document"),
    "no-break space": (PLAN.replace("to: ", "to:\xa0", 1), "line 10: not valid YAML"),
    "tab": (PLAN.replace("    pool", "\tpool"), "in '\\tpool: writers'"),
    "tag": (PLAN.replace("Write", "!Write"), "line 4: '!Write' is read as a YAML tag"),
    "empty": ("", "no `run`"),
    "a list": ("- a\n", "not a mapping"),
    "runaway aliases": (BOMB, "line 7: the plan, with its aliases expanded, is too large"),
    "alias of itself": ("a: &a [*a]", "line 1: the alias *a"),
    "very deep": ("a: " + "[" * 200, "nested too deeply"),
    "very deep JSON": ("[" * 100_000, "nested too deeply"),
    "duplicate JSON field": (
        '{"run": "r", "tasks": [{"key": "a", "key": "b"}]}',
        "task 1 (b) has the field 'key' twice",
    ),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_plan_names_its_place(sqlite_team, tmp_path, case):
    text, expected = BAD[case]
    with pytest.raises(InvalidInput) as refusal:
        applied(sqlite_team, tmp_path, text)
    assert expected in refusal.value.message
    assert "plan.yaml" in refusal.value.message
    assert sqlite_team.nobody.list().threads == []


def test_the_longest_chain_applies_and_fails_without_recursion(sqlite_team):
    leader = sqlite_team.leader
    length = 10_000 if SOAK else sys.getrecursionlimit() + 200
    tasks = [task(n, depends_on=[n + 1] if n < length - 1 else []) for n in range(length)]
    with pytest.raises(InvalidInput, match="the limit is 10000"):
        leader.plan({"run": "r", "tasks": [task(n) for n in range(10_001)]})
    leader.cancel(leader.plan({"run": "r", "tasks": tasks}).threads[-1].thread_id)
    assert leader.status().unread == 11  # ten notices, and one that counts the rest


def test_defaults_fill_in_what_a_task_lacks(sqlite_team, tmp_path):
    text = """
run: r
defaults: {pool: coders, priority: high, reviewer: ann}
tasks:
  - {key: plain, summary: s}
  - {key: own, summary: s, to: bob, priority: medium, review_pool: readers}
  - {key: unreviewed, summary: s, reviewer: null}
"""
    threads = applied(sqlite_team, tmp_path, text, pool="ignored").threads
    assert [(t.pool, t.assigned_to, t.priority, t.reviewer, t.review_pool) for t in threads] == [
        ("coders", None, "high", "ann", None),
        (None, "bob", "normal", None, "readers"),
        ("coders", None, "high", None, None),
    ]


def test_an_oversized_plan_or_artifact_gets_advice_that_fits(sqlite_team, tmp_path):
    with open(big := tmp_path / "big", "wb") as file:
        file.truncate(65 << 20)
    for plan, advice in ((big, "Split it"), ({"run": "r", "tasks": [task("a", artifact=str(big))]}, "URL")):
        with pytest.raises(InvalidInput, match="over the limit") as refusal:
            sqlite_team.leader.plan(plan)
        assert advice in refusal.value.hint and "ttach" not in refusal.value.hint


def test_large_plans_fit_in_little_memory_and_few_descriptors(sqlite_team, sqlite_cli, tmp_path):
    resource = pytest.importorskip("resource")

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (256 << 20, 256 << 20))
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    def plan(text):
        (tmp_path / "plan.json").write_text(text)
        return sqlite_cli("plan", "plan.json", "--agent", "leader", preexec_fn=limit)

    (tmp_path / "shared").write_bytes(bytes(2 << 20))
    sharing = [task(n, artifact="shared") for n in range(300)]
    assert len(plan(json.dumps({"run": "r", "tasks": sharing})).data["added"]) == 300
    linked = [task(n, depends_on=list(range(n))) for n in range(500)]
    for text in (json.dumps({"run": "r", "tasks": linked}), f"[{'0,' * 5_000_000}0]"):
        assert "100,000 dependencies" in plan(text).error(30, "invalid_input")["message"]
