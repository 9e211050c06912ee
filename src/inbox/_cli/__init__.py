"""The command line. It parses, calls `Inbox` or another front end, and prints; it holds no rule."""
