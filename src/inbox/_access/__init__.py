"""The rules as a server runs them: for the holder of a token, within its rights."""
