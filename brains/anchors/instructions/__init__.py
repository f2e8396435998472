"""Instruction files such as AGENTS.md, whose lines are watched like memories."""
