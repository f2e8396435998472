"""HTTP, MCP, tokens, metrics and the console."""
