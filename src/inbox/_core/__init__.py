"""The kernel that every rule uses: rows, changes, transitions and the wait loop."""
