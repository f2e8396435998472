"""Writes a ledger with a bit of everything: `python -m tests.ledger.formats.make`.

Run it for a release that has a new migration, and commit the file, which is named for its schema.
A released file is never made again: it stands for the ledgers that users have.
"""

import asyncio
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from brains.blocks.leases import take_lease
from brains.blocks.store import put_block, ratify_block
from brains.index.index import Index
from brains.ledger import schema
from brains.ledger.backup import copy_ledger
from brains.reconcile.reconciler import Reconciler
from tests.support.memories import ANN, BOB, FETCH, OTHER, PERSON, Clock, World


async def make(target):
    with TemporaryDirectory() as folder:
        world = World(Path(folder, "ledger.db"), Path(folder), Clock())
        try:
            shop = await world.brain("shop")
            await _memories(shop)
            await _upkeep(world, shop)
            blog = await world.brain("blog")
            await blog.say(BOB, "Drafts are published on Mondays.")
        finally:
            await world.close()
        copy_ledger(world.location, target)


async def _memories(shop):
    await shop.say(ANN, "Fetching retries 3 times.", "net.py::fetch")
    for author in (ANN, BOB):
        await shop.say(author, "Bodies are split on spaces.", "net.py::parse")
    rule = await shop.say(PERSON, "Never log a card number.", kind="constraint", scope="global")
    await shop.pin(PERSON, rule.id)
    await shop.say(ANN, "Die Größe der Vorschau wählt 田中.", scope="private")
    await shop.say(
        ANN, "The old gateway takes refunds.", valid_until=datetime(2999, 1, 1, tzinfo=UTC)
    )
    await shop.say(ANN, "Invoices are numbered by year.", hold="It came from a transcript.")

    wrong = await shop.say(ANN, "Prices are kept in euros.")
    await shop.correct(PERSON, wrong.id, 1, "Prices are kept in cents.")
    old = await shop.say(ANN, "Mail goes out through the relay.")
    await shop.say(PERSON, "A queue worker sends all mail.", supersedes=old.id)
    for number in (30, 60):
        await shop.say(ANN, f"The session timeout is {number} minutes.")

    await shop.reject(PERSON, (await shop.say(ANN, "Tests may be skipped on Fridays.")).id)
    await shop.forget(PERSON, (await shop.say(ANN, "The staging host is called otter.")).id)
    purged = await shop.say(ANN, "The night shift is led by the owner's nephew.")
    await shop.forget(PERSON, purged.id, purge=True)
    await shop.lift(PERSON, purged.id)


async def _upkeep(world, shop):
    await put_block(shop.context(), "net", store_version=0, purpose="Talks.", paths=["*.py"])
    await ratify_block(shop.context(), "net", store_version=1)
    shop.save({"net.py": FETCH.replace("3", "5"), "text.py": OTHER})
    context = shop.context()
    with closing(
        Index(world.folder / "index", context.checkout.roots, world.services.readers)
    ) as index:
        shop.open_brain.index = index  # where a reconcile keeps its dates
        await Reconciler().run(context)
    await take_lease(world.ledger, PERSON, shop.project_id)


if __name__ == "__main__":
    asyncio.run(make(Path(__file__).with_name(f"{schema.latest()}.db")))
