"""The rules as a server or a runner runs them: for a token or a claim, within its rights."""
