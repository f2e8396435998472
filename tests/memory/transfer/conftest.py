import pytest

from tests.support.memories import World


@pytest.fixture
async def elsewhere(tmp_path_factory, clock):
    """A brain of another daemon, with a ledger of its own."""
    folder = tmp_path_factory.mktemp("elsewhere")
    world = World(folder / "ledger.db", folder, clock)
    yield await world.brain("shop")
    await world.close()
