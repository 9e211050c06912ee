"""A private clone for each task, review and check. Work that is nowhere else is never deleted."""
