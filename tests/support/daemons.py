"""Real daemons for tests: in the test's own event loop, or as a process with its command line."""

import asyncio
import atexit
import inspect
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
import zlib
from contextlib import AsyncExitStack, nullcontext
from functools import cache
from pathlib import Path
from unittest.mock import patch

import httpx
import numpy as np
import pytest

from brains.index.parsing import Readers
from brains.index.terms import words
from brains.index.vectors import quantized
from gardener import lock
from gardener.__main__ import main
from gardener.clients import launch
from gardener.home import Home
from gardener.server.serve import serving

# The shipped settings, but for the port and the model's download.
SETTINGS = "[server]\nport = 0\n\n[embedding]\nenabled = {embedding}\n"

# A starved machine rightly answers `up_to_date: false` after the shipped two seconds. A longer
# barrier waits for the same changes, so the first answer is still the one that is checked.
_BARRIER = "GARDENER_TENDING__BARRIER_TIMEOUT_MS"
_PATIENT_MS = "60000"

# Imports are most of a start, so processes are forked from one that has done them.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload([__name__, "gardener.cli.main", "alembic.command"])


class WordEmbedder:
    """Stands in for a model: texts are alike by the words that they share. It counts its calls."""

    def __init__(self, identity="words", width=64):
        self.identity, self.width, self.texts = identity, width, []

    def embed(self, text):
        self.texts.append(text)
        vector = np.zeros(self.width, np.float32)
        for word in words(text.lower()):
            vector[zlib.crc32(f"{self.identity} {word}".encode()) % self.width] += 1
        return quantized(vector)


async def until(condition, timeout_s=60):
    """Waits for a function, plain or async, to give something true, and returns that."""
    deadline = time.monotonic() + timeout_s
    while True:
        value = condition()
        value = await value if inspect.isawaitable(value) else value
        if value:
            return value
        assert time.monotonic() < deadline, "the condition never came true"
        await asyncio.sleep(0.01)


class _SharedReaders(Readers):
    """Parse workers that outlive each daemon, since starting one takes longer than most tests."""

    def close(self):
        pass


@cache
def _shared_readers():
    readers = _SharedReaders()
    atexit.register(Readers.close, readers)
    return readers


class Garden:
    """A daemon in this event loop, reached over real HTTP. `daemon` is there to inject faults.

    A test that is about the parse workers sets `own_workers` before it starts.
    """

    def __init__(self, folder):
        self.home = Home.at(folder)
        self.daemon = None
        self.own_workers = False
        self._stack = AsyncExitStack()

    async def start(self, settings="", embedder=None, load_model=None):
        """`settings` is added to the file at the first start; a restart keeps the file."""
        self.home.create()
        if not self.home.settings.exists():
            embedding = "true" if embedder else "false"
            self.home.settings.write_text(SETTINGS.format(embedding=embedding) + settings)
        if (
            "barrier_timeout_ms" not in self.home.settings.read_text()
            and _BARRIER not in os.environ
        ):
            os.environ[_BARRIER] = _PATIENT_MS
            self._stack.callback(os.environ.pop, _BARRIER, None)
        running = serving(self.home, load_model or (lambda _: embedder))
        with (
            nullcontext() if self.own_workers else patch("brains.services.Readers", _shared_readers)
        ):
            self.daemon = await self._stack.enter_async_context(running)
        self.operator = await self.client((self.home.tokens / "operator").read_text())
        self.agent = await self.client((self.home.tokens / "agent").read_text())
        return self

    async def stop(self):
        await self._stack.aclose()

    async def client(self, token):
        headers = {"Authorization": f"Bearer {token}"}
        client = httpx.AsyncClient(
            base_url=self.daemon.url, headers=headers, timeout=None, trust_env=False, verify=False
        )
        return await self._stack.enter_async_context(client)

    async def call(self, method, path, body=None, client=None, **query):
        """A request that must succeed, by default as the operator."""
        response = await (client or self.operator).request(method, path, json=body, params=query)
        assert response.is_success, response.text
        return response.json()

    async def add(self, name, *roots, enabled=True, **settings):
        body = {"name": name, "roots": list(map(str, roots)), "enabled": enabled, **settings}
        await self.call("POST", "/v1/brains", body)
        if enabled:
            await self.reaches(name, "watching")

    async def status(self, name):
        return await self.call("GET", f"/v1/brains/{name}")

    async def reaches(self, name, state):
        async def there():
            status = await self.status(name)
            return status if status["state"] == state else None

        return await until(there)

    async def recall(self, name, query, client=None, **options):
        body = {"query": query, **options}
        return await self.call("POST", f"/v1/brains/{name}/recall", body, client)

    async def finds(self, name, word):
        """The paths of the hits that hold a word, from an answer that is up to date."""
        answer = await self.recall(name, word)
        assert answer["up_to_date"], answer["notes"]
        return [hit["path"] for hit in answer["hits"] if hit["path"] and word in hit["text"]]

    async def remember(self, name, text, *anchors, client=None, **options):
        body = {"text": text, "anchors": list(anchors), **options}
        return await self.call("POST", f"/v1/brains/{name}/memories", body, client)

    async def alerts(self, name):
        return (await self.call("GET", f"/v1/brains/{name}/alerts"))["alerts"]

    def supervisor(self, name):
        return self.daemon.registry.supervisors[name]


