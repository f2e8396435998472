import shutil
from urllib.parse import urlsplit

import pytest
import pytest_asyncio

from brains.ledger.ledger import Ledger
from tests.support.ledgers import DATABASES, SERVER, postgres_database
from tests.support.memories import clock, shop, world  # noqa: F401


async def migrated(location):
    ledger = Ledger(location)
    await ledger.open()
    await ledger.close()
    return location


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def templates(tmp_path_factory):
    """An empty ledger on each database, so that the migrations run once."""
    file = await migrated(tmp_path_factory.mktemp("template") / "ledger.db")
    if not SERVER:
        yield file, None
        return
    async with postgres_database() as url:
        yield file, urlsplit(await migrated(url)).path.removeprefix("/")


@pytest.fixture(params=DATABASES)
async def ledger_location(request, templates, tmp_path_factory):
    file, database = templates
    if request.param == "sqlite":
        yield shutil.copy(file, tmp_path_factory.mktemp("ledger") / "ledger.db")
    else:
        async with postgres_database(f"TEMPLATE {database}") as url:
            yield url
