"""How the times of recall and of a write grow with the memories, and what a team's writers get.

    python -m benchmarks.memory_scale size DATA/locomo [--postgres URL]
    python -m benchmarks.memory_scale start DATA/locomo [--anchored]
    python -m benchmarks.memory_scale writers DATA/locomo --postgres URL

URL is a server on which databases may be made and dropped. The memories are runs of the
conversations' words, all in one project. `start` keeps its ledger among the benchmarks' downloads.
"""

import argparse
import asyncio
import random
import shutil
import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

import numpy as np
import psutil

from benchmarks.memory_search import read, said
from benchmarks.speed.contenders import Gardener
from benchmarks.trees import cached
from brains.callers import Caller
from brains.context import Context, OpenBrain
from brains.files.roots import named_roots
from brains.index.embedder import OnnxEmbedder
from brains.index.index import Index
from brains.index.vectors import quantized
from brains.ledger import audit
from brains.ledger.ledger import Ledger
from brains.memory.index import MemoryIndex
from brains.memory.model import Draft, new_id, text_digest
from brains.memory.transaction import MemoryTransaction
from brains.memory.writes import remember
from brains.project_link import ProjectLink
from brains.recall.answer import Question
from brains.recall.recall import recall
from brains.services import Services
from gardener.clients.http import Client, brain_path

AGENT = Caller("agent")
SIZES = (10_000, 100_000)
CODE = """PAGE_SIZE = 50


def fetch_page(client, number):
    '''One page of orders, oldest first.'''
    response = client.get("/orders", params={"page": number, "size": PAGE_SIZE})
    response.raise_for_status()
    return sorted(response.json()["orders"], key=lambda order: order["created_at"])
"""


class RandomEmbedder:
    """Vectors of the model's width, for the stock: as costly to search, and cheap to make."""

    identity = "random"

    def __init__(self):
        self._random = np.random.default_rng(0)

    def embed(self, text):
        return quantized(self._random.standard_normal(384, np.float32))


