"""Schema 2: steps, paths and pauses."""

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
){keyed}
"""
