"""The acceptance cases for `update`, with their exact command lines."""

STARTED = ("--status", "in_progress", "--summary", "Implementation started")
BLOCKED = ("--status", "blocked", "--summary", "Need timeout decision")


def update(cli, thread, *words, agent="worker-a"):
    return cli("update", "--agent", agent, "--thread", thread, *words)


def test_update_moves_thread_to_in_progress(cli):
    data = update(cli, cli.held(), *STARTED, "--body", "Scanning current HTTP client usage.").data
    assert data["thread"]["status"] == "in_progress"
    assert (data["message"]["kind"], data["message"]["to_agent"]) == ("progress", "leader")
    assert data["thread"]["latest_message_id"] == data["message"]["message_id"]


def test_update_moves_thread_to_blocked_with_payload(cli):
    payload = '{"question":"Should retries apply to read timeouts?"}'
    data = update(cli, cli.held(), *BLOCKED, "--payload-json", payload).data
    assert data["thread"]["status"] == "blocked"
    assert (data["message"]["kind"], data["message"]["to_agent"]) == ("question", "leader")
    assert data["message"]["payload_json"]["question"] == "Should retries apply to read timeouts?"


def test_update_accepts_body_file_and_artifact(cli, tmp_path):
    thread, notes = cli.held(), tmp_path / "progress.md"
    notes.write_text("# Progress\n\nHalf way.\n")
    assert update(
        cli, thread, *STARTED, "--body-file", notes, "--artifact", notes, "--artifact-kind", "note"
    ).data
    message = cli("show", "--thread", thread).data["messages"][-1]
    assert message["body"] == "# Progress\n\nHalf way.\n"
    assert [artifact["kind"] for artifact in message["artifacts"]] == ["note"]


def test_update_rejects_invalid_payload_json(cli):
    thread = cli.held()
    update(cli, thread, *BLOCKED, "--payload-json", "not-json").error(30, "invalid_input")
    assert cli("show", "--thread", thread).data["thread"]["status"] == "claimed"


def test_update_rejects_non_owner(cli):
    error = update(cli, cli.held(), *STARTED, agent="worker-b").error(20, "lease_conflict")
    assert error["details"]["holder"] == "worker-a"
    assert error["details"]["expires_at"]
