"""A claim as a runner makes it, without the runner."""

from inbox._api.session import Session


def runners_lease(inbox, thread):
    """Claims the thread. Returns it with the lease's token."""
    runner = Session(inbox)
    token = runner.claim(thread).lease.lease_token
    runner.begin_attempt(thread, lease_token=token)
    return thread, token


def variables(lease):
    return dict(zip(("INBOX_THREAD", "INBOX_LEASE_TOKEN"), lease, strict=True))
