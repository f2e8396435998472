"""Which schema a database has, and bringing it up to date."""

import asyncio
import threading
from functools import cache
from pathlib import Path

from sqlalchemy import Connection, Text, column, inspect, select, table
from sqlalchemy.ext.asyncio import AsyncConnection

from brains.errors import Unavailable

schema_version = table("schema_version", column("version_num", Text))

_MIGRATIONS = Path(__file__).with_name("migrations")
_alembic_in_use = threading.Lock()  # its `op` and `context` are globals


@cache
def latest() -> str:
    """Read from the migrations' file names, so that an ordinary start never imports Alembic."""
    return max(path.name[:4] for path in _MIGRATIONS.glob("versions/[0-9]*.py"))


async def current(connection: AsyncConnection) -> str | None:
    """The database's schema, or None if it has never held a ledger."""
    if not await connection.run_sync(lambda sync: inspect(sync).has_table(schema_version.name)):
        return None
    found: str | None = await connection.scalar(select(schema_version.c.version_num))
    return found


def refuse_newer(found: str | None) -> None:
    if found is not None and found > latest():
        raise Unavailable(
            f"The ledger has schema {found}, and this Gardener knows only up to {latest()}. "
            "Nothing was written.",
            "Upgrade Gardener (the gardenerd package) and restart the daemon.",
        )


async def migrate(connection: AsyncConnection) -> None:
    """Run the migrations that are due, inside the caller's transaction."""
    while not _alembic_in_use.acquire(blocking=False):  # noqa: ASYNC110 - may be another loop's
        await asyncio.sleep(0.01)
    try:
        await connection.run_sync(_upgrade)
    finally:
        _alembic_in_use.release()


def _upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, latest())
