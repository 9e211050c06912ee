"""Schema 2: steps, paths and pauses, and the tables of the runner, the server and the notifier."""

SQL = """
-- Its direct dependencies that failed, were cancelled or can never start.
ALTER TABLE threads RENAME COLUMN hopeless TO failed_dependencies;
-- work, review or land. At each step, assigned_to or pool says who may claim the thread.
ALTER TABLE threads ADD COLUMN step TEXT NOT NULL DEFAULT 'work';
-- Of a thread with steps: who works and who reviews, each as 'agent:NAME' or 'pool:NAME'.
ALTER TABLE threads ADD COLUMN work_queue TEXT;
ALTER TABLE threads ADD COLUMN review_queue TEXT;
ALTER TABLE threads ADD COLUMN land_branch TEXT;
ALTER TABLE threads ADD COLUMN round INTEGER NOT NULL DEFAULT 1;
ALTER TABLE threads ADD COLUMN max_rounds INTEGER NOT NULL DEFAULT 3;
-- The latest hand-in: who made it, its message, and the commit to review and land (null without changes).
ALTER TABLE threads ADD COLUMN author TEXT;
ALTER TABLE threads ADD COLUMN handin_event_id BIGINT;
ALTER TABLE threads ADD COLUMN pinned_commit TEXT;
ALTER TABLE threads ADD COLUMN approved_by TEXT;
-- Where the work in a runner's worktree started.
ALTER TABLE threads ADD COLUMN base_commit TEXT;
-- The point of no return: a lander is moving the branch from landing_base to landing_tip.
ALTER TABLE threads ADD COLUMN landing_base TEXT;
ALTER TABLE threads ADD COLUMN landing_tip TEXT;
ALTER TABLE threads ADD COLUMN landed_commit TEXT;
-- The patterns that it will touch, one on each line, and whether others must now keep off them.
ALTER TABLE threads ADD COLUMN paths TEXT;
ALTER TABLE threads ADD COLUMN holds_paths INTEGER NOT NULL DEFAULT 0;
-- The files over which it came back, one on each line. Threads that share any take turns.
ALTER TABLE threads ADD COLUMN turn_files TEXT;
ALTER TABLE threads ADD COLUMN holds_turn INTEGER NOT NULL DEFAULT 0;
-- Whether a runner made the latest claim, and whether that runner alone may finish it.
ALTER TABLE threads ADD COLUMN by_runner INTEGER NOT NULL DEFAULT 0;
ALTER TABLE threads ADD COLUMN runner_finishes INTEGER NOT NULL DEFAULT 0;
-- The coding agent's session that holds the claim, as its hook found out.
ALTER TABLE threads ADD COLUMN holder_session TEXT;
-- The sum of its attempts' usage, as JSON.
ALTER TABLE threads ADD COLUMN usage TEXT;
-- Schema 1 knew a runner only by the name that it made up.
UPDATE threads SET by_runner = 1
    WHERE pool IS NOT NULL AND substr(assigned_to, 1, 7) = 'runner-' AND length(assigned_to) = 13;
CREATE INDEX threads_by_work_queue ON threads (work_queue, stage) WHERE work_queue IS NOT NULL;
CREATE INDEX threads_by_review_queue ON threads (review_queue, stage) WHERE review_queue IS NOT NULL;
CREATE INDEX threads_by_branch ON threads (land_branch, stage, result_event_id) WHERE land_branch IS NOT NULL;
CREATE INDEX threads_in_steps ON threads (step, stage) WHERE step <> 'work';
CREATE INDEX threads_holding_paths ON threads (seq) WHERE holds_paths + holds_turn > 0;
CREATE INDEX threads_by_bare_key ON threads (task_key, seq) WHERE task_key IS NOT NULL;

CREATE INDEX events_lapses ON events (event_id)
    WHERE agent = 'inbox' AND (type = 'expired' OR type = 'failed');

-- What a result changed in its checkout, as JSON.
ALTER TABLE messages ADD COLUMN changes TEXT;
-- A question that was read while older mail in its thread, and so the cursor, stayed behind.
ALTER TABLE messages ADD COLUMN read_ahead INTEGER NOT NULL DEFAULT 0;
CREATE INDEX messages_in_thread_for ON messages (thread_id, to_agent, event_id);
CREATE INDEX messages_handing_in ON messages (git_commit) WHERE git_commit IS NOT NULL AND kind = 'progress';
CREATE INDEX messages_asking ON messages (thread_id, event_id) WHERE kind = 'question';
CREATE INDEX messages_replying ON messages (in_reply_to) WHERE in_reply_to IS NOT NULL;
CREATE INDEX messages_instructing ON messages (thread_id, to_agent, event_id) WHERE instruction = 1;
-- A question that has an answer.
ALTER TABLE messages ADD COLUMN answered INTEGER NOT NULL DEFAULT 0;
UPDATE messages SET answered = 1 WHERE kind = 'question'
    AND EXISTS (SELECT 1 FROM messages a WHERE a.in_reply_to = messages.message_id AND a.kind = 'answer');
CREATE INDEX messages_unanswered ON messages (thread_id, event_id) WHERE kind = 'question' AND answered = 0;

-- How many unread messages a holder had up to an event, so that the next count can start there.
ALTER TABLE thread_reads ADD COLUMN counted BIGINT NOT NULL DEFAULT 0;
ALTER TABLE thread_reads ADD COLUMN counted_through BIGINT NOT NULL DEFAULT 0;

-- The pools that an agent last claimed from, with commas between them, and when its wait for work ends.
ALTER TABLE recipients ADD COLUMN pools TEXT;
ALTER TABLE recipients ADD COLUMN waiting_until BIGINT;

-- What holds up a pool, a runner or the landing on a branch.
CREATE TABLE pauses (
    scope TEXT NOT NULL CHECK (scope = 'pool' OR scope = 'runner' OR scope = 'branch'),
    name TEXT NOT NULL,
    reason TEXT NOT NULL,
    summary TEXT NOT NULL,
    agent TEXT NOT NULL,
    since BIGINT NOT NULL,
    ends_at BIGINT,
    PRIMARY KEY (scope, name, reason)
){keyed};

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
);

CREATE TABLE tokens (
    -- The token's SHA-256. The token itself is never stored.
    hash TEXT NOT NULL PRIMARY KEY,
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    -- With commas between them.
    pools TEXT NOT NULL,
    branch TEXT,
    -- Of a runner's command: the name on the runner's token, and the lease that this one is bound to.
    issuer TEXT,
    thread_id TEXT,
    lease_token TEXT,
    created_at BIGINT NOT NULL,
    expires_at BIGINT
){keyed};

-- What a remote write returned, kept for a while so that a retry is not applied again.
CREATE TABLE answers (
    request TEXT NOT NULL PRIMARY KEY,
    created_at BIGINT NOT NULL,
    answer TEXT NOT NULL
);
CREATE INDEX answers_by_age ON answers (created_at);

-- Remote claims whose worker has not yet said that it got the answer.
CREATE TABLE unconfirmed_claims (
    lease_token TEXT NOT NULL PRIMARY KEY,
    thread_id TEXT NOT NULL,
    agent TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    abandoned INTEGER NOT NULL DEFAULT 0
){keyed};

CREATE TABLE notifiers (
    -- A hash of the destination, which may hold a secret, and of the run that it follows.
    destination TEXT NOT NULL PRIMARY KEY,
    -- The latest event at its first start, and the latest that it has delivered.
    first_event_id BIGINT NOT NULL,
    last_event_id BIGINT NOT NULL
){keyed}
"""
