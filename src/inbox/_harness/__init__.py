"""Plugs inbox into coding agents: the guide, the skill, their settings files and the hook."""
