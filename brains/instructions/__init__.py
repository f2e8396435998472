"""Checking the lines of instruction files, such as AGENTS.md."""
