"""The board: a live page, rendered on the server, for the person in charge."""
