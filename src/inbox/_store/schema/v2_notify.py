"""Schema 2: where each notifier has got to."""

SQL = """
CREATE TABLE notifiers (
    -- A hash of the destination, which may hold a secret, and of the run that it follows.
    destination TEXT NOT NULL PRIMARY KEY,
    -- The latest event at its first start, and the latest that it has delivered.
    first_event_id BIGINT NOT NULL,
    last_event_id BIGINT NOT NULL
){keyed}
"""
