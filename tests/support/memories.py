"""A memory store over real files and a real ledger, with a clock that tests move.

A conftest.py imports `clock`, `world` and `shop`, and `ledger_location` from `ledgers`.
"""

import zlib
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from brains.anchors.checkouts import WorkTree
from brains.callers import Caller
from brains.context import Context, OpenBrain
from brains.files.roots import Root
from brains.index.vectors import quantized
from brains.ledger.ledger import Ledger
from brains.memory import reads, refusals, review, search, writes
from brains.memory.curation import Curator
from brains.memory.model import Draft
from brains.memory.replica import Replica
from brains.project_link import ProjectLink
from brains.services import Services
from tests.support.repos import write

ANN, BOB, CAT = Caller("ann"), Caller("bob"), Caller("cat")
PERSON = Caller("olga", "operator")

FETCH = "def fetch(url):\n    return get(url, retries=3)\n"
OTHER = "\n\ndef parse(body):\n    return body.split()\n"

_VERBS = {
    "get": reads.get_memory,
    "history": reads.memory_history,
    "list": reads.list_memories,
    "governing": reads.governing,
    "current_statuses": reads.current_statuses,
    "search": search.search,
    "check_plan": search.check_plan,
    "anchored_to": search.anchored_to,
    "review": review.review_queue,
    "refusals": refusals.list_refusals,
    "lift": refusals.lift_refusal,
}


class Clock:
    """The real time, which PostgreSQL stamps rows with, plus what a test has skipped."""

    def __init__(self):
        self.skipped = timedelta()

    def __call__(self):
        return datetime.now(UTC) + self.skipped

    def skip(self, **span):
        self.skipped += timedelta(**span)


class WordEmbedder:
    """A bag of words, in which each of `synonyms` counts as the word that it maps to."""

    def __init__(self, identity="words", width=64, synonyms=None):
        self.identity, self.width, self.synonyms = identity, width, synonyms or {}
        self.embedded = []

    def embed(self, text):
        self.embedded.append(text)
        vector = np.zeros(self.width, np.float32)
        for word in text.lower().split():
            seed = zlib.crc32(f"{self.identity} {self.synonyms.get(word, word)}".encode())
            vector += np.random.default_rng(seed).standard_normal(self.width, np.float32)
        return quantized(vector)


class World:
    """One daemon's ledger and memories."""

    def __init__(self, location, folder, clock):
        self.location, self.folder, self.clock = location, folder, clock
        self._open()

    def _open(self):
        self.ledger = Ledger(self.location, clock=self.clock)
        self.services = Services(self.ledger, self.folder / "indexes", "test")
        self.replica = self.services.replica = Replica(self.ledger, self.folder / "copy.db")
        self.curate = Curator(self.replica).curate

    async def close(self):
        await self.services.close()

    async def restart(self):
        await self.close()
        self._open()

    async def brain(self, name, project=None, files=None, review="risky"):
        folder = write(self.folder / name, files or {"net.py": FETCH + OTHER})
        found = await self.services.projects.register(
            daemon_id="test", brain_name=name, location=name, remote=None, project=project or name
        )
        return Brain(self, folder, found, review)


class Files(WorkTree):
    """The files as they are on disk, which spares these tests an index."""

    def as_citable(self):
        return self


class Brain:
    """Any memory verb can be called on it, with a caller in place of the context."""

    def __init__(self, world, folder, registration, review):
        self.world, self.folder, self.policy = world, folder, review
        self.project_id, self.brain_id = registration.project_id, registration.brain_id
        link = ProjectLink(world.services, folder.name, folder, None)
        link.known = registration
        self.open_brain = OpenBrain(world.services, link, index=None)

    def context(self, caller=PERSON, **fields):
        self.open_brain.services = self.world.services  # another one, after a restart
        files = Files([Root(self.folder.name, self.folder)])
        now = self.world.clock()
        return Context(self.open_brain, files, caller, now=now, review=self.policy, **fields)

    def __getattr__(self, name):
        verb = _VERBS.get(name) or getattr(writes, name)

        def call(caller, *arguments, valid_at=None, known_at=None, all_projects=False, **named):
            about = {"valid_at": valid_at, "known_at": known_at, "all_projects": all_projects}
            return verb(self.context(caller, **about), *arguments, **named)

        return call

    def save(self, files):
        write(self.folder, files)

    def set_retries(self, number):
        self.save({"net.py": FETCH.replace("3", str(number)) + OTHER})

    async def say(self, caller, text, *anchors, **fields):
        return await self.remember(caller, Draft(text, anchors=anchors, **fields))

    async def texts(self, caller, query, **named):
        return [match.memory.text for match in await self.search(caller, query, **named)]


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
async def world(ledger_location, tmp_path, clock):
    world = World(ledger_location, tmp_path, clock)
    yield world
    await world.close()


@pytest.fixture
async def shop(world):
    return await world.brain("shop")
