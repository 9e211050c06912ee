"""The one gate that every hand-in passes, before anything is pushed."""
