"""Brains with a real index and ledger, for the tests of blocks, alerts and reconciles."""

import pytest

from brains.alerts import list_alerts
from brains.blocks.store import block_map, put_block, ratify_block
from brains.callers import Caller
from brains.context import Context, OpenBrain
from brains.files.roots import Root
from brains.index.index import Index
from brains.index.parsing import Readers
from brains.ledger.projects import Projects
from brains.memory.model import Draft
from brains.memory.writes import remember
from brains.project_link import ProjectLink
from brains.reconcile.reconciler import Reconciler
from brains.reconcile.record import overview
from brains.services import Services
from tests.support.repos import write

ADA = Caller("ada", "operator")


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


class IndexedBrain:
    """A real folder with its index, and the reconciler of that brain."""

    def __init__(self, folder, index, services, registration, clock):
        self.folder, self.index, self.services, self.clock = folder, index, services, clock
        self.project_id, self.brain_id = registration.project_id, registration.brain_id
        self.link = ProjectLink(services, folder.name, folder, None)
        self.link.known = registration
        self.touched = "label"
        self.restart()

    def restart(self, **inspectors):
        self.brain = OpenBrain(self.services, self.link, self.index)
        self.reconciler = Reconciler(inspectors=inspectors)

    def save(self, files):
        """Write files, deleting those given as None."""
        write(self.folder, {path: text for path, text in files.items() if text is not None})
        for path in (path for path, text in files.items() if text is None):
            (self.folder / path).unlink()

    def context(self, caller=ADA, lag=None):
        checkout = self.index.checkout(lag or self.index.ingest())
        return Context(self.brain, checkout, caller, now=self.clock(), touched=self.touched)

    async def remember(self, text, *anchors, caller=ADA, **more):
        return await remember(self.context(caller), Draft(text, anchors=anchors, **more))

    async def reconcile(self, lag=None):
        return await self.reconciler.run(self.context(lag=lag))

    async def alerts(self, caller=ADA):
        return (await list_alerts(self.services.ledger, caller, self.brain_id)).alerts

    async def overview(self):
        return await overview(self.context())

    async def draw(self, name, *paths, ratify=True):
        context = self.context()
        version = (await block_map(context)).store_version
        await put_block(context, name, store_version=version, purpose="A part.", paths=paths)
        if ratify:
            await ratify_block(context, name, store_version=version + 1)


@pytest.fixture
async def new_brain(tmp_path, ledger, register, readers, clock):
    """Makes brains, by default of one project, each from `{path: text}`."""
    services = Services(ledger, tmp_path / "indexes", "here")
    indexes = []

    async def new_brain(files, name="shop", project="shop"):
        folder = write(tmp_path / name, files)
        indexes.append(Index(services.indexes / name, [Root(name, folder)], readers))
        return IndexedBrain(folder, indexes[-1], services, await register(name, project), clock)

    yield new_brain
    await services.replica.close()
    for index in indexes:
        index.close()
