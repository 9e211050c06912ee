"""Schema 3: runs with their terms, what a task is beyond its thread, checks and findings."""

# Earlier releases did not record what was printed output, so this tells it from who wrote it, and when.
MARK_PRINTED = """
UPDATE messages SET printed = 1 WHERE body <> '' AND event_id IN (
    -- What a lander sent back.
    SELECT event_id FROM events WHERE type IN ('conflict', 'check_failed', 'stacked')
    UNION
    -- In the last round, the failure that follows carries it.
    SELECT e.event_id FROM events e JOIN events cause ON cause.event_id = e.event_id - 1
    WHERE e.type = 'failed' AND e.agent = 'inbox' AND cause.thread_id = e.thread_id
        AND cause.type IN ('conflict', 'check_failed', 'stacked')
    UNION
    -- A runner's report, unless a coding agent or the command's own `done` gave the words.
    SELECT e.event_id FROM events e JOIN events claim ON claim.event_id = (
        SELECT MAX(c.event_id) FROM events c WHERE c.thread_id = e.thread_id AND c.event_id < e.event_id
            AND c.type = 'claimed' AND c.agent = e.agent)
    LEFT JOIN attempts a ON a.event_id = claim.event_id
    WHERE e.type IN ('done', 'handed_in', 'failed', 'retry')
        AND (a.event_id IS NOT NULL OR (substr(e.agent, 1, 7) = 'runner-' AND length(e.agent) = 13))
        AND (e.type IN ('failed', 'retry') OR (a.preset IS NULL AND a.output_tokens IS NULL AND NOT EXISTS (
            SELECT 1 FROM events f WHERE f.thread_id = e.thread_id
                AND f.type IN ('finished', 'finished_no_changes')
                AND f.event_id BETWEEN claim.event_id AND e.event_id))))
"""

_TABLES = """
-- Under a runner, a command's own `done` is always left to the runner.
ALTER TABLE threads DROP COLUMN runner_finishes;
-- The body is what a program printed, and not Markdown.
ALTER TABLE messages ADD COLUMN printed INTEGER NOT NULL DEFAULT 0;
-- How it ended. Null while it lasts, and if its runner died.
ALTER TABLE attempts ADD COLUMN outcome TEXT;
-- The thread may start although this dependency has not landed, because their branch is red.
ALTER TABLE dependencies ADD COLUMN waived INTEGER NOT NULL DEFAULT 0;
-- They are in the words of an older protocol, whose clients are now refused.
DELETE FROM answers;

-- The board's one-use addresses and its sessions, each good for as long as its token is.
CREATE TABLE sign_ins (
    hash TEXT NOT NULL PRIMARY KEY,
    token_hash TEXT NOT NULL,
    expires_at BIGINT NOT NULL
){keyed};

CREATE TABLE runs (
    name TEXT NOT NULL PRIMARY KEY,
    leader TEXT NOT NULL,
    -- The plan's file: from the top of its checkout, or else absolute.
    source TEXT,
    goal TEXT,
    -- One on each line.
    criteria TEXT,
    context TEXT,
    -- planned until `inbox run` has set the terms, then running, and then the reason why that ended.
    state TEXT NOT NULL,
    -- A run that is still running after this has been killed.
    alive_until BIGINT,
    -- The command line that carries on.
    command TEXT,
    -- The terms, which every task takes unless it has its own.
    pool TEXT,
    land_branch TEXT,
    push TEXT,
    check_command TEXT,
    review_queue TEXT,
    max_rounds INTEGER,
    -- Reviews a change to the tests, for a task that has no reviewer.
    judge_pool TEXT,
    -- With a base, land_branch is the run's own, and a pull request leads from there to the base.
    request_base TEXT,
    request_number INTEGER,
    request_url TEXT,
    -- open, merged or closed, when the run last looked.
    request_state TEXT,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);

-- Apart from threads, so that the mailbox does not pay for these columns.
CREATE TABLE tasks (
    thread_id TEXT NOT NULL PRIMARY KEY,
    -- work, plan, verify or revert.
    role TEXT NOT NULL,
    -- The task that it is a part of, or that it reverts.
    parent_id TEXT,
    -- The file of its plan, and a digest of its words there.
    source TEXT,
    digest TEXT,
    -- The plan's text around it.
    context TEXT,
    -- Its own check, beside the run's.
    check_command TEXT,
    -- A commit that it merges, and lands with as a second parent.
    merges TEXT,
    -- How many tasks the longest chain behind it has.
    chain INTEGER NOT NULL,
    -- Which of the run's terms it overrides, with commas between them.
    own_terms TEXT
){keyed};
CREATE INDEX tasks_by_parent ON tasks (parent_id) WHERE parent_id IS NOT NULL;

-- What stays of a plan's task that was done and then pruned, so that its plan does not open it again.
CREATE TABLE pruned_tasks (
    run_id TEXT NOT NULL,
    task_key TEXT NOT NULL,
    -- Of its words. A task of an earlier release has only its thread's plan_hash.
    digest TEXT NOT NULL,
    is_reverted INTEGER NOT NULL,
    PRIMARY KEY (run_id, task_key)
){keyed};

CREATE TABLE checks (
    check_id TEXT NOT NULL PRIMARY KEY,
    run_id TEXT,
    kind TEXT NOT NULL,
    branch TEXT,
    -- Null for a check of the runner's own folder.
    git_commit TEXT,
    -- That commit's tree, if the check failed. A lander's commit may be gone when the failure is next needed.
    git_tree TEXT,
    -- 0 if it came with a token that is limited to some threads, and so may be an agent's own word.
    is_trusted INTEGER NOT NULL,
    command TEXT NOT NULL,
    verdict TEXT NOT NULL,
    -- In words, such as Exit 1.
    cause TEXT NOT NULL,
    milliseconds BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    output TEXT NOT NULL
);
CREATE INDEX checks_by_commit ON checks (git_commit, created_at);
CREATE INDEX checks_by_run ON checks (run_id, created_at);

-- The threads whose changes a check's commit held.
CREATE TABLE checked (
    thread_id TEXT NOT NULL,
    check_id TEXT NOT NULL,
    PRIMARY KEY (thread_id, check_id)
){keyed};
CREATE INDEX checked_by_check ON checked (check_id);

-- What a careful person would want to know about the commit that a thread handed in.
CREATE TABLE findings (
    thread_id TEXT NOT NULL,
    git_commit TEXT NOT NULL,
    kind TEXT NOT NULL,
    summary TEXT NOT NULL,
    check_id TEXT,
    allowed_by TEXT,
    -- The last of the run's threads whose edits to the tests are allowed along with this one.
    accepts TEXT,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (thread_id, git_commit, kind)
)
"""

SQL = f"{_TABLES};{MARK_PRINTED}"