@pytest.fixture
async def garden(tmp_path):
    """Not started yet: `await garden.start()`."""
    garden = Garden(tmp_path / "home")
    yield garden
    await garden.stop()


@pytest.fixture
async def advance(monkeypatch):
    """`await advance(seconds)` moves the event loop's clock, which the daemon's timers run on."""
    loop, ahead = asyncio.get_running_loop(), 0.0
    real = loop.time
    monkeypatch.setattr(loop, "time", lambda: real() + ahead)

    async def advance(seconds):
        nonlocal ahead
        ahead += seconds
        for _ in range(3):
            await asyncio.sleep(0)

    return advance


class Shell:
    """Runs the `gardener` command, with no terminal, on a home of its own.

    Each run is a process, forked with its imports done. A test that is about how the program
    starts sets `forked = False`, and gets `command` in a new interpreter.
    """

    def __init__(self, folder):
        self.home = Home.at(folder)
        self.home.create()
        self.home.settings.write_text(SETTINGS.format(embedding="false"))
        inherited = {key: value for key, value in os.environ.items() if "GARDENER_" not in key}
        self.environment = inherited | {"GARDENER_HOME": str(folder), _BARRIER: _PATIENT_MS}
        self.command = [sys.executable, "-P", "-m", "gardener"]
        self.forked = True

    def __call__(self, *arguments, cwd=None, status=0, input=""):
        arguments = list(map(str, arguments))
        if self.forked:
            done = _run_forked(arguments, cwd, self.environment, input)
        else:
            done = subprocess.run(
                [*self.command, *arguments],
                cwd=cwd,
                env=self.environment,
                input=input,
                capture_output=True,
                text=True,
            )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)


def _run_forked(arguments, cwd, environment, input):
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("in", "out", "err")]
        streams[0].write_text(input)
        process = PROCESSES.Process(target=_command, args=[arguments, cwd, environment, streams])
        process.start()
        try:
            process.join()
        finally:
            process.kill()  # if the test has timed out
        output = [stream.read_text() for stream in streams[1:]]
    return subprocess.CompletedProcess(arguments, process.exitcode, *output)


def _command(arguments, cwd, environment, streams):
    for descriptor, (stream, mode) in enumerate(zip(streams, "raa", strict=True)):
        with stream.open(mode) as file:
            os.dup2(file.fileno(), descriptor)
    sys.stdin = open(0, closefd=False)  # noqa: SIM115 - multiprocessing has replaced it
    os.chdir(cwd or ".")
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    sys.argv = ["gardener", *arguments]
    main()


@pytest.fixture
def shell(tmp_path):
    shell = Shell(tmp_path / "home")
    yield shell
    # A `garden` on the same home makes this very process the lock's holder.
    if lock.is_held(shell.home) and lock.holder(shell.home) != os.getpid():
        launch.stop(shell.home)
