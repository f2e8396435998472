"""The MCP tools: their definitions, the protocol, and the thin client on stdio."""
