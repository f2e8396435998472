"""The operations: everything that HTTP, the MCP tools and the console can ask of the daemon.

A handler holds no rule. It passes its arguments to a verb of `brains` or of the daemon.
"""

from gardener.api import (
    admin,
    agents,
    alerts,
    blocks,
    brains,
    index,
    inspect,
    instructions,
    memories,
    projects,
    reviews,
    share,
    tools,
)
from gardener.api.operation import DECLARED as OPERATIONS  # filled by the modules above

__all__ = [
    "OPERATIONS", "admin", "agents", "alerts", "blocks", "brains", "index", "inspect",
    "instructions", "memories", "projects", "reviews", "share", "tools",
]  # fmt: skip
