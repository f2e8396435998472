"""How often recall names the right file, and at what cost: `python -m benchmarks.answers DATA`.

DATA holds `code-search`, `issue-search` and `commit-search`, each with a `queries.jsonl`. A row has
a `query`, the `relevant` paths, and either a wheel's `package` and `version` or a GitHub `repo` and
its `base` commit. The set `held-out` needs no data. `memories` stores 40 beside the code.
"""

import argparse
import asyncio
import json
import math
import tempfile
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks.commits import HELD_OUT, commit_rows
from benchmarks.trees import git_tree, source_tree
from brains.callers import Caller
from brains.context import Context, OpenBrain
from brains.files.roots import named_roots
from brains.index.embedder import DEFAULT_MODEL, OnnxEmbedder
from brains.index.index import Index
from brains.ledger.ledger import Ledger
from brains.memory.model import Draft
from brains.memory.writes import remember
from brains.project_link import ProjectLink
from brains.recall.answer import Question
from brains.recall.excerpts import excerpts
from brains.recall.recall import recall
from brains.services import Services
from gardener.agents.rendering import NOTES_TOKENS, of_recall
from gardener.api.tools import DEFAULT_BUDGET, MAX_BUDGET

_HITS = 50  # enough to hold ten different files
_MEMORIES = {"urllib3": "commit-search", "django": "issue-search"}  # with the set of their tasks
_NONSENSE = [
    *("xqzvk wplmr", "asdfghjkl", "zzzz qqqq jjjj", "blorft snizzle quambo", "fjdk3 29xkq vv0p"),
    *("flibbertigibbet wobblesnatch", "qwxz", "gnarfle the garthok", "hjkl uiop vbnm tyui"),
    *("purple elephants dance the tango", "recipe for banana bread", "volcanic eruptions"),
    *("who won the football match yesterday", "colorless green ideas sleep furiously"),
    *("my grandmother's wedding in Lisbon", "how to train a puppy", "giraffe saxophone marmalade"),
    *("best time to plant tulips", "symptoms of a broken ankle", "medieval castle siege weapons"),
]


def ndcg_at_10(files: list[str], relevant: list[str]) -> float:
    gains = [1 / math.log2(rank + 2) for rank in range(10)]
    found = sum(gain for gain, file in zip(gains, files, strict=False) if file in relevant)
    return found / sum(gains[: len(relevant)])


def in_top_5(files: list[str], relevant: list[str]) -> float:
    return float(any(file in relevant for file in files[:5]))


def mrr(files: list[str], relevant: list[str]) -> float:
    return next((1 / rank for rank, file in enumerate(files, 1) if file in relevant), 0.0)


MEASURES = {
    "code-search": ndcg_at_10,
    "issue-search": in_top_5,
    "commit-search": mrr,
    "held-out": mrr,
}


def rows_by_tree(data: Path, name: str) -> dict[Path, list[Any]]:
    if name == "held-out":
        rows = [row for repo, last in HELD_OUT.items() for row in commit_rows(repo, last)]
    else:
        lines = (data / name / "queries.jsonl").read_text(encoding="utf-8").splitlines()
        rows = list(map(json.loads, lines))
    by_tree = defaultdict(list)
    for row in rows:
        if "repo" in row:
            by_tree[git_tree(row["repo"], row["base"])].append(row)
        else:
            by_tree[source_tree(row["package"], row["version"])].append(row)
    return by_tree


@asynccontextmanager
async def opened(tree: Path, embedder: OnnxEmbedder | None) -> AsyncIterator[Context]:
    """With no memories. The index is kept beside the tree, so that it is embedded only once."""
    with tempfile.TemporaryDirectory() as folder:
        services = Services(Ledger(Path(folder, "ledger.db")), Path(f"{tree}.state/indexes"), "b")
        services.embedder = embedder
        index = Index(services.indexes / "brain", named_roots([tree]), services.readers)
        try:
            lag = index.ingest()
            while embedder and index.embed_next(embedder):
                pass
            brain = OpenBrain(services, ProjectLink(services, "brain", tree, None), index)
            yield Context(brain, index.checkout(lag), Caller("person", "operator"))
        finally:
            index.close()
            await services.close()


