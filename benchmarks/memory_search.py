"""How well memory search ranks, through the gate and the store.

python -m benchmarks.memory_search DATA/locomo
"""

import argparse
import asyncio
import json
import statistics
import tempfile
from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from brains.callers import Caller
from brains.context import Context, OpenBrain
from brains.files.roots import named_roots
from brains.index.embedder import OnnxEmbedder
from brains.index.index import Index
from brains.ledger.ledger import Ledger
from brains.memory.model import Draft
from brains.memory.writes import remember
from brains.project_link import ProjectLink
from brains.recall.answer import Question
from brains.recall.recall import recall
from brains.services import Services

PERSON, READER = Caller("person", "operator"), Caller("reader")


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def said(turn):
    return f"{turn['speaker']}: {turn['text']}"


def empty_brain(services, folder, name):
    """A person's context in a new project with no files."""
    (root := folder / name).mkdir()
    index = Index(services.indexes / name, named_roots([root]), services.readers)
    brain = OpenBrain(services, ProjectLink(services, name, root, name), index)
    return Context(brain, index.checkout(index.ingest()), PERSON)


async def quality(data, folder, services):
    """Each conversation is a project, and each turn a memory with the date of its session."""
    contexts, turns_of, withheld = {}, defaultdict(set), 0
    for turn in read(data / "turns.jsonl"):
        name = turn["conversation"]
        contexts[name] = contexts.get(name) or empty_brain(services, folder, name)
        date = datetime.strptime(turn["date"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        draft = Draft(said(turn), origin="locomo", recorded_at=date)
        memory = await remember(contexts[name], draft)
        turns_of[memory.id].add(turn["id"])
        withheld += memory.status != "active"
    print(f"{len(turns_of):,} memories, {withheld} of them held back by the gate")

    embedder = OnnxEmbedder()
    while services.replica.embed_next(embedder):
        pass
    for label, model in (("keywords", None), ("with the model", embedder)):
        services.embedder, recalls = model, []
        for asked in read(data / "queries.jsonl"):
            query, context = asked["query"], replace(contexts[asked["conversation"]], caller=READER)
            hits = (await recall(context, Question(query))).hits
            found = {turn for hit in hits for turn in turns_of[hit.id]}
            recalls.append(len(found & set(asked["relevant"])) / len(set(asked["relevant"])))
        print(f"evidence recall@10, {label}: {statistics.mean(recalls):.3f}")


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of turns.jsonl and queries.jsonl")
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        services = Services(Ledger(folder / "ledger.db"), folder / "indexes", "benchmark")
        try:
            await quality(data, folder, services)
        finally:
            await services.close()


if __name__ == "__main__":
    asyncio.run(main())
