"""The web console. Its pages call the operations of `gardener.api`, as HTTP and MCP do."""
