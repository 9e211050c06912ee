"""Schema 2: the tables of the runner."""

SQL = """
-- One row for each claim by a runner, keyed by the claim's event.
CREATE TABLE attempts (
    event_id {rowid} PRIMARY KEY,
    thread_id TEXT NOT NULL,
    agent TEXT NOT NULL,
    step TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    -- Null where the command reported none. The cost is in millionths of a dollar.
    input_tokens BIGINT,
    cached_tokens BIGINT,
    output_tokens BIGINT,
    cost BIGINT,
    milliseconds BIGINT NOT NULL,
    -- The coding agent, what resumes its session, and the last event that the session was told of.
    preset TEXT,
    session TEXT,
    briefed_through BIGINT NOT NULL,
    -- The runner's budget, and the check that the work must pass.
    budget_cost BIGINT,
    budget_tokens BIGINT,
    check_command TEXT,
    -- It failed in what turned out to be an outage, and no longer counts against its thread.
    given_back INTEGER NOT NULL
);
CREATE INDEX attempts_by_thread ON attempts (thread_id, event_id);

-- The end of what a thread's commands printed. `position` counts the bytes up to a piece's end.
CREATE TABLE logs (
    thread_id TEXT NOT NULL,
    position BIGINT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (thread_id, position)
)
"""
