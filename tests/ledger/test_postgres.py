import asyncio
import traceback
from datetime import UTC, datetime
from urllib.parse import urlsplit

import asyncpg
import pytest

from brains.callers import DAEMON
from brains.errors import GardenerError, InvalidInput, Unavailable
from brains.ledger.ledger import Ledger
from tests.support.ledgers import needs_server, postgres_database, sql

PASSWORD = "hunter" + "2"


class Relay:
    """Stands between a ledger and its server, and can hang up or fall silent."""

    def __init__(self, target=None):
        self.target = target and urlsplit(target)
        self.state = "open" if target else "closed"
        self.writers = []

    async def __aenter__(self):
        self.server = await asyncio.start_server(self.accept, "127.0.0.1", 0)
        self.address = f"127.0.0.1:{self.server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self.hang_up()
        self.server.close()

    @property
    def url(self):
        user = self.target.netloc.rpartition("@")[0]
        return self.target._replace(netloc=f"{user}@{self.address}").geturl()

    def hang_up(self):
        self.state = "closed"
        while self.writers:
            self.writers.pop().close()

    async def accept(self, reader, writer):
        if self.state == "closed":
            writer.close()
            return
        far = await asyncio.open_connection(self.target.hostname, self.target.port or 5432)
        self.writers += [writer, far[1]]
        pumps = self.pump(reader, far[1]), self.pump(far[0], writer)
        await asyncio.gather(*pumps, return_exceptions=True)

    async def pump(self, reader, writer):
        while data := await reader.read(65536):
            if self.state == "open":
                writer.write(data)
        writer.close()


async def note(ledger):
    async with ledger.writing(DAEMON) as tx:
        return await tx.audit("note")


@needs_server
async def test_it_starts_without_the_server_and_reconnects_by_itself():
    async with postgres_database() as url, Relay(url) as relay:
        ledger = Ledger(relay.url)
        for count in (1, 2):
            relay.hang_up()
            for attempt in (ledger.sequence(), note(ledger)):
                with pytest.raises(Unavailable, match="is unavailable"):
                    await attempt
            relay.state = "open"
            assert await note(ledger) == await ledger.sequence() == count
        await ledger.close()


@needs_server
async def test_a_connection_lost_in_mid_write_fails_clearly_and_writes_nothing():
    async def interrupted():
        async with ledger.writing(DAEMON) as tx:
            await tx.audit("lost")
            relay.hang_up()

    async with postgres_database() as url, Relay(url) as relay:
        ledger = Ledger(relay.url)
        with pytest.raises(Unavailable):
            await interrupted()
        relay.state = "open"
        assert await note(ledger) == 1
        await ledger.close()


@needs_server
@pytest.mark.timeout(20)
@pytest.mark.parametrize("attempt", [Ledger.sequence, note])
async def test_a_silent_server_is_given_up_on(attempt):
    async with postgres_database() as url, Relay(url) as relay:
        ledger = Ledger(relay.url)
        assert await ledger.sequence() == 0
        relay.state = "silent"
        for _ in range(20):  # were each of these to wait, the test would time out
            with pytest.raises(Unavailable, match="does not answer"):
                await attempt(ledger)
        relay.hang_up()
        await ledger.close()


@needs_server
@pytest.mark.timeout(25)  # a wait for the statement's own limit would take far longer
async def test_a_server_that_stalls_in_mid_write_is_given_up_on_by_all_who_wait():
    async with postgres_database() as url, Relay(url) as relay:
        ledger = Ledger(relay.url)
        await ledger.open()

        async def stalled():
            async with ledger.writing(DAEMON) as tx:
                relay.state = "silent"
                await tx.audit("note")

        writes = [stalled(), *(note(ledger) for _ in range(20))]
        for error in await asyncio.gather(*writes, return_exceptions=True):
            assert "does not answer" in error.message
        relay.hang_up()
        await ledger.close()


