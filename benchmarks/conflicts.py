"""Precision and recall of the conflict detector, each set of pairs apart.

    python -m benchmarks.conflicts [DATA] [--mistakes]

DATA holds conflicts/sick.jsonl and conflicts/mquake.jsonl. The pairs about software are
model-labelled. Mistakes are shown for the development set alone, so the other stays held out.
"""

import argparse
import csv
import json
from pathlib import Path

from brains.memory.checks.contradiction import contradiction, subjects

PAIRS = Path(__file__).parent / "data"
CONFLICTING = {"conflict", "contradiction", "update"}


def read_pairs(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8") as lines:
        if path.suffix == ".tsv":
            return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))
        return [json.loads(line) for line in lines]


def is_flagged(pair: dict[str, str]) -> bool:
    return bool(subjects(pair["a"]) & subjects(pair["b"]) and contradiction(pair["a"], pair["b"]))


def report(path: Path) -> str:
    pairs = read_pairs(path)
    conflicts = sum(pair["label"] in CONFLICTING for pair in pairs)
    flagged = [pair for pair in pairs if is_flagged(pair)]
    right = sum(pair["label"] in CONFLICTING for pair in flagged)
    return (
        f"{path.stem:<22} {len(pairs):>5} pairs"
        f"  precision {right / max(len(flagged), 1):6.1%} ({right}/{len(flagged)})"
        f"  recall {right / conflicts:6.1%} ({right}/{conflicts})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--mistakes", action="store_true")
    arguments = parser.parse_args()
    if arguments.mistakes:
        for pair in read_pairs(PAIRS / "conflicts-development.tsv"):
            if is_flagged(pair) != (pair["label"] in CONFLICTING):
                print(*pair.values(), sep=" | ")
        return
    outside = sorted(arguments.data.glob("conflicts/*.jsonl")) if arguments.data else []
    for path in [*sorted(PAIRS.glob("conflicts-*.tsv")), *outside]:
        print(report(path))


if __name__ == "__main__":
    main()
