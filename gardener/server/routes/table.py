"""Every router, in the order of the OpenAPI document."""

from gardener.server.routes import (
    agents,
    alerts,
    audit,
    backups,
    blocks,
    brains,
    console,
    health,
    index,
    memories,
    tokens,
    transfer,
)

ROUTERS = (
    health.router,
    brains.router,
    index.router,
    memories.router,
    transfer.router,
    blocks.router,
    alerts.router,
    agents.router,
    tokens.router,
    audit.router,
    backups.router,
    console.router,
)
