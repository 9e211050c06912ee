"""The typed face of the rules: `Inbox` for everyone, and `Session` for inbox's own front ends."""
