"""A run's verdict, for the views. The rules that act on it own it."""

from inbox._rules.code.verdict import verdict_of

__all__ = ["verdict_of"]
