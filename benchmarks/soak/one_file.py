"""What one troublesome file costs the rest of a live daemon.

    python -m benchmarks.soak.one_file

A log that never rests, and cited files that are slow to parse. It exits 1 if a figure is over its
cap, or a memory that cites another file is not `fresh`.
"""

import json
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from gardener import lock
from gardener.clients import launch
from gardener.clients.http import Client
from gardener.home import Home
from gardener.settings import TendingSettings

_SETTINGS = "[server]\nport = 0\n[embedding]\nenabled = false\n"
_BRAIN = "/v1/brains/tree"
_BARRIER_S = TendingSettings().barrier_timeout_ms / 1000
_LONGEST_WAIT_S = 300


class Figure(NamedTuple):
    name: str
    value: float
    cap: float


class Trial:
    def __init__(self, folder: Path) -> None:
        self.home, self.tree = Home.at(folder / "home"), folder / "tree"
        self.tree.mkdir()
        (self.tree / "pay.py").write_text("def charge():\n    return 3\n")
        self.home.create()
        self.home.settings.write_text(_SETTINGS)
        self._operator = Client(self.home, "operator")

    def run(self) -> Iterator[Figure]:
        launch.ensure_running(self.home)
        brain = {"name": "tree", "roots": [str(self.tree)], "enabled": True}
        self._operator.call("POST", "/v1/brains", brain)
        self._other = self._remember("The garden charges once.", "pay.py::charge")
        yield self._restless_log()
        packages = "".join(f"  package{n}:\n    version: 1.{n}.0\n" for n in range(24_000))
        before = "pinned: 1\npackages:\n"
        yield from self._slow("lock.yaml", "pinned", before, before.replace("1", "2") + packages)
        yield from self._slow("tool.toml", "a.b", "a.b = 1\n", "a." * 20_000 + "b = 1\n")

    def _restless_log(self) -> Figure:
        log, over = self.tree / "server.log", threading.Event()
        log.write_text("".join(f"request {n} was served in time\n" for n in range(45_000)))
        self._ingest()
        at_rest = self._median_recall_s()

        def append() -> None:
            while not over.wait(0.01):
                with log.open("a") as stream:
                    stream.write("another request was served\n")

        threading.Thread(target=append, daemon=True).start()
        deadline = time.monotonic() + _LONGEST_WAIT_S
        while "never rests" not in json.dumps(self._operator.call("GET", _BRAIN)["notes"]):
            _pause_until(deadline, "Status never named the log.")
        self._ingest()  # the last tick that reads it
        growing = self._median_recall_s()
        over.set()
        log.unlink()
        return Figure("Recall beside a growing 1.5 MB log, to one at rest", growing / at_rest, 3)

    def _slow(self, path: str, key: str, before: str, after: str) -> Iterator[Figure]:
        daemon = psutil.Process(lock.holder(self.home))
        (self.tree / path).write_text(before)
        id = self._remember(f"The garden keeps a setting in {path}.", f"{path}::{key}")
        resident = daemon.memory_info().rss
        (self.tree / path).write_text(after)
        self._ingest()
        waits, peak, deadline = [], resident, time.monotonic() + _LONGEST_WAIT_S
        while True:
            seconds, hits = self._recall()
            waits.append(seconds)
            peak = max(peak, daemon.memory_info().rss)
            if "still being parsed" not in json.dumps(hits[id]):
                break
            _pause_until(deadline, f"The verdict on {path} never came.")
        label = f"{path}, {len(after) // 1000} KB ({hits[id]['freshness']} in the end)"
        yield Figure(f"Longest recall, to the barrier's time: {label}", max(waits) / _BARRIER_S, 1)
        yield Figure(f"The daemon's memory, to before: {label}", peak / resident, 1.5)

    def _ingest(self) -> None:
        self._operator.call("POST", f"{_BRAIN}/ingest")

    def _remember(self, text: str, anchor: str) -> str:
        body = {"text": text, "anchors": [anchor]}
        return str(self._operator.call("POST", f"{_BRAIN}/memories", body)["id"])

    def _median_recall_s(self) -> float:
        def after_a_pause() -> float:
            time.sleep(0.05)
            return self._recall()[0]

        return statistics.median(after_a_pause() for _ in range(40))

    def _recall(self) -> tuple[float, dict[str, Any]]:
        began = time.perf_counter()
        answer = self._operator.call("POST", f"{_BRAIN}/recall", {"query": "garden"})
        seconds, hits = time.perf_counter() - began, {hit["id"]: hit for hit in answer["hits"]}
        if hits[self._other]["freshness"] != "fresh":
            raise SystemExit(f"A memory that cites another file is not fresh: {hits[self._other]}")
        return seconds, hits


def _pause_until(deadline: float, complaint: str) -> None:
    if time.monotonic() > deadline:
        raise SystemExit(complaint)
    time.sleep(0.2)


def main() -> None:
    print("| Ratio | Measured | Cap |\n|---|---|---|")
    within = True
    with tempfile.TemporaryDirectory() as scratch:
        trial = Trial(Path(scratch).resolve())
        try:
            for name, value, cap in trial.run():
                print(f"| {name} | {value:.2f} | {cap:g} |", flush=True)
                within &= value <= cap
        finally:
            launch.stop(trial.home)
    sys.exit(0 if within else 1)


if __name__ == "__main__":
    main()
