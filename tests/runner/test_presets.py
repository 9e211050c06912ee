"""The presets, on output that tests/real_agents/test_presets.py recorded from the real agents."""

import json
import time
from datetime import datetime

import pytest

from inbox._crew.presets import PRESETS, Request
from inbox._crew.presets.trouble import Cause, cause_of
from support.presets import ERRORS, RECORDINGS, assert_judged, assert_understood, replay


@pytest.fixture(autouse=True)
def recorded_time_zone(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


def recorded(name):
    return json.loads((RECORDINGS / f"{name}.json").read_text(encoding="utf-8"))


def printed(*events, code=1):
    return {"code": code, "stdout": [json.dumps(each) for each in events], "stderr": []}


@pytest.mark.parametrize("piece", [1, 1 << 20])
@pytest.mark.parametrize("name", PRESETS)
def test_recorded_output_is_understood_however_it_is_cut(name, piece):
    assert_understood(name, recorded(name), piece)


@pytest.mark.parametrize("name", PRESETS)
def test_strange_output_goes_to_the_log_escaped_and_hides_no_result(name):
    work = recorded(name)["work"]
    kinds = ("result", "assistant", "text", "tool_use", "item.completed", "turn.failed", "step_finish")
    strange = ["\x1b]0;title\x07 Update available", "[]", "null", "[" * 100_000, '{"type": "resu']
    strange += [json.dumps({"type": kind, "item": 1, "message": None, "part": []}) for kind in kinds]
    agent, log = replay(name, work | {"stdout": strange + work["stdout"]})
    assert log[0] == "\\x1b]0;title\\x07 Update available"
    assert all(each.isprintable() and len(each) < 500 for each in log)
    assert (agent.text, agent.usage(0).input_tokens) == ("Wrote the greeting.\nÉt voilà.", 200)


@pytest.mark.parametrize("name", PRESETS)
def test_an_agent_that_said_nothing_has_no_usage_and_keeps_its_session(name):
    session = replay(name, recorded(name)["work"])[0].session
    agent, _ = replay(name, printed(code=None), session)
    assert (agent.usage(0).input_tokens, agent.usage(0).cost_usd, agent.session) == (None, None, session)


@pytest.mark.parametrize("given", ["/home/me/.ssh/key", "--dangerous"])
def test_a_session_s_id_is_never_a_path_or_an_option(given):
    assert replay("codex", printed({"type": "thread.started", "thread_id": given}))[0].session is None


def test_claude_is_counted_while_it_runs_and_each_reply_once():
    work = recorded("claude")["work"]
    doubled = [each for each in work["stdout"][:-1] for _ in range(2)]
    used = replay("claude", {"code": None, "stdout": doubled, "stderr": []})[0].usage(0)
    assert (used.input_tokens, used.output_tokens, used.cost_usd) == (200, 20, None)


def test_opencodes_limit_shows_before_it_exits():
    agent = PRESETS["opencode"]()
    agent.feed_stderr("\n".join([*recorded("opencode")["limited"]["stderr"], ""]).encode())
    assert "rate limit" in agent.trouble.message


@pytest.mark.parametrize("why", ERRORS)
@pytest.mark.parametrize("name", PRESETS)
def test_a_providers_error_is_told_from_the_tasks_own(name, why):
    assert_judged(name, why, recorded(name)[why])


@pytest.mark.parametrize(
    ("message", "status", "cause"),
    [
        ("Anything", 401, Cause.LOGIN),
        ("Anything", 502, Cause.AWAY),
        ("Your access token could not be refreshed. Please log out and sign in again.", None, Cause.LOGIN),
        ("API key not valid. Please pass a valid API key.", 400, Cause.LOGIN),
        ("Your credit balance is too low to access the Anthropic API.", 400, Cause.CAP),
        ("Selected model is at capacity.", None, Cause.AWAY),
        ("API Error: Connection dropped (ECONNRESET).", None, Cause.AWAY),
        ("Request too large for this model on tokens per minute", 429, None),
        ("This model's maximum context length is 8192 tokens", 500, None),
        ("Could not process image", 400, None),
    ],
)
def test_causes(message, status, cause):
    assert cause_of(message, status) is cause


@pytest.mark.parametrize("name", PRESETS)
def test_what_the_model_and_its_commands_say_is_no_evidence(name):
    work = json.dumps(recorded(name)["work"]).replace("hello", "401 Unauthorized: rate limit, overloaded")
    assert replay(name, json.loads(work) | {"code": 1})[0].trouble is None


def test_opencodes_subagents_are_counted():
    work = recorded("opencode")["work"]
    lines = [f"inbox-subagent {json.dumps(json.loads(work['stdout'][-1])['part'])}", "inbox-subagent ["]
    assert replay("opencode", work | {"stderr": lines})[0].usage(0).input_tokens == 300


def test_reset_times_in_prose():
    def codex(message):
        return replay("codex", printed({"type": "turn.failed", "error": {"message": message}}))[0]

    resets_at = codex("You hit your usage limit. Try again at 12:05 AM.").trouble.resets_at
    assert f"{datetime.fromtimestamp(resets_at):%H:%M}" == "00:06"
    assert codex("You hit your usage limit. Try again later.").trouble.resets_at is None

    error = {"message": "Your quota will reset after 2h3m4s."}
    before = time.time()
    agent, _ = replay("gemini", printed({"type": "result", "status": "error", "error": error}, code=173))
    assert before <= agent.trouble.resets_at - 7384 <= time.time()


@pytest.mark.parametrize(
    ("name", "extra", "replaced"),
    [
        ("claude", ["--permission-mode=plan"], "acceptEdits"),
        ("codex", ["-s", "read-only"], "workspace-write"),
        ("gemini", ["--approval-mode", "auto_edit"], "yolo"),
        ("opencode", ["--no-auto"], "--auto"),
    ],
)
def test_the_users_own_flag_replaces_the_presets(name, extra, replaced):
    assert replaced in PRESETS[name]().command(Request())
    words = PRESETS[name]().command(Request(extra=extra))
    assert replaced not in words and set(extra) <= set(words)


def test_only_the_sandboxs_leftovers_are_tidied(tmp_path):
    for name, text, mode in [(".zshrc", "", 0o444), (".gitkeep", "", 0o644), (".env", "A=1", 0o444)]:
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(mode)
    PRESETS["claude"].tidy(tmp_path)
    assert sorted(each.name for each in tmp_path.glob(".*")) == [".env", ".gitkeep"]


def test_tidying_follows_no_link(tmp_path):
    for name in ("users", "clone"):
        (tmp_path / name).mkdir()
    (tmp_path / "users/marker").touch(0o444)
    (tmp_path / "clone/.claude").symlink_to(tmp_path / "users")
    PRESETS["claude"].tidy(tmp_path / "clone")
    assert (tmp_path / "users/marker").exists()


def test_geminis_result_is_its_last_answer_after_a_hook_has_sent_it_back():
    events = [
        {"type": "message", "role": "assistant", "content": "Hello."},
        {"type": "error", "severity": "warning", "message": "Agent execution blocked: be brief"},
        {"type": "message", "role": "assistant", "content": "Hi."},
    ]
    agent, log = replay("gemini", {"code": 0, "stdout": map(json.dumps, events), "stderr": []})
    assert (agent.text, log[0]) == ("Hi.", "Hello.")
