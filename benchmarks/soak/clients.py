"""Agents that edit, ask and remember, and hold each answer against what the files held."""

import asyncio
import itertools
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import httpx

from benchmarks.soak.repos import MODULES, Possible, Repo, path_of, stamp_in, symbol_of

STALE, FAILED, LOST = "stale answers marked up to date", "failed calls", "lost writes"

_PAUSE_S = 1.0  # on average, between one client's calls
_CALLS_IN_A_VISIT = 12
_SHOWN = 20
_numbers = itertools.count(1)


class Written(NamedTuple):
    brain: str
    text: str
    path: str
    stamps: set[str | None]  # one of these is what its evidence holds


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    faults: Counter[str] = field(default_factory=Counter)
    written: dict[str, Written] = field(default_factory=dict)

    def fault(self, kind: str, detail: str) -> None:
        self.faults[kind] += 1
        if self.faults[kind] <= _SHOWN:
            print(f"Among the {kind}: {detail}", flush=True)


class Agent:
    def __init__(self, http: httpx.AsyncClient, chance: random.Random, tally: Tally) -> None:
        self._http = http
        self._chance = chance
        self._tally = tally
        self._conversation = ""

    async def work(self, repos: Sequence[Repo], over: asyncio.Event) -> None:
        """Goes from brain to brain, in a new conversation each time."""
        steps = {self.recall: 4, self.save_and_recall: 3, self.remember: 1, self.prompt: 1}
        steps[self.recall_by_mcp] = 1
        while not over.is_set():
            repo, self._conversation = self._chance.choice(repos), f"soak {next(_numbers)}"
            for step in self._chance.choices(
                list(steps), list(steps.values()), k=_CALLS_IN_A_VISIT
            ):
                if over.is_set():
                    return
                self._tally.counts["calls"] += 1
                try:
                    await step(repo, self._chance.randrange(MODULES))
                except httpx.HTTPStatusError as error:
                    self._tally.fault(FAILED, f"{error.request.url.path}: {error.response.text}")
                except httpx.HTTPError as error:
                    self._tally.fault(FAILED, f"{error.request.url.path}: {error!r}")
                await asyncio.sleep(self._chance.uniform(0, 2 * _PAUSE_S))

    async def save_and_recall(self, repo: Repo, module: int) -> None:
        if not repo.resting:
            await repo.edit(module)
        await self.recall(repo, module)

    async def recall(self, repo: Repo, module: int) -> None:
        with repo.observed() as possible:
            answer = await self._post(f"/v1/brains/{repo.name}/recall", query=symbol_of(module))
        if not answer["up_to_date"]:
            self._tally.counts["answers that said they were behind"] += 1
            return
        self._tally.counts["answers checked"] += 1
        if flaw := self._flaw_of(answer["hits"], module, possible):
            self._tally.fault(STALE, f"{repo.name}, asked for {symbol_of(module)}: {flaw}")

    async def remember(self, repo: Repo, module: int) -> None:
        path, symbol = path_of(module), symbol_of(module)
        text = f"Customer {next(_numbers)} relies on the allowance that {symbol} gives them."
        with repo.observed() as possible:
            response = await self._http.post(
                f"/v1/brains/{repo.name}/memories",
                json={"text": text, "anchors": [f"{path}::{symbol}"]},
            )
        if response.status_code == 422 and None in possible[path]:
            self._tally.counts["citations of a deleted file, rightly refused"] += 1
            return
        stamps = {stamp_in(each) for each in possible[path] if each}
        id = response.raise_for_status().json()["id"]
        self._tally.written[id] = Written(repo.name, text, path, stamps)

    async def prompt(self, repo: Repo, module: int) -> None:
        """As a hook asks."""
        context = await self._post(
            "/v1/context",
            event="prompt",
            folder=str(repo.folder),
            conversation=self._conversation,
            text=f"Who relies on the allowance of {symbol_of(module)}?",
        )
        if context["text"]:
            await self._post(f"/v1/context/{context['receipt']}")

    async def recall_by_mcp(self, repo: Repo, module: int) -> None:
        call = {"name": "recall", "arguments": {"query": symbol_of(module), "brain": repo.name}}
        answer = await self._post("/mcp", jsonrpc="2.0", id=1, method="tools/call", params=call)
        if "error" in answer or answer["result"].get("isError"):
            self._tally.fault(FAILED, f"/mcp: {answer}")

    async def _post(self, path: str, /, **body: object) -> Any:
        return (await self._http.post(path, json=body)).raise_for_status().json()

    def _flaw_of(self, hits: list[dict[str, Any]], module: int, possible: Possible) -> str | None:
        for hit in hits:
            if hit["source"] == "memory":
                if flaw := self._flaw_of_verdict(hit, possible):
                    return flaw
            elif not any(hit["text"] in text for text in possible.get(hit["path"], ()) if text):
                return f"{hit['path']} did not hold {hit['text'][:200]!r}"
        found = any(hit["path"] == path_of(module) and stamp_in(hit["text"]) for hit in hits)
        return None if found or None in possible[path_of(module)] else "it was not found"

    def _flaw_of_verdict(self, hit: dict[str, Any], possible: Possible) -> str | None:
        written = self._tally.written.get(hit["id"])
        if written is None:  # its writer has not had the answer yet
            return None
        present = {stamp_in(text) for text in possible[written.path]}
        self._tally.counts[f"verdicts checked: {hit['freshness']}"] += 1
        if hit["freshness"] in ("fresh", "moved"):
            wrong = present.isdisjoint(written.stamps)
        else:
            wrong = len(present | written.stamps) == 1
        said = f"{hit['id']} cites {written.stamps}, and reads {hit['freshness']} beside {present}"
        return said if wrong else None
