"""The other commands that do more than call a method of `Inbox` and print its answer."""
