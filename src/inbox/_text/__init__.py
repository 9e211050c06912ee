"""Answers as compact text, made from their JSON form. The CLI, hooks and MCP share it."""
