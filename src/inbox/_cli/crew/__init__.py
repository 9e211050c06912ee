"""The commands that run agents and watch over them."""
