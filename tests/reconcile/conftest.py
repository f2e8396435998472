from datetime import timedelta

import pytest

from brains.alerts import list_alerts
from brains.anchors.checker import FreshnessChecker
from brains.blocks.store import Blocks
from brains.callers import Caller
from brains.clock import utc_now
from brains.files.roots import Root
from brains.index.index import Index
from brains.index.intake import Readers
from brains.ledger.projects import Projects
from brains.memory.model import Draft
from brains.memory.store import Memories
from brains.memory.viewpoint import Viewpoint
from brains.reconcile.overview import overview
from brains.reconcile.reconciler import Reconciler
from tests.support.ledgers import ledger, ledger_location
from tests.support.repos import write

__all__ = ["ledger", "ledger_location"]

ADA = Caller("ada", "operator")


class Clock:
    def __init__(self):
        self.now = utc_now()

    def __call__(self):
        return self.now

    def advance(self, **by):
        self.now += timedelta(**by)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def register(ledger):
    async def register(name, project="shop"):
        return await Projects(ledger).register(
            daemon_id="here", brain_name=name, location=name, remote=None, project=project
        )

    return register


@pytest.fixture
async def registration(register):
    return await register("shop")


@pytest.fixture(scope="session")
def readers():
    readers = Readers()
    yield readers
    readers.close()


class Plot:
    """A real folder with its index, and the reconciler of that brain."""

    def __init__(self, folder, index, ledger, memories, registration, clock):
        self.folder, self.index, self.ledger, self.memories = folder, index, ledger, memories
        self.project_id, self.brain_id = registration.project_id, registration.brain_id
        self.clock = clock
        self.blocks = Blocks(ledger)
        self.restart()

    def restart(self, **inspectors):
        self.judge = FreshnessChecker()
        self.reconciler = Reconciler(
            self.ledger, self.memories, inspectors=inspectors, clock=self.clock
        )

    def save(self, files):
        """Write files, deleting those given as None."""
        write(self.folder, {path: text for path, text in files.items() if text is not None})
        for path in (path for path, text in files.items() if text is None):
            (self.folder / path).unlink()

    async def view(self, lag=None):
        checkout = self.index.checkout(lag or self.index.ingest())
        hints = await self.reconciler.hints(self.brain_id)
        return Viewpoint(
            self.project_id, self.brain_id, checkout, checkout, self.judge, hints=hints
        )

    async def remember(self, text, *anchors, caller=ADA, **more):
        draft = Draft(text, anchors=anchors, **more)
        return await self.memories.remember(await self.view(), caller, draft)

    async def reconcile(self, lag=None):
        return await self.reconciler.run(await self.view(lag))

    async def alerts(self, caller=ADA):
        return (await list_alerts(self.ledger, caller, self.brain_id)).alerts

    async def overview(self):
        return await overview(self.ledger, await self.view())

    async def draw(self, name, *paths, ratify=True):
        version = (await self.blocks.map(self.project_id)).store_version
        await self.blocks.put(
            ADA, self.project_id, name, store_version=version, purpose="A part.", paths=paths
        )
        if ratify:
            await self.blocks.ratify(ADA, self.project_id, name, store_version=version + 1)


@pytest.fixture
async def plant(tmp_path, ledger, register, readers, clock):
    """Makes brains of one project, each from `{path: text}`."""
    memories = Memories(ledger, tmp_path / "copy.db", clock=clock)
    indexes = []

    async def plant(files, name="shop"):
        folder = write(tmp_path / name, files)
        indexes.append(Index(tmp_path / f"{name}-index", [Root(name, folder)], readers))
        return Plot(folder, indexes[-1], ledger, memories, await register(name), clock)

    yield plant
    await memories.close()
    for index in indexes:
        index.close()
