"""The brain `shop` in a running daemon, with a memory and a conversation."""

import pytest

from tests.support.conversations import FACT, FILES, Talk
from tests.support.repos import make_repo


@pytest.fixture
async def shop(garden, tmp_path):
    """The folder of the brain `shop`, in a running daemon."""
    folder = make_repo(tmp_path / "shop", FILES)
    # The barrier's limit is the one setting that a busy machine could reach.
    await garden.start("[tending]\nbarrier_timeout_ms = 60000\n")
    await garden.add("shop", folder)
    return folder


@pytest.fixture
async def fact(garden, shop):
    """The id of an agent's memory that cites `charge`."""
    return (await garden.remember("shop", FACT, "pay.py::charge", client=garden.agent))["id"]


@pytest.fixture
def talk(garden, shop):
    return Talk(garden, shop)
