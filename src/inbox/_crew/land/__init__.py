"""`inbox land`: merges what threads hand in, checks it, and moves the branch."""
