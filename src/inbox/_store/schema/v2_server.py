"""Schema 2: the tables of the server."""

SQL = """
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
){keyed}
"""
