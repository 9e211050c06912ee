"""Read-only queries for someone who oversees a team."""
