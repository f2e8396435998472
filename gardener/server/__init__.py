"""The HTTP server: routes made from the operations, MCP, metrics, and the checks before them."""
