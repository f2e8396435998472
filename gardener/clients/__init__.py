"""Talking to the daemon: the HTTP client, hooks and client wiring."""
