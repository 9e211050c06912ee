"""Starting a child process: its sandbox, its output, and its end."""
