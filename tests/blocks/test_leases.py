import asyncio
from datetime import timedelta

import pytest

from brains.blocks.leases import Lease, current_lease, release_lease, take_lease
from brains.callers import Caller
from brains.clock import utc_now
from brains.errors import Conflict, InvalidInput

ADA, BOT, OTHER = Caller("ada", "operator"), Caller("bot"), Caller("other")


@pytest.fixture
def project(registration):
    return registration.project_id


async def test_one_of_many_gets_it_and_can_renew_it(ledger, project):
    takers = (take_lease(ledger, Caller(f"bot{n}"), project) for n in range(4))
    outcomes = await asyncio.gather(*takers, return_exceptions=True)
    [lease] = [outcome for outcome in outcomes if not isinstance(outcome, Conflict)]
    renewed = await take_lease(ledger, Caller(lease.holder), project, 1800)
    assert renewed.expires_at > lease.expires_at
    assert await current_lease(ledger, project) == renewed


async def test_only_its_holder_or_an_operator_ends_it(ledger, project):
    for releaser in (BOT, ADA):
        await take_lease(ledger, BOT, project)
        with pytest.raises(Conflict, match="bot holds the lease"):
            await release_lease(ledger, OTHER, project)
        await release_lease(ledger, releaser, project)
        assert await current_lease(ledger, project) is None
    await release_lease(ledger, OTHER, project)


async def test_an_expired_lease_is_anyone_s(ledger, project):
    await take_lease(ledger, BOT, project, 0.01)
    while await current_lease(ledger, project):
        pass
    assert (await take_lease(ledger, OTHER, project)).holder == "other"


@pytest.mark.parametrize("ttl_s", [0, -1, 1e30, float("nan")])
async def test_an_impossible_length_is_refused(ttl_s):
    with pytest.raises(InvalidInput, match="cannot last"):
        await take_lease(None, BOT, "project", ttl_s)


def test_a_clock_that_was_set_back_does_not_prolong_it():
    now = utc_now()
    lease = Lease("ada", now, now + timedelta(minutes=15))
    assert lease.is_live(now - timedelta(seconds=5))
    assert not lease.is_live(now - timedelta(days=1))
