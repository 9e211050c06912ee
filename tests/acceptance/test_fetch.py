"""The acceptance cases for `fetch`, with their exact command lines."""


def test_fetch_returns_pending_thread_for_target_agent(cli):
    mine = cli.sent()
    cli.sent(to="worker-b")
    threads = cli("fetch", "--agent", "worker-a", "--status", "pending").data["threads"]
    assert [(t["thread_id"], t["assigned_to"], t["status"]) for t in threads] == [
        (mine, "worker-a", "pending")
    ]


def test_fetch_respects_status_and_limit_filters(cli):
    blocked, pending = cli.held(), cli.sent()
    assert cli(
        "update", "--agent", "worker-a", "--thread", blocked, "--status", "blocked", "--summary", "?"
    ).data
    cli.held()
    data = cli("fetch", "--agent", "worker-a", "--status", "pending,blocked", "--limit", "1").data
    assert [t["thread_id"] for t in data["threads"]] == [blocked]
    assert data["more"] is True
    both = cli("fetch", "--agent", "worker-a", "--status", "pending,blocked").data["threads"]
    assert [t["thread_id"] for t in both] == [blocked, pending]


def test_fetch_unread_uses_read_cursor(cli):
    thread = cli.sent(to="worker-e")
    fetch = ("fetch", "--agent", "worker-e", "--status", "pending", "--unread")
    assert cli(*fetch).data["threads"][0]["thread_id"] == thread
    assert cli("--agent", "worker-e", "show", "--thread", thread, "--mark-read").data
    cli(*fetch).error(10, "no_matching_work")
    assert cli(
        *("send", "--from", "leader", "--to", "worker-e", "--thread", thread),
        *("--summary", "Use sentence case", "--body", "Keep the nav labels in sentence case."),
    ).data
    assert cli(*fetch).data["threads"][0]["thread_id"] == thread


def test_fetch_returns_no_matching_work_when_empty(cli):
    assert cli("init").data
    cli("fetch", "--agent", "worker-z", "--status", "pending").error(10, "no_matching_work")
