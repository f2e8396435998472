"""How often recall puts the right file first: `python -m benchmarks.answers DATA`.

DATA holds `code-search/queries.jsonl` and `issue-search/queries.jsonl`. Each row has a `query`,
the `relevant` paths, and the `package` and `version` whose wheel is searched.
"""

import argparse
import asyncio
import json
import math
from collections import defaultdict
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks.trees import source_tree
from brains import Brain
from brains.index.embedder import DEFAULT_MODEL

_HITS = 50  # enough to hold ten different files


def ndcg_at_10(files: list[str], relevant: list[str]) -> float:
    gains = [1 / math.log2(rank + 2) for rank in range(10)]
    found = sum(gain for gain, file in zip(gains, files, strict=False) if file in relevant)
    return found / sum(gains[: len(relevant)])


def in_top_5(files: list[str], relevant: list[str]) -> float:
    return float(any(file in relevant for file in files[:5]))


async def answered(rows: list[Any], model: str | None) -> list[tuple[Any, list[str]]]:
    """Each row with the files that recall gave, best first."""
    by_tree = defaultdict(list)
    for row in rows:
        by_tree[source_tree(row["package"], row["version"])].append(row)
    answers = []
    for tree, questions in by_tree.items():
        # Kept beside the tree, so that a second run does not embed it again.
        async with Brain.open(tree, state=f"{tree}.state", model=model) as brain:
            await brain.ingest()
            for row in questions:
                recalled = await brain.recall(row["query"], limit=_HITS)
                answers.append((row, list(dict.fromkeys(hit.path for hit in recalled.hits))))
    return answers


async def main(data: Path) -> None:
    for name, measure in (("code-search", ndcg_at_10), ("issue-search", in_top_5)):
        lines = (data / name / "queries.jsonl").read_text(encoding="utf-8").splitlines()
        for model in (None, DEFAULT_MODEL):
            scores = defaultdict(list)
            for row, files in await answered(list(map(json.loads, lines)), model):
                score = measure(files, row["relevant"])
                scores["all"].append(score)
                if row.get("fix_probably_in_corpus") is False:
                    scores["fix not in the tree"].append(score)
                elif "category" in row:
                    scores[row["package"]].append(score)
            parts = (f"{part} {mean(each):.3f} ({len(each)})" for part, each in scores.items())
            print(f"{name}, {measure.__name__}, {model or 'keywords alone'}: {', '.join(parts)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    asyncio.run(main(parser.parse_args().data))
