"""What the presets must make of the real agents' output, whether it is live or recorded."""

from pathlib import Path

from inbox._crew.presets import PRESETS

RECORDINGS = Path(__file__).parent.parent / "runner" / "recordings"
# Of one reply of the scripted model, at each agent's prices.
COST = {"claude": 0.000448, "opencode": 0.00164}
# Each error of a provider, and what the user is then told to do. The last is the task's own.
ERRORS = {"login": "Log in again", "overloaded": "check the network", "cap": "Add credit", "too_long": None}


def replay(name, start, session=None, piece=4096):
    """The preset and its log, after it has read the output of one start in pieces of that size."""
    agent, log = PRESETS[name](session), []
    for feed, lines in ((agent.feed, start["stdout"]), (agent.feed_stderr, start["stderr"])):
        data = "\n".join(lines).encode()
        for at in range(0, len(data), piece):
            log += feed(data[at : at + piece])
    return agent, log + agent.finish(start["code"])


def assert_used(agent, replies):
    used = agent.usage(1.5)
    assert (used.input_tokens, used.cached_tokens, used.output_tokens, used.seconds) == (
        100 * replies,
        40 * replies,
        10 * replies,
        1.5,
    )
    assert used.cost_usd == (round(COST[agent.name] * replies, 8) if agent.reports_cost else None)


def assert_judged(name, why, start):
    agent, _ = replay(name, start)
    if ERRORS[why]:
        assert ERRORS[why] in agent.trouble.message
    else:
        assert agent.failure and not agent.trouble


def assert_understood(name, recording, piece=4096):
    """`recording` has five starts, of which all but `unknown` are in one session."""
    agent, log = replay(name, recording["work"], piece=piece)
    assert (agent.text, agent.failure, agent.trouble) == ("Wrote the greeting.\nÉt voilà.", None, None)
    assert log[0].startswith("! Model metadata") == (name == "codex")
    assert log[-4:] == ["$ echo hello | tee greeting.txt", "  hello", "Wrote the greeting.", "Ét voilà."]
    assert_used(agent, replies=2)

    agent, _ = replay(name, recording["resumed"], agent.session, piece)
    assert (agent.text, agent.unknown_session) == ("Still here.", False)
    assert_used(agent, replies=1)

    lost, _ = replay(name, recording["unknown"], agent.session, piece)
    assert (lost.unknown_session, lost.session, lost.trouble) == (True, None, None)

    agent, log = replay(name, recording["limited"], agent.session, piece)
    assert agent.trouble and not agent.unknown_session
    assert any(each.startswith("! ") for each in log)
    if name in ("claude", "codex"):
        assert 0 <= agent.trouble.resets_at - recording["resets_at"] <= 60
    else:
        assert agent.trouble.resets_at is None

    agent, _ = replay(name, recording["after"], agent.session, piece)
    assert (agent.text, agent.trouble) == ("Back again.", None)
    assert_used(agent, replies=1)