class Bench:
    def __init__(self, data, server, stack):
        self.random = random.Random(0)
        self.queries = [each["query"] for each in read(data / "queries.jsonl")]
        self._words = " ".join(said(turn) for turn in read(data / "turns.jsonl")).split()
        self._server, self._stack = server, stack

    def text(self):
        starts = (self.random.randrange(len(self._words) - 8) for _ in range(3))
        return " ".join(word for start in starts for word in self._words[start : start + 8])

    def folder(self):
        return Path(self._stack.enter_context(tempfile.TemporaryDirectory()))

    async def new_ledger(self):
        """Where it is."""
        if self._server is None:
            return self.folder() / "ledger.db"
        name = f"benchmark_{uuid4().hex}"
        await self._administer(f"CREATE DATABASE {name}")
        self._stack.push_async_callback(self._administer, f"DROP DATABASE {name} WITH (FORCE)")
        return urlsplit(self._server)._replace(path=f"/{name}").geturl()

    async def daemon(self, location, root=None):
        """What one daemon holds for a brain. With no files, its time is memory's."""
        state, root = self.folder(), root or self.folder()
        services = Services(Ledger(location), state, state.name)
        self._stack.push_async_callback(services.close)
        index = Index(state / "brain", named_roots([root]), services.readers)
        self._stack.callback(index.close)
        brain = OpenBrain(services, ProjectLink(services, "brain", root, "project"), index)
        return Context(brain, index.checkout(index.ingest()), AGENT)

    async def write(self, context):
        return await remember(context, Draft(self.text()))

    async def stock(self, context, size, first=None):
        """Copies of one stored memory with other texts, which spares 100,000 passes of the gate."""
        assert (await remember(context, first or Draft(self.text()))).status == "active"
        [model] = (await context.replica.changes(context.project_id)).records
        for _ in range(size // 1000):
            async with context.ledger.writing(AGENT) as tx:
                edit = MemoryTransaction(tx, MemoryIndex())
                for text in (self.text() for _ in range(1000)):
                    revision = replace(model.latest, text=text, digest=text_digest(text))
                    edit.stage(replace(model, id=new_id("m"), revisions=(revision,)), "remember")
                await edit.flush()

    async def delayed(self, url, round_trip_ms):
        """The same database, behind a relay that holds each byte back as a network would."""
        if not round_trip_ms:
            return url
        target, loop = urlsplit(url), asyncio.get_running_loop()

        async def pump(reader, writer):
            with suppress(ConnectionError):
                while data := await reader.read(65536):
                    loop.call_later(round_trip_ms / 2000, writer.write, data)
            loop.call_later(round_trip_ms / 1000, writer.close)

        async def accept(reader, writer):
            far = await asyncio.open_connection(target.hostname, target.port or 5432)
            with suppress(asyncio.CancelledError):
                await asyncio.gather(pump(reader, far[1]), pump(far[0], writer))

        relay = await asyncio.start_server(accept, "127.0.0.1", 0)
        self._stack.callback(relay.close)
        user, port = target.netloc.rpartition("@")[0], relay.sockets[0].getsockname()[1]
        return target._replace(netloc=f"{user}@127.0.0.1:{port}").geturl()

    async def _administer(self, statement):
        import asyncpg

        connection = await asyncpg.connect(self._server)
        await connection.execute(statement)
        await connection.close()


class Times:
    """In ms. This process's CPU time leaves out the server's, and a busy machine's waits."""

    def __init__(self):
        self.wall, self.cpu = [], []

    async def of(self, call):
        wall, cpu = time.perf_counter(), time.process_time()
        await call
        self.wall.append(1000 * (time.perf_counter() - wall))
        self.cpu.append(1000 * (time.process_time() - cpu))


def spread(times):
    return f"{statistics.median(times):.1f} ({statistics.quantiles(times, n=20)[-1]:.1f})"


async def size(bench):
    """Each size has a ledger of its own. They take turns, so that a busy machine slows both."""
    contexts, stand_in, times = [], RandomEmbedder(), defaultdict(lambda: (Times(), Times()))
    for count in SIZES:
        location = await bench.new_ledger()
        await bench.stock(await bench.daemon(location), count)
        contexts.append(context := await bench.daemon(location))
        before, first_read = psutil.Process().memory_info().rss, Times()
        await first_read.of(context.replica.sync())
        while context.replica.embed_next(stand_in):
            pass
        grown = (psutil.Process().memory_info().rss - before) / 1e6
        print(
            f"{count:,} memories: loaded in {first_read.wall[0] / 1000:.1f} s "
            f"({first_read.cpu[0] / 1000:.1f} s of CPU), {grown:.0f} MB held"
        )

    def recalling(embedder):
        def call(context, query):
            context.services.embedder = embedder
            return recall(context, Question(query))

        return call

    measures = {
        "recall, with the model": recalling(OnnxEmbedder()),
        "recall, less the model's own time": recalling(stand_in),
        "recall, keywords alone": recalling(None),
        "write": lambda context, _: bench.write(context),
    }
    print(f"ms: median (95th percentile) at {SIZES[0]:,} and at {SIZES[1]:,}; ratio of medians")
    for name, call in measures.items():
        for query in bench.random.sample(bench.queries, 300):
            for context, taken in zip(contexts, times[name], strict=True):
                await taken.of(call(context, query))
        for clock in ("wall", "cpu"):
            small, large = (getattr(each, clock) for each in times[name])
            ratio = statistics.median(large) / statistics.median(small)
            print(f"{name:<36}{clock:<5}{spread(small):>16}{spread(large):>16}{ratio:>8.2f}")


def start(data, anchored, runs=3):
    """A real daemon, started on the largest ledger and on none, and asked until it has answered."""

    def shop(folder):
        (folder / "shop").mkdir()
        (folder / "shop/orders.py").write_text(CODE)
        return folder / "shop"

    async def stock(folder):
        cites = Draft("`fetch_page` uses PAGE_SIZE = 50.", anchors=["orders.py::fetch_page"])
        async with AsyncExitStack() as stack:
            bench = Bench(data, None, stack)
            context = await bench.daemon(folder / "kept/ledger.db", shop(folder))
            await bench.stock(context, SIZES[-1], cites if anchored else None)
        return folder / "kept"

    name = f"memories-{SIZES[-1]}{'-anchored' * anchored}"
    ledger = cached(name, lambda folder: asyncio.run(stock(folder))) / "ledger.db"
    print("From the start of the process, median seconds (and of the daemon's CPU)")
    with tempfile.TemporaryDirectory() as scratch:
        tree, times = shop(Path(scratch)), defaultdict(list)
        daemons = {count: Gardener(Path(scratch, str(count)), tree) for count in (0, SIZES[-1])}
        shutil.copy(ledger, daemons[SIZES[-1]].home.ledger)
        for daemon in daemons.values():
            with daemon.home.settings.open("a") as settings:
                settings.write('project = "project"\n[embedding]\nenabled = false\n')
            first_answers(daemon, ["code"])  # builds the index
        cases = (0, ["code"]), (SIZES[-1], ["memory"]), (SIZES[-1], ["code", "memory"])
        for count, sources in cases * runs:
            for event, taken in first_answers(daemons[count], sources).items():
                times[f"{count:,} memories, asked for {' and '.join(sources)}: {event}"] += [taken]
        for event, taken in times.items():
            wall, cpu = map(statistics.median, zip(*taken, strict=True))
            print(f"{event:<68}{wall:>6.2f} ({cpu:.2f})")


def first_answers(daemon, sources):
    """When each thing first happened. It asks ten times a second, until it has every source."""
    began, times = time.perf_counter(), {}

    def note(event):
        cpu = sum(daemon.family()[0].cpu_times()[:2])
        times.setdefault(event, (time.perf_counter() - began, cpu))

    try:
        daemon.start()
        note("it listens")
        found, question = set(), {"query": "fetch_page for the weekend", "sources": sources}
        while found != set(sources):
            answer = daemon.client.call("POST", brain_path("shop", "recall"), question)
            found = {hit["source"] for hit in answer["hits"]}
            for source in sorted(found):
                note(f"a recall has {source}")
            time.sleep(0.1)
        if len(sources) > 1:
            Client(daemon.home, "operator").call("GET", brain_path("shop"))
            note("every record is loaded")
    finally:
        daemon.stop()
    return times


async def writers(bench, seconds=10):
    """Daemons that write without a pause, all in this one process."""

    async def write_on(context, until, times):
        while time.perf_counter() < until:
            await times.of(bench.write(context))

    print("round trip, daemons, writes a second; ms of a write, and of a recall after another's")
    for round_trip_ms, count in ((0, 1), (0, 4), (0, 8), (20, 1), (20, 4), (20, 8)):
        location = await bench.new_ledger()
        await bench.stock(near := await bench.daemon(location), 1000)
        url = await bench.delayed(location, round_trip_ms)
        contexts, writes, recalls = (
            [await bench.daemon(url) for _ in range(count)],
            Times(),
            Times(),
        )
        for context in contexts:
            await bench.write(context)
        start = time.perf_counter()
        await asyncio.gather(*(write_on(context, start + seconds, writes) for context in contexts))
        rate = len(writes.wall) / (time.perf_counter() - start)
        for query in bench.random.sample(bench.queries, 20):
            await bench.write(near)
            await recalls.of(recall(contexts[0], Question(query)))
        assert (await audit.verify(near.ledger)).ok
        taken = f"{spread(writes.wall):>20}{spread(recalls.wall):>18}"
        print(f"{round_trip_ms:>3} ms{count:>4}{rate:>8.1f}{taken}")
        for context in (near, *contexts):
            await context.ledger.close()


async def in_process(measure, data, server):
    async with AsyncExitStack() as stack:
        await measure(Bench(data, server, stack))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["size", "start", "writers"])
    parser.add_argument("data", type=Path, help="the folder of turns.jsonl and queries.jsonl")
    parser.add_argument("--postgres", metavar="URL", help="in place of SQLite")
    parser.add_argument("--anchored", action="store_true", help="with evidence and claims")
    arguments = parser.parse_args()
    if arguments.measure == "writers" and not arguments.postgres:
        parser.error("writers needs --postgres")
    if arguments.measure == "start":
        start(arguments.data, arguments.anchored)
    else:
        measure = size if arguments.measure == "size" else writers
        asyncio.run(in_process(measure, arguments.data, arguments.postgres))


if __name__ == "__main__":
    main()
