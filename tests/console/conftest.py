import pytest

from tests.support.consoles import Shop, Visitor


@pytest.fixture
async def shop(garden, tmp_path):
    return await Shop(garden, tmp_path / "shop").open()


@pytest.fixture
async def stranger(shop):
    async with Visitor(shop.garden.daemon.url) as visitor:
        yield visitor


@pytest.fixture
async def console(shop):
    async with Visitor(shop.garden.daemon.url) as visitor:
        await visitor.sign_in(await shop.link())
        yield visitor
