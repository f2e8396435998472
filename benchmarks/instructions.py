"""Deletes or moves things that real instruction files cite, and counts those that are found.

    python -m benchmarks.instructions REPOSITORY...

Each repository is cloned, and left as it is. What counts as cited is decided here by a plain rule
of its own: a backticked or linked path that git tracks, or a backticked name with one definition.
"""

import argparse
import random
import re
import shutil
import subprocess
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from brains.anchors.checkouts import Readings, WorkTree
from brains.files.roots import Root
from brains.instructions.check import Instructions

FILES = ("AGENTS.md", "CLAUDE.md", ".github/copilot-instructions.md")
DEFINITION = re.compile(r" *(?:async def|def|class|func(?: \([^)]*\))?|type) (\w+)[ (:\[]")


class Seed(NamedTuple):
    text: str
    path: str
    line: int | None  # of a symbol's definition


def git(folder: Path, *arguments: str) -> str:
    return subprocess.run(["git", "-C", folder, *arguments], capture_output=True, text=True).stdout


def definitions(folder: Path) -> dict[str, list[Seed]]:
    found = defaultdict(list)
    for path in git(folder, "ls-files", "-z", "--", "*.py", "*.go").split("\0")[:-1]:
        for number, line in enumerate((folder / path).read_text(errors="replace").split("\n"), 1):
            if name := DEFINITION.match(line):
                found[name[1]].append(Seed(name[1], path, number))
    return found


def cited(folder: Path) -> list[Seed]:
    texts = [(folder / name).read_text() for name in FILES if (folder / name).is_file()]
    prose = re.sub(r"(?s)```.*?```", "", "\n".join(texts))
    defined, seeds = definitions(folder), set()
    for ticked, linked in set(re.findall(r"`([^`\n]+)`|\]\(([^)#\s]+)", prose)):
        text = ticked or linked
        is_path = re.fullmatch(r"[\w./-]*[./][\w./-]*", text) and text.strip("./")
        if is_path and git(folder, "ls-files", "--", text) and (folder / text).exists():
            if not any(name.startswith(text.removeprefix("./")) for name in FILES):
                seeds.add(Seed(text, text.rstrip("/"), None))
        elif (name := re.fullmatch(r"(\w+)(?:\(.*\))?", ticked)) and len(defined[name[1]]) == 1:
            seeds.update(defined[name[1]])
    return sorted(seeds, key=lambda seed: seed.text)


def spoil(folder: Path, seed: Seed, move: bool) -> str:
    place = folder / seed.path
    if seed.line:
        lines = place.read_text().split("\n")
        first = last = seed.line - 1
        deeper = re.compile(rf"\s{{{len(lines[first]) - len(lines[first].lstrip())}}}[\s)}}]|\s*$")
        while last + 1 < len(lines) and deeper.match(lines[last + 1]):
            last += 1
        while lines[first - 1].lstrip().startswith("@"):
            first -= 1
        place.write_text("\n".join(lines[:first] + lines[last + 1 :]))
        return "deleted symbol"
    if move:
        (folder / "relocated").mkdir()
        place.rename(folder / "relocated" / place.name)
        return "moved path"
    shutil.rmtree(place) if place.is_dir() else place.unlink()
    return "deleted path"


def trial(folder: Path, count: int, rng: random.Random) -> list[tuple[str, bool]]:
    instructions, readings = Instructions(), Readings()

    def failures() -> set[str]:
        found = instructions.findings(WorkTree([Root(folder.name, folder)], readings))
        return {finding.subject for finding in found if finding.fails}

    before = failures()
    seeds = cited(folder)
    rng.shuffle(seeds)
    symbols = [seed for seed in seeds if seed.line][: count // 3]
    outcomes = []
    for seed in (symbols + [seed for seed in seeds if not seed.line])[:count]:
        kind = spoil(folder, seed, move=rng.random() < 0.5)
        outcomes.append((kind, found := bool(failures() - before)))
        print(f"{folder.name}: {kind} {seed.text}: {'found' if found else 'MISSED'}", flush=True)
        git(folder, "checkout", "-q", "--", ".")
        shutil.rmtree(folder / "relocated", ignore_errors=True)
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--each", type=int, default=6, help="things to spoil in each repository")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    outcomes = []
    for repository in options.repositories:
        with tempfile.TemporaryDirectory() as scratch:
            clone = Path(scratch, repository.resolve().name)
            git(Path(scratch), "clone", "-q", "--shared", str(repository.resolve()), str(clone))
            outcomes += trial(clone, options.each, rng)
    found = Counter(kind for kind, is_found in outcomes if is_found)
    for kind, total in Counter(kind for kind, _ in outcomes).items():
        print(f"{kind}: {found[kind]} of {total}")
    print(f"found {found.total()} of {len(outcomes)}")


if __name__ == "__main__":
    main()
