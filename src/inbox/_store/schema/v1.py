"""Schema 1, as released."""

SQL = """
CREATE TABLE inbox_state (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    last_event_id BIGINT NOT NULL DEFAULT 0,
    -- Events up to here may have been pruned.
    pruned_through BIGINT NOT NULL DEFAULT 0,
    -- Threads by status, kept here so that counting costs nothing.
    pending BIGINT NOT NULL DEFAULT 0,
    claimed BIGINT NOT NULL DEFAULT 0,
    in_progress BIGINT NOT NULL DEFAULT 0,
    blocked BIGINT NOT NULL DEFAULT 0,
    done BIGINT NOT NULL DEFAULT 0,
    failed BIGINT NOT NULL DEFAULT 0,
    cancelled BIGINT NOT NULL DEFAULT 0
);
INSERT INTO inbox_state (id) VALUES (1);

-- Every agent and pool that has acted or been addressed.
CREATE TABLE recipients (
    kind TEXT NOT NULL CHECK (kind = 'agent' OR kind = 'pool'),
    name TEXT NOT NULL,
    last_seen BIGINT,
    dismissed INTEGER NOT NULL DEFAULT 0,
    open_threads BIGINT NOT NULL DEFAULT 0,
    unread BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (kind, name)
){keyed};

CREATE TABLE threads (
    -- The id of the thread's first event.
    seq {rowid} PRIMARY KEY,
    thread_id TEXT NOT NULL UNIQUE,
    subject TEXT NOT NULL,
    -- The status, with pending split into ready, waiting and stuck (it can never start).
    stage TEXT NOT NULL,
    priority INTEGER NOT NULL CHECK (priority BETWEEN 0 AND 3),
    created_by TEXT NOT NULL,
    assigned_to TEXT,
    pool TEXT,
    run_id TEXT,
    task_key TEXT,
    plan_hash TEXT,
    attempts INTEGER NOT NULL CHECK (attempts >= 0),
    max_attempts INTEGER NOT NULL CHECK (max_attempts >= attempts),
    -- Direct dependencies: all, those not done, and those that never will be.
    dependencies INTEGER NOT NULL,
    unfinished INTEGER NOT NULL,
    hopeless INTEGER NOT NULL CHECK (0 <= hopeless AND hopeless <= unfinished AND unfinished <= dependencies),
    has_dependents INTEGER NOT NULL,
    -- When the lease, its pause or the retry backoff ends.
    due_at BIGINT,
    paused INTEGER NOT NULL,
    lease_token TEXT,
    lease_length BIGINT,
    -- Where the 24 hours for which waiting alone keeps a lease are counted from.
    active_at BIGINT,
    -- The holder whose lease lapsed, while its late `done` would still be accepted.
    lapsed_agent TEXT,
    claim_event_id BIGINT,
    question_event_id BIGINT,
    result_event_id BIGINT,
    last_event_id BIGINT NOT NULL,
    latest_message_id TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    CHECK (CASE
        WHEN stage = 'ready' OR stage = 'waiting' OR stage = 'stuck'
            THEN (assigned_to IS NULL) <> (pool IS NULL) AND paused = 0 AND result_event_id IS NULL
        WHEN stage = 'claimed' OR stage = 'in_progress' OR stage = 'blocked'
            THEN assigned_to IS NOT NULL AND lease_token IS NOT NULL AND due_at IS NOT NULL
                AND (paused = 0 OR stage = 'blocked') AND result_event_id IS NULL
        WHEN stage = 'done' OR stage = 'failed' OR stage = 'cancelled'
            THEN lease_token IS NULL AND due_at IS NULL AND result_event_id IS NOT NULL
        ELSE 0 = 1 END)
);
CREATE INDEX threads_by_stage ON threads (stage, last_event_id);
CREATE INDEX threads_by_creator ON threads (created_by, stage, last_event_id);
CREATE INDEX threads_by_assignee ON threads (assigned_to, stage, last_event_id) WHERE assigned_to IS NOT NULL;
CREATE INDEX threads_by_pool ON threads (pool, stage, last_event_id) WHERE pool IS NOT NULL;
CREATE INDEX threads_by_run ON threads (run_id, stage, last_event_id) WHERE run_id IS NOT NULL;
CREATE UNIQUE INDEX threads_by_key ON threads (run_id, task_key) WHERE task_key IS NOT NULL;
CREATE INDEX threads_next_for_agent ON threads (assigned_to, stage, priority DESC, seq)
    WHERE stage = 'ready' AND assigned_to IS NOT NULL;
CREATE INDEX threads_next_in_pool ON threads (pool, stage, priority DESC, seq)
    WHERE stage = 'ready' AND pool IS NOT NULL;
CREATE INDEX threads_due ON threads (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX threads_lapsed ON threads (last_event_id) WHERE lapsed_agent IS NOT NULL;

CREATE TABLE dependencies (
    thread_id TEXT NOT NULL REFERENCES threads (thread_id),
    depends_on TEXT NOT NULL REFERENCES threads (thread_id),
    position INTEGER NOT NULL,
    PRIMARY KEY (thread_id, depends_on),
    CHECK (thread_id <> depends_on)
){keyed};
CREATE INDEX dependents ON dependencies (depends_on);

CREATE TABLE events (
    event_id {rowid} PRIMARY KEY,
    type TEXT NOT NULL,
    thread_id TEXT REFERENCES threads (thread_id),
    agent TEXT NOT NULL,
    status TEXT,
    message_id TEXT,
    summary TEXT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX events_by_thread ON events (thread_id, event_id);

-- A message is keyed by its event, so one number orders both.
CREATE TABLE messages (
    event_id {rowid} PRIMARY KEY REFERENCES events (event_id),
    message_id TEXT NOT NULL UNIQUE,
    thread_id TEXT NOT NULL REFERENCES threads (thread_id),
    kind TEXT NOT NULL CHECK (kind = 'task' OR kind = 'progress' OR kind = 'question'
        OR kind = 'answer' OR kind = 'control' OR kind = 'result'),
    from_agent TEXT NOT NULL,
    -- Null: addressed to the pool, and so to whoever claims the thread.
    to_agent TEXT,
    in_reply_to TEXT,
    instruction INTEGER NOT NULL,
    -- Lies after to_agent's cursor. Kept here so that finding mail costs what it returns.
    unread INTEGER NOT NULL,
    -- A question that someone still waits on.
    awaited INTEGER NOT NULL,
    artifacts INTEGER NOT NULL,
    git_branch TEXT,
    git_commit TEXT,
    created_at BIGINT NOT NULL,
    summary TEXT NOT NULL,
    payload TEXT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX messages_by_thread ON messages (thread_id, event_id);
CREATE INDEX messages_by_recipient ON messages (to_agent, unread, event_id);
CREATE INDEX messages_awaited ON messages (thread_id) WHERE awaited = 1;

CREATE TABLE thread_reads (
    thread_id TEXT NOT NULL REFERENCES threads (thread_id),
    agent TEXT NOT NULL,
    last_read_message_id TEXT NOT NULL,
    last_read_event_id BIGINT NOT NULL,
    PRIMARY KEY (thread_id, agent)
){keyed};

CREATE TABLE blobs (
    sha256 TEXT NOT NULL PRIMARY KEY,
    content {bytes} NOT NULL
);

CREATE TABLE artifacts (
    event_id BIGINT NOT NULL REFERENCES messages (event_id),
    position INTEGER NOT NULL,
    artifact_id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    path TEXT NOT NULL,
    -- Both null for a URL.
    size BIGINT,
    sha256 TEXT REFERENCES blobs (sha256),
    PRIMARY KEY (event_id, position)
){keyed};
CREATE INDEX artifacts_by_blob ON artifacts (sha256);

CREATE TABLE idempotency_keys (
    agent TEXT NOT NULL,
    -- The thread's id for a holder's key, 'claim' for a claim's, else ''.
    scope TEXT NOT NULL,
    idempotency_key TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    -- The events that the command made: the first is its own.
    event_id BIGINT NOT NULL,
    last_event_id BIGINT NOT NULL,
    thread_id TEXT REFERENCES threads (thread_id),
    PRIMARY KEY (agent, scope, idempotency_key)
){keyed};
CREATE INDEX idempotency_keys_by_thread ON idempotency_keys (thread_id)
"""
