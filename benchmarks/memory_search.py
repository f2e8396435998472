"""How well memory search ranks, through the gate and the store.

python -m benchmarks.memory_search DATA/locomo
"""

import argparse
import asyncio
import json
import statistics
import tempfile
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path

from brains.anchors.checker import FreshnessChecker
from brains.anchors.checkouts import WorkTree
from brains.callers import Caller
from brains.files.roots import Root
from brains.index.embedder import OnnxEmbedder, as_words
from brains.ledger.ledger import Ledger
from brains.ledger.projects import Projects
from brains.memory.model import Draft
from brains.memory.store import Memories
from brains.memory.viewpoint import Viewpoint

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
    return Viewpoint(found.project_id, found.brain_id, tree, tree, FreshnessChecker())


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


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of turns.jsonl and queries.jsonl")
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ledger = Ledger(folder / "ledger.db")
        memories = Memories(ledger, folder / "copy.db")
        try:
            await quality(data, folder, ledger, memories)
        finally:
            await memories.close()
            await ledger.close()


if __name__ == "__main__":
    asyncio.run(main())
