import asyncio
import subprocess
import sys
import traceback
from datetime import timedelta

import anyio
import pytest
from sqlalchemy import insert, select, text, update

from brains.callers import DAEMON, Caller
from brains.clock import utc_now
from brains.errors import Conflict, Unavailable
from brains.ledger.audit import verify
from brains.ledger.ledger import Ledger
from brains.ledger.schema import schema_version
from brains.ledger.tables import audit, brains, head


async def note(ledger, action="note"):
    async with ledger.writing(DAEMON) as tx:
        return await tx.audit(action)


async def actions(connection):
    return list(await connection.scalars(select(audit.c.action).order_by(audit.c.sequence)))


async def test_a_write_is_recorded_under_its_caller(ledger):
    async with ledger.writing(Caller("ada")) as tx:
        assert await tx.audit("thing.make", subject="t1", size=3) == 1
    async with ledger.reading() as connection:
        row = (await connection.execute(select(audit))).one()
    assert (row.actor, row.role, row.subject, row.detail) == ("ada", "agent", "t1", '{"size":3}')
    assert row.at == tx.now
    assert abs(row.at - utc_now()) < timedelta(minutes=1)
    assert await ledger.sequence() == 1


async def test_a_write_that_raises_leaves_nothing(ledger):
    async def fail():
        async with ledger.writing(DAEMON) as tx:
            await tx.audit("lost")
            raise KeyError

    with pytest.raises(KeyError):
        await fail()
    assert await note(ledger, "kept") == 1
    async with ledger.reading() as connection:
        assert await actions(connection) == ["kept"]


async def test_listeners_hear_of_commits_that_were_audited(ledger):
    heard = []
    ledger.listeners.append(lambda tx: heard.append((tx.caller.name, tx.project_ids)))
    async with ledger.writing(DAEMON):
        pass
    async with ledger.writing(Caller("ada")) as tx:
        await tx.audit("thing.make", project_id="p")
        assert not heard
    assert heard == [("ada", {"p"})]


async def test_a_reader_keeps_its_snapshot_and_never_waits(ledger):
    await note(ledger, "first")
    async with ledger.reading() as early:
        assert await actions(early) == ["first"]
        async with ledger.writing(DAEMON) as tx:
            await tx.audit("second")
            async with ledger.reading() as during:
                assert await actions(during) == ["first"]
            assert await ledger.sequence() == 1
        assert await actions(early) == ["first"]
    assert await ledger.sequence() == 2


async def test_three_daemons_make_one_chain_that_a_follower_reads_whole(ledger, ledger_location):
    daemons = [Ledger(ledger_location) for _ in range(3)]
    writes = asyncio.gather(*(note(daemon) for daemon in daemons for _ in range(15)))
    seen = [0]
    while seen[-1] < 45:
        async with ledger.reading() as connection:
            newer = select(audit.c.sequence).where(audit.c.sequence > seen[-1])
            seen += await connection.scalars(newer.order_by(audit.c.sequence))
    assert sorted(await writes) == seen[1:] == list(range(1, 46))
    assert (await verify(ledger)).checked == 45
    for daemon in daemons:
        await daemon.close()


@pytest.mark.parametrize("cancel_after", [asyncio.timeout, anyio.fail_after])
async def test_cancelling_at_any_point_leaves_a_working_ledger(ledger, cancel_after):
    async def hurried(delay):
        if cancel_after is asyncio.timeout:
            async with cancel_after(delay):
                return await note(ledger)
        with cancel_after(delay):
            return await note(ledger)

    outcomes = []
    for step in range(40):
        outcomes += await asyncio.gather(hurried(step / 5000), return_exceptions=True)
        outcomes.append(await note(ledger))
    assert {type(outcome) for outcome in outcomes} == {int, TimeoutError}
    report = await verify(ledger)
    assert report.ok
    assert report.checked == outcomes[-1]


async def test_a_refused_row_is_not_quoted(ledger):
    private = "private " + "words"
    row = {"id": "b", "daemon_id": "d", "name": private, "project_id": private}
    with pytest.raises(Conflict) as caught:
        async with ledger.writing(DAEMON) as tx:
            await tx.connection.execute(insert(brains).values(created_at=tx.now, **row))
    shown = "".join(traceback.format_exception(caught.value)).lower()
    assert "foreign key" in shown
    assert private not in shown


async def test_an_older_daemon_says_so_and_writes_nothing(ledger, ledger_location):
    async with ledger.writing(DAEMON) as tx:
        await tx.audit("upgrade")
        await tx.connection.execute(update(schema_version).values(version_num="9999"))
    starting = Ledger(ledger_location)
    for daemon in (ledger, starting):
        with pytest.raises(Unavailable, match="schema 9999") as caught:
            await note(daemon)
        assert "Upgrade" in caught.value.hint
    await starting.close()
    async with ledger.reading() as connection:
        assert await connection.scalar(select(head.c.sequence)) == 1


async def test_an_ordinary_start_does_not_import_alembic(ledger, ledger_location):
    script = """
import asyncio, sys
from brains.ledger.ledger import Ledger
async def main():
    ledger = Ledger(sys.argv[1])
    print(await ledger.sequence(), "alembic" in sys.modules)
    await ledger.close()
asyncio.run(main())
"""
    command = [sys.executable, "-c", script, str(ledger_location)]
    assert subprocess.check_output(command, text=True) == "0 False\n"


async def test_a_killed_writer_loses_nothing_that_it_acknowledged(ledger, ledger_location):
    script = """
import asyncio, sys
from brains.callers import DAEMON
from brains.ledger.ledger import Ledger
async def main():
    ledger = Ledger(sys.argv[1])
    while True:
        async with ledger.writing(DAEMON) as tx:
            await tx.audit("one")
            last = await tx.audit("two")
        print(last, flush=True)
asyncio.run(main())
"""
    command = [sys.executable, "-c", script, str(ledger_location)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as writer:
        printed = [writer.stdout.readline() for _ in range(20)]
        writer.kill()
        acknowledged = int([*printed, *writer.stdout][-1])
    assert await note(ledger) - 1 in (acknowledged, acknowledged + 2)
    assert (await verify(ledger)).ok


@pytest.mark.parametrize(
    ("tampering", "broken_at", "reason"),
    [
        ("UPDATE audit SET actor = 'eve' WHERE sequence = 2", 2, "does not match"),
        ("UPDATE audit SET detail = '[]' WHERE sequence = 4", 4, "does not match"),
        ("DELETE FROM audit WHERE sequence = 1", 1, "is missing"),
        ("DELETE FROM audit WHERE sequence > 2", 3, "cut off"),
        ("UPDATE head SET sequence = 3", 3, "does not match"),
        ("UPDATE head SET sequence = 0", 1, "past the recorded end"),
    ],
)
async def test_verify_names_the_first_broken_link(ledger, tampering, broken_at, reason):
    for _ in range(4):
        await note(ledger)
    assert (await verify(ledger)).ok
    async with ledger.writing(DAEMON) as tx:
        await tx.connection.execute(text(tampering))
    report = await verify(ledger)
    assert (report.ok, report.broken_at) == (False, broken_at)
    assert reason in report.reason
