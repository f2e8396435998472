"""The daemon's memory against the size of a tree, and against use.

    python -m benchmarks.soak.growth [--files 5000 50000] [--cycles 2000]

It indexes generated modules, then saves one and asks for it, again and again. The model is off,
since embedding the larger tree would outlast the run. It exits 1 if memory is not level.
"""

import argparse
import random
import sys
import tempfile
from pathlib import Path

import psutil

from benchmarks.soak import gauges
from benchmarks.soak.repos import source, stamp_in, symbol_of
from gardener import lock
from gardener.clients import launch
from gardener.clients.http import Client
from gardener.home import Home

_SETTINGS = "[server]\nport = 0\n[embedding]\nenabled = false\n"
_LONG_LINE_EVERY = 20
_SAMPLE_EVERY = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[5000, 50_000])
    parser.add_argument("--cycles", type=int, default=2000)
    options = parser.parse_args()
    print(f"{gauges.RULE}\n\n| Files | MB, second third | Last third | Peak | Level |")
    print("|---|---|---|---|---|")
    trends = []
    for files in options.files:
        with tempfile.TemporaryDirectory() as scratch:
            home = Home.at(Path(scratch, "home"))
            try:
                trends.append(trend := memory(home, Path(scratch, "tree"), files, options.cycles))
            finally:
                launch.stop(home)
        figures = " | ".join(f"{figure:.0f}" for figure in trend[1:])
        print(f"| {files:,} | {figures} | {'yes' if trend.level else 'NO'} |", flush=True)
    sys.exit(0 if all(trend.level for trend in trends) else 1)


def memory(home: Home, tree: Path, files: int, cycles: int) -> gauges.Trend:
    """Of the daemon and its parsers. The peak takes in the first ingest."""
    for module in range(files):
        save(tree, module)
    home.create()
    home.settings.write_text(_SETTINGS)
    launch.ensure_running(home)
    operator, daemon = Client(home, "operator"), psutil.Process(lock.holder(home))
    operator.call("POST", "/v1/brains", {"name": "tree", "roots": [str(tree)], "enabled": True})

    def ask(module: int) -> set[str | None]:
        """The stamps in the first answer that is up to date."""
        while True:
            answer = operator.call("POST", "/v1/brains/tree/recall", {"query": symbol_of(module)})
            if answer["up_to_date"]:
                return {stamp_in(hit["text"]) for hit in answer["hits"]}
            behind.append(gauges.sample(daemon, home))

    behind: list[gauges.Sample] = []
    samples, chance = [], random.Random(0)
    ask(0)
    for cycle in range(cycles):
        module = chance.randrange(files)
        if save(tree, module, long_line=cycle % _LONG_LINE_EVERY == 0) not in ask(module):
            raise SystemExit(f"The answer of cycle {cycle} was stale, and marked up to date.")
        if cycle % _SAMPLE_EVERY == 0:
            samples.append(gauges.sample(daemon, home))
    trend = gauges.trends(samples)[0]
    return trend._replace(peak=max(each[trend.gauge] for each in behind + samples))


def save(tree: Path, module: int, *, long_line: bool = False) -> str | None:
    file = tree / f"part{module // 50}/module{module}.py"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text := source(module, long_line=long_line))
    return stamp_in(text)


if __name__ == "__main__":
    main()