@needs_server
@pytest.mark.timeout(25)
async def test_a_daemon_that_stops_in_mid_write_does_not_hold_up_the_team():
    async with postgres_database() as url:
        stopped, theirs = Ledger(url), Ledger(url)
        await theirs.open()

        async def write():
            async with stopped.writing(DAEMON) as tx:
                await tx.audit("lost")
                assert await note(theirs) == 1

        with pytest.raises(Unavailable):
            await write()
        assert await note(stopped) == 2
        await stopped.close()
        await theirs.close()


@needs_server
@pytest.mark.timeout(25)
async def test_a_lock_that_another_program_holds_is_waited_for_once():
    async with postgres_database() as url:
        ledger = Ledger(url)
        await ledger.open()
        holder = await asyncpg.connect(url)
        await holder.execute("BEGIN; SELECT * FROM head FOR UPDATE")
        for error in await asyncio.gather(*map(note, [ledger] * 5), return_exceptions=True):
            assert "locked by another session" in error.message
        await holder.close()
        await ledger.close()


@needs_server
async def test_libpq_s_parameters_are_taken_or_refused_by_name():
    usual = (
        "connect_timeout=10&keepalives=1&keepalives_idle=30&channel_binding=require"
        "&gssencmode=disable&application_name=mine&options=-c%20work_mem%3D8MB&sslmode=prefer"
    )
    async with postgres_database() as url:
        ledger = Ledger(f"{url}?{usual}")
        async with ledger.reading() as connection:
            assert (await connection.exec_driver_sql("SHOW work_mem")).scalar() == "8MB"
        await ledger.close()
        with pytest.raises(InvalidInput, match="`gssencmode`"):
            Ledger(f"{url}?gssencmode=require")


@needs_server
async def test_time_is_the_database_s():
    async with postgres_database() as url:
        ledger = Ledger(url, clock=lambda: datetime(1999, 1, 1, tzinfo=UTC))
        async with ledger.writing(DAEMON) as tx:
            assert tx.now.year > 1999
        await ledger.close()


@needs_server
async def test_one_daemon_at_a_time_has_the_turn():
    async with postgres_database() as url:
        ours, theirs = Ledger(url), Ledger(url)
        async with ours.turn() as first, theirs.turn() as second:
            assert (first, second) == (True, False)
            assert await note(theirs) == 1
        async with theirs.turn() as later:
            assert later
        await ours.close()
        await theirs.close()


@needs_server
@pytest.mark.parametrize(
    ("options", "tables", "cause"),
    [
        ("", ["orders"], "other program's tables"),
        ("ENCODING LATIN1 LOCALE 'C' TEMPLATE template0", [], "not UTF8"),
    ],
)
async def test_an_unfit_database_is_left_as_it_is(options, tables, cause):
    async with postgres_database(options) as url:
        for table in tables:
            await sql(url, f"CREATE TABLE {table} (id int)")
        ledger = Ledger(url)
        with pytest.raises(Unavailable, match=cause):
            await ledger.open()
        await ledger.close()
        listing = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
        assert await sql(url, listing) == [(table,) for table in tables]


async def test_the_password_is_in_no_error():
    async with Relay() as relay:
        for url in (
            f"postgresql://ada:{PASSWORD}@{relay.address}/db",
            f"postgresql://ada@{relay.address}/db?password={PASSWORD}",
            f"postgresql://ada@{relay.address}/db?{PASSWORD}",
        ):
            ledger = Ledger(url)
            with pytest.raises(GardenerError, match="ledger") as caught:
                await ledger.open()
            assert PASSWORD not in "".join(traceback.format_exception(caught.value))
            assert ledger.label == f"postgresql://{relay.address}/db"


@pytest.mark.parametrize(
    "rest",
    ["/x@host/db", "#x@host/db", "?x@host/db", "@x@host/db", "@[host/db", "/x?y@host/db", "/db"],
)
def test_a_password_that_is_not_escaped_is_refused_and_not_shown(rest):
    with pytest.raises(InvalidInput, match="malformed") as caught:
        Ledger(f"postgresql://ada:{PASSWORD}{rest}")
    assert PASSWORD not in "".join(traceback.format_exception(caught.value))


def test_another_kind_of_url_is_refused():
    with pytest.raises(InvalidInput, match="postgresql://"):
        Ledger("mysql://host/db")
