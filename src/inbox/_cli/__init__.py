"""The command line. It parses, calls `Inbox` or another front end, and prints; it holds no rule."""

import gc

# Before anything else is imported: an everyday command then ends before the first collection.
gc.set_threshold(50_000)
