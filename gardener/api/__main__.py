"""`python -m gardener.api` writes the list of MCP tools that clients read."""

import json

from gardener.api.tools import listing
from gardener.clients.mcp_protocol import LISTING

LISTING.write_text(json.dumps(listing(), indent=2) + "\n")
