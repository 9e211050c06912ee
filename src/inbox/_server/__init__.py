"""`inbox serve`: HTTP in front of the rules. It needs the [serve] extra."""
