import asyncio
from datetime import timedelta

import pytest

from brains.blocks.leases import Lease, Leases
from brains.callers import Caller
from brains.clock import utc_now
from brains.errors import Conflict, InvalidInput

ADA, BOT, OTHER = Caller("ada", "operator"), Caller("bot"), Caller("other")


@pytest.fixture
def leases(ledger):
    return Leases(ledger)


@pytest.fixture
def project(registration):
    return registration.project_id


async def test_one_of_many_gets_it_and_can_renew_it(leases, project):
    takers = (leases.take(Caller(f"bot{n}"), project) for n in range(4))
    outcomes = await asyncio.gather(*takers, return_exceptions=True)
    [lease] = [outcome for outcome in outcomes if not isinstance(outcome, Conflict)]
    renewed = await leases.take(Caller(lease.holder), project, 1800)
    assert renewed.expires_at > lease.expires_at
    assert await leases.current(project) == renewed


async def test_only_its_holder_or_an_operator_ends_it(leases, project):
    for releaser in (BOT, ADA):
        await leases.take(BOT, project)
        with pytest.raises(Conflict, match="bot holds the lease"):
            await leases.release(OTHER, project)
        await leases.release(releaser, project)
        assert await leases.current(project) is None
    await leases.release(OTHER, project)


async def test_an_expired_lease_is_anyone_s(leases, project):
    await leases.take(BOT, project, 0.01)
    while await leases.current(project):
        pass
    assert (await leases.take(OTHER, project)).holder == "other"


@pytest.mark.parametrize("ttl_s", [0, -1, 1e30, float("nan")])
async def test_an_impossible_length_is_refused(ttl_s):
    with pytest.raises(InvalidInput, match="cannot last"):
        await Leases(None).take(BOT, "project", ttl_s)


def test_a_clock_that_was_set_back_does_not_prolong_it():
    now = utc_now()
    lease = Lease("ada", now, now + timedelta(minutes=15))
    assert lease.is_live(now - timedelta(seconds=5))
    assert not lease.is_live(now - timedelta(days=1))
