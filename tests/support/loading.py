"""Ledgers that count as large, and a hold on their loading."""

import asyncio
from dataclasses import replace

from brains.memory import replica
from brains.memory.model import new_id, text_digest
from brains.memory.transaction import transaction
from tests.support.memories import PERSON

PARCEL = "Parcel {} goes by road"


async def make_large(monkeypatch, copy, id):
    """Adds 49 copies of a memory with other texts, and makes pages small enough for them."""
    monkeypatch.setattr(replica, "_TEXTS_A_PAGE", 20)
    monkeypatch.setattr(replica, "_RECORDS_A_PAGE", 10)
    async with transaction(copy, PERSON) as edit:
        model = edit.get(id)
        for text in map(PARCEL.format, range(1, 50)):
            revision = replace(model.latest, text=text, digest=text_digest(text))
            edit.stage(replace(model, id=new_id("m"), revisions=(revision,)), "remember")


class Pause:
    """Holds the load of every replica before its first pass or, if `searchable`, its second."""

    def __init__(self, monkeypatch):
        self.over, self.searchable = asyncio.Event(), False
        self.over.set()
        load, turn = replica.Replica._load_next_page, asyncio.Lock()

        async def held(copy):
            async with turn:
                if self.over.is_set() or (self.searchable and copy.index.unindexed):
                    await load(copy)
            await asyncio.sleep(0.005)  # every caller asks again

        monkeypatch.setattr(replica.Replica, "_load_next_page", held)
