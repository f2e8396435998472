"""What is timed. Times are in seconds; infinity means that it did not happen within the cap."""

import math
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median, quantiles
from uuid import uuid4

from benchmarks.speed.contenders import GARDENER, Contender, Gardener, GardenerOverStdio
from benchmarks.speed.corpus import NEW, OLD, ONLY_IN, QUERIES, git
from gardener.settings import TendingSettings

Figures = dict[str, float]

_POLL_S = 0.02
_CAP_S = 60


def timed(action: Callable[[], object]) -> float:
    started_at = time.perf_counter()
    action()
    return time.perf_counter() - started_at


def process_s(
    command: Sequence[object], tree: Path, environment: dict[str, str] | None = None
) -> float:
    """The median time of a whole process."""

    def run() -> None:
        words = list(map(str, command))
        subprocess.run(words, cwd=tree, env=environment, input=b"", capture_output=True, check=True)

    return median(timed(run) for _ in range(21))


def ripgrep_pass_s(tree: Path) -> float:
    return process_s(["rg", "-n", "get_or_create", "."], tree)


def until_found(contender: Contender, name: str, since: float, cap_s: float = _CAP_S) -> float:
    while name not in contender.ask(name):
        if time.perf_counter() - since > cap_s:
            return math.inf
        time.sleep(_POLL_S)
    return time.perf_counter() - since


def start_s(contender: Contender) -> float:
    since = time.perf_counter()
    contender.start()
    return until_found(contender, ONLY_IN[NEW], since, cap_s=40 * _CAP_S)


def recalls(contender: Contender, rounds: int) -> Figures:
    times = [timed(lambda query=query: contender.ask(query)) for query in QUERIES * rounds]
    return {"recall": median(times), "recall_p99": quantiles(times, n=100)[-1]}


def saves(contender: Contender, file: Path, count: int) -> Figures:
    """Each save adds a function of a new name, in place of the one before."""
    original, times, at_once = file.read_bytes(), [], 0
    for _ in range(count + 1):  # the first is a warm-up, which outwaits a peer's cool-down
        name = f"probe_{uuid4().hex[:12]}"
        since = time.perf_counter()
        file.write_bytes(original + f"\n\ndef {name}():\n    return 1\n".encode())
        found = name in contender.ask(name)
        times.append(time.perf_counter() - since if found else until_found(contender, name, since))
        at_once += found and len(times) > 1
    file.write_bytes(original)
    contender.ask(QUERIES[0])
    return {"save": median(times[1:]), "fresh_at_once": at_once, "saves": count}


def checkout_s(contender: Contender, tree: Path, branch: str) -> float:
    """From the start of `git checkout`. For a peer, one new class in an answer counts as fresh."""
    since = time.perf_counter()
    git(tree, "checkout", "-q", branch)
    return until_found(contender, ONLY_IN[branch], since)


@contextmanager
def watching_memory(contender: Contender, figures: Figures) -> Iterator[None]:
    """Keeps the largest sum of its processes' resident sizes in `peak_mb`, and stops it after."""
    done = threading.Event()

    def sample() -> None:
        while not done.wait(0.25):
            figures["peak_mb"] = max(figures.get("peak_mb", 0), contender.resident_mb())

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield
    finally:
        done.set()
        sampler.join()
        contender.stop()


def side_by_side(contender: Contender, tree: Path, edited: Path) -> Figures:
    figures: Figures = {}
    ours = contender if isinstance(contender, Gardener) else None
    with watching_memory(contender, figures):
        figures["cold"] = start_s(contender)
        if ours:
            figures |= _while_embedding(ours, tree)
        else:
            figures |= recalls(contender, rounds=3)
        figures |= saves(contender, edited, 1000 if ours else 5)
        contender.stop()
        figures["restart"] = start_s(contender)
        ticks = ours.statuses()[0]["ticks"] if ours else 0
        figures["checkout"] = checkout_s(contender, tree, OLD)
        if ours:
            figures["checkout_ticks"] = ours.statuses()[0]["ticks"] - ticks
        figures["checkout_back"] = checkout_s(contender, tree, NEW)
        if math.isinf(figures["checkout"]):  # it never left, so its return proves nothing
            figures["checkout_back"] = math.inf
    return figures


def at_scale(gardener: Gardener, edited: Path) -> Figures:
    figures: Figures = {}
    with watching_memory(gardener, figures):
        figures["cold"] = start_s(gardener)
        _until_embedding(gardener)
        figures |= recalls(gardener, rounds=25) | saves(gardener, edited, 200)
    return figures


def at_rest(gardener: Gardener) -> Figures:
    """Waits for every vector, then watches for one whole patrol interval."""
    figures: Figures = {}
    with watching_memory(gardener, figures):
        figures["embedding"] = timed(lambda: (start_s(gardener), _until_settled(gardener)))
        figures["embedding_cpu"] = _cpu_s(gardener)
        figures |= recalls(gardener, rounds=25)
        time.sleep(10)  # for its idle workers to end
        indexes = gardener.home.indexes.glob("[!_]*/*.db*")
        written = {file: file.stat().st_mtime_ns for file in indexes if "-shm" not in file.name}
        scans = [status["last_scan_at"] for status in gardener.statuses()]
        interval_s, before = TendingSettings().patrol_interval_s, _cpu_s(gardener)
        time.sleep(interval_s)
        figures["idle_core_share"] = (_cpu_s(gardener) - before) / interval_s
        figures["rest_mb"] = gardener.resident_mb()
        figures["idle_writes"] = sum(file.stat().st_mtime_ns != at for file, at in written.items())
        after = [status["last_scan_at"] for status in gardener.statuses()]
        figures["brains_patrolled"] = sum(map(str.__ne__, scans, after))
    return figures


def _while_embedding(gardener: Gardener, tree: Path) -> Figures:
    _until_embedding(gardener)
    figures = recalls(gardener, rounds=25)
    bridge = GardenerOverStdio(gardener, tree)
    figures["mcp_first_answer"] = median(_first_answer_s(bridge) for _ in range(5))
    bridge.start()
    figures["recall_over_mcp"] = recalls(bridge, rounds=5)["recall"]
    figures["mcp_client_mb"] = bridge.resident_mb()
    bridge.stop()
    figures["python"] = process_s([sys.executable, "-c", "import json, http.client"], tree)
    for words in (["status"], ["recall", QUERIES[0]]):
        figures[f"{words[0]}_command"] = process_s([GARDENER, *words], tree, gardener.environment)
    assert gardener.statuses()[0]["unembedded"], "the vectors were to be still in the making"
    return figures


def _first_answer_s(bridge: GardenerOverStdio) -> float:
    """From the start of the process, through the handshake, to the answer of a recall."""
    try:
        return start_s(bridge)
    finally:
        bridge.stop()


def _until_embedding(gardener: Gardener) -> None:
    """Until the model has made some vectors, so that every query is embedded and compared."""
    most = 0
    while (left := gardener.statuses()[0]["unembedded"] or 0) >= most:
        most = left
        time.sleep(0.2)


def _until_settled(gardener: Gardener) -> None:
    while any(
        each["unembedded"] != 0 or each["reconcile"]["due_at"] for each in gardener.statuses()
    ):
        time.sleep(2)
    for status in gardener.statuses():  # the tidying that the next patrol would do, just once
        gardener.client.call("POST", f"/v1/brains/{status['name']}/reconcile")


def _cpu_s(contender: Contender) -> float:
    return sum(sum(member.cpu_times()[:4]) for member in contender.family())
