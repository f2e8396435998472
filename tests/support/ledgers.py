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

needs_server = pytest.mark.skipif(not SERVER, reason="GARDENER_TEST_POSTGRES is not set")


async def sql(url, statement):
    """The rows of one statement, run as any other client of the database would."""
    import asyncpg

    connection = await asyncpg.connect(url)
    try:
        return [tuple(row) for row in await connection.fetch(statement)]
    finally:
        await connection.close()


@asynccontextmanager
async def postgres_database(options=""):
    """The URL of a new, empty database, which is dropped afterwards."""
    name = f"test_{uuid4().hex}"
    await sql(SERVER, f"CREATE DATABASE {name} {options}")
    try:
        yield urlsplit(SERVER)._replace(path=f"/{name}").geturl()
    finally:
        await sql(SERVER, f"DROP DATABASE {name} WITH (FORCE)")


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
