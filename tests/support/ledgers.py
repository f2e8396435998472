"""Ledgers for tests: on SQLite, and on PostgreSQL when GARDENER_TEST_POSTGRES names a server.

A conftest.py imports both fixtures, `ledger` and `ledger_location`.
"""

import os
from contextlib import asynccontextmanager
from urllib.parse import urlsplit
from uuid import uuid4

import pytest

from brains.ledger.ledger import Ledger

SERVER = os.environ.get("GARDENER_TEST_POSTGRES")
DATABASES = ["sqlite", "postgres"] if SERVER else ["sqlite"]


@asynccontextmanager
async def postgres_database():
    """The URL of a new, empty database, which is dropped afterwards."""
    import asyncpg

    async def run(statement):
        connection = await asyncpg.connect(SERVER)
        try:
            await connection.execute(statement)
        finally:
            await connection.close()

    name = f"test_{uuid4().hex}"
    await run(f"CREATE DATABASE {name}")
    try:
        yield urlsplit(SERVER)._replace(path=f"/{name}").geturl()
    finally:
        await run(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=DATABASES)
async def ledger_location(request, tmp_path_factory):
    """Where no ledger is yet. Two `Ledger`s on it stand for two daemons."""
    if request.param == "sqlite":
        yield tmp_path_factory.mktemp("ledger") / "ledger.db"
    else:
        async with postgres_database() as url:
            yield url


@pytest.fixture
async def ledger(ledger_location):
    ledger = Ledger(ledger_location)
    await ledger.open()
    yield ledger
    await ledger.close()
