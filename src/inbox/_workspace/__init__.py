"""Worktrees and child processes, shared by the runner and the lander."""