async def tool_text(context: Context, query: str, *, brief: bool) -> str:
    """What the `recall` tool gives by default, or else with `limit=10`."""
    budget = MAX_BUDGET if brief else DEFAULT_BUDGET - NOTES_TOKENS
    answer = await recall(context, Question(query, budget=budget))
    shown = excerpts(context.checkout, query, answer.hits, brief=brief)
    return of_recall(answer, shown, [], 10, DEFAULT_BUDGET, context.checkout.roots[0].name).text


def part_of(row: Any) -> str | None:
    if row.get("fix_probably_in_corpus") is False:
        return "fix not in the tree"
    return row["package"] if "category" in row else row.get("repo")


async def files(data: Path, name: str, embedder: OnnxEmbedder | None) -> None:
    measure, scores, texts = MEASURES[name], defaultdict(list), defaultdict(list)
    for tree, rows in rows_by_tree(data, name).items():
        async with opened(tree, embedder) as context:
            for row in rows:
                hits = (await recall(context, Question(row["query"], limit=_HITS))).hits
                score = measure(list(dict.fromkeys(hit.path for hit in hits)), row["relevant"])
                if not row.get("edits_source", True):
                    scores["apart: edits no source"].append(score)
                    continue
                for part in filter(None, ["all", part_of(row)]):
                    scores[part].append(score)
                for form in ("default", "limit=10") if embedder else ():
                    text = await tool_text(context, row["query"], brief=form == "default")
                    named = any(f"\n{path}:" in f"\n{text}" for path in row["relevant"])
                    texts[form].append((len(text.encode()), named))
    parts = (f"{part} {mean(each):.3f} ({len(each)})" for part, each in scores.items())
    model = DEFAULT_MODEL if embedder else "keywords alone"
    print(f"{name}, {measure.__name__}, {model}: {', '.join(parts)}")
    for form, each in texts.items():
        size, named = map(mean, zip(*each, strict=True))
        print(f"  the tool, {form}: {size:,.0f} bytes, names a right file in {named:.3f}")


async def memories(data: Path, name: str, embedder: OnnxEmbedder | None) -> None:
    """A memory is relevant to its own question, and to a task that changed its file."""
    lines = (Path(__file__).parent / f"data/memories-{name}.txt").read_text().splitlines()
    stored = [line.split(" | ") for line in lines[1:]]
    by_tree = rows_by_tree(data, _MEMORIES[name])
    tree = next(tree for tree in by_tree if tree.name.startswith(name))
    async with opened(tree, embedder) as context:
        ids = [(await remember(context, Draft(text))).id for _, text, _ in stored]
        while embedder and context.replica.embed_next(embedder):
            pass
        context = replace(context, caller=Caller("agent"))

        async def places(query: str) -> list[str | None]:
            return [hit.id for hit in (await recall(context, Question(query))).hits]

        about = {id: path for id, (path, _, _) in zip(ids, stored, strict=True)}
        tasks = [(id, row) for row in by_tree[tree] for id in await places(row["query"])]
        asked = {id: await places(each[2]) for id, each in zip(ids, stored, strict=True)}
        empty = [not await places(query) for query in _NONSENSE]
    astray = mean(bool(id) and about[id] not in row["relevant"] for id, row in tasks)
    others = mean(id not in (None, own) for own, found in asked.items() for id in found)
    print(
        f"{len(ids)} memories on {name}, {DEFAULT_MODEL if embedder else 'keywords alone'}:\n"
        f"  tasks: {mean(bool(id) for id, _ in tasks):.3f} of {len(tasks)} places go to memories, "
        f"{astray:.3f} to irrelevant ones\n"
        f"  their own questions: {sum(id in found for id, found in asked.items())} find theirs, "
        f"{others:.3f} of the places go to others\n"
        f"  nonsense: {sum(empty)} of {len(empty)} find nothing"
    )


async def main(data: Path, sets: list[str]) -> None:
    embedders = (None, OnnxEmbedder())
    for name in sets:
        for embedder in embedders:
            if name in MEASURES:
                await files(data, name, embedder)
            for each in _MEMORIES if name == "memories" else ():
                await memories(data, each, embedder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", action="append", choices=[*MEASURES, "memories"])
    arguments = parser.parse_args()
    asyncio.run(main(arguments.data, arguments.only or [*MEASURES, "memories"]))
