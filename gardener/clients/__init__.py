"""The daemon's clients: HTTP, hooks and the MCP bridge, and their set-up in agents and systemd."""
