"""Checks what callers pass, and reads their disk. No SQL is here."""
