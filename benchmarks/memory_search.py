"""Memory search through the store: how well it ranks, and how its time grows.

python -m benchmarks.memory_search quality DATA/locomo
python -m benchmarks.memory_search scale DATA/locomo [--ledger postgresql://...]
"""

import argparse
import asyncio
import json
import random
import statistics
import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import psutil
from sqlalchemy import insert, select

from brains.anchors.judge import Judge
from brains.anchors.trees import WorkTree
from brains.callers import Caller
from brains.index.embedder import OnnxEmbedder
from brains.index.embedding import as_words
from brains.index.vectors import quantized
from brains.ledger.ledger import Ledger
from brains.ledger.projects import Projects
from brains.ledger.tables import memories as tables
from brains.memory.model import Draft
from brains.memory.records import new_id, text_digest
from brains.memory.store import Memories
from brains.memory.viewpoint import Viewpoint
from brains.sources.roots import Root

PERSON, READER = Caller("person", "operator"), Caller("reader")


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def said(turn):
    return f"{turn['speaker']}: {turn['text']}"


async def viewpoint(ledger, folder, name):
    found = await Projects(ledger).register(
        daemon_id="benchmark", brain_name=name, location=name, remote=None, project=name
    )
    (folder / name).mkdir(exist_ok=True)
    tree = WorkTree([Root(name, folder / name)])
    return Viewpoint(found.project_id, found.brain_id, tree, tree, Judge())


async def quality(data, folder, ledger, memories):
    """Each conversation is a project, and each turn a memory with the date of its session."""
    views, turns_of, withheld = {}, defaultdict(set), 0
    for turn in read(data / "turns.jsonl"):
        name = turn["conversation"]
        views[name] = views.get(name) or await viewpoint(ledger, folder, name)
        date = datetime.strptime(turn["date"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        draft = Draft(said(turn), origin="locomo", recorded_at=date)
        memory = await memories.remember(views[name], PERSON, draft)
        turns_of[memory.id].add(turn["id"])
        withheld += memory.status != "active"
    print(f"{len(turns_of):,} memories, {withheld} of them held back by the gate")

    embedder = OnnxEmbedder()
    while memories.embed_next(embedder):
        pass
    for label, embed in (("keywords", lambda _: None), ("with the model", embedder.embed)):
        recalls = []
        for asked in read(data / "queries.jsonl"):
            query, view = asked["query"], views[asked["conversation"]]
            matches = await memories.search(
                view, READER, query, vector=embed(as_words(query)), limit=10
            )
            found = {turn for match in matches for turn in turns_of[match.memory.id]}
            recalls.append(len(found & set(asked["relevant"])) / len(set(asked["relevant"])))
        print(f"evidence recall@10, {label}: {statistics.mean(recalls):.3f}")


class RandomEmbedder:
    """The model's width without its cost: only the search is timed."""

    identity = "random"

    def __init__(self):
        self._random = np.random.default_rng(0)

    def embed(self, text):
        return quantized(self._random.standard_normal(384, np.float32))


async def stock(ledger, model_id, texts):
    """Copies of one stored memory with other texts: 100,000 writes through the gate take long."""
    async with ledger.writing(PERSON) as tx:
        run = tx.connection.execute
        memory = (await run(select(tables.memories).filter_by(id=model_id))).one()._asdict()
        revision = (await run(select(tables.revisions).filter_by(memory_id=model_id))).one()
        seq, ids = await tx.audit("benchmark.stock"), [new_id("m") for _ in texts]
        await run(
            insert(tables.memories),
            [memory | {"id": id, "seq": seq, "first_seq": seq} for id in ids],
        )
        await run(
            insert(tables.revisions),
            [
                revision._asdict() | {"memory_id": id, "text": text, "digest": text_digest(text)}
                for id, text in zip(ids, texts, strict=True)
            ],
        )


async def median_ms(calls):
    times = []
    for call in calls:
        start = time.perf_counter()
        await call
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


async def scale(data, folder, ledger, memories):
    """One project, whose memories are runs of the conversations' words."""
    rng, embedder = random.Random(0), RandomEmbedder()
    words = " ".join(said(turn) for turn in read(data / "turns.jsonl")).split()
    queries = [asked["query"] for asked in rng.sample(read(data / "queries.jsonl"), 300)]
    view = await viewpoint(ledger, folder, "scale")

    def text():
        starts = (rng.randrange(len(words) - 8) for _ in range(3))
        return " ".join(word for start in starts for word in words[start : start + 8])

    def searches():
        return (memories.search(view, READER, q, vector=embedder.embed(q)) for q in queries)

    print(f"no memories: search {await median_ms(searches()):.2f} ms")
    draft, held = Draft("The first of many memories"), 0
    first = await memories.remember(view, PERSON, draft)
    for size in (10_000, 100_000):
        while held < size:
            await stock(ledger, first.id, [text() for _ in range(2000)])
            await memories.waiting(view.project_id)
            held += 2000
        while memories.embed_next(embedder):
            pass
        search = await median_ms(searches())
        drafts = (replace(draft, text=text()) for _ in range(100))
        write = await median_ms(memories.remember(view, PERSON, each) for each in drafts)
        resident = psutil.Process().memory_info().rss / 1e6
        cold = await median_ms([Memories(ledger, folder / "cold.db").waiting(view.project_id)])
        print(
            f"{size:,} memories: search {search:.2f} ms, write {write:.1f} ms, "
            f"first read after a start {cold / 1000:.1f} s, process {resident:.0f} MB"
        )


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["quality", "scale"])
    parser.add_argument("data", type=Path, help="the folder of turns.jsonl and queries.jsonl")
    parser.add_argument("--ledger", help="an empty PostgreSQL database, in place of SQLite")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ledger = Ledger(arguments.ledger or folder / "ledger.db")
        memories = Memories(ledger, folder / "copy.db")
        try:
            measure = quality if arguments.measure == "quality" else scale
            await measure(arguments.data, folder, ledger, memories)
        finally:
            await memories.close()
            await ledger.close()


if __name__ == "__main__":
    asyncio.run(main())
