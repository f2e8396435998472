"""A daemon on the shipped settings: 12 brains over its cap of 8, constant change, 8 clients.

    python -m benchmarks.soak [--minutes 15] [--seed 0] [--keep FOLDER]

It exits 1 on a stale answer marked up to date, a failed call or a lost write; and, in a run of
at least 15 minutes, if memory, descriptors, watches or the indexes' size are not level.
"""

import argparse
import asyncio
import json
import os
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.soak import gauges
from benchmarks.soak.clients import FAILED, LOST, STALE, Agent, Tally
from benchmarks.soak.repos import MODULES, Repo
from gardener import lock
from gardener.clients import launch
from gardener.clients.http import Client, daemon_url
from gardener.home import Home

BRAINS, CLIENTS = 12, 8
_EDITS_PER_S = 5  # beside those of the clients
_CHECKOUT_EVERY_S = 3
_REST_S = 60  # longer than the quiet window, so that reconciles run
_SAMPLE_EVERY_S = 2
_LEAST_MINUTES_TO_JUDGE = 15


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=_LEAST_MINUTES_TO_JUDGE)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a new folder for the trees, log and samples")
    options = parser.parse_args()
    for name in [name for name in os.environ if name.startswith("GARDENER_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as scratch:
        soak = Soak((options.keep or Path(scratch)).resolve(), options.seed)
        try:
            asyncio.run(soak.run(options.minutes))
        finally:
            launch.stop(soak.home)
        sys.exit(0 if soak.report(options.minutes) else 1)


class Soak:
    def __init__(self, folder: Path, seed: int) -> None:
        self.home = Home.at(folder / "home")
        self._chance = random.Random(seed)
        self._tally = Tally()
        self._changes: Counter[str] = Counter()
        self._repos = [
            Repo(folder / f"repo{number}", self._chance, self._changes) for number in range(BRAINS)
        ]
        self._operator = Client(self.home, "operator")
        self._samples: list[gauges.Sample] = []
        self._over = asyncio.Event()

    async def run(self, minutes: float) -> None:
        await self._plant()
        daemon = psutil.Process(lock.holder(self.home))
        async with AsyncExitStack() as stack:
            agents = [await self._agent(number, stack) for number in range(CLIENTS)]
            asyncio.get_running_loop().call_later(60 * minutes, self._over.set)
            await asyncio.gather(
                *(agent.work(self._repos, self._over) for agent in agents),
                self._edit(),
                self._switch_branches(),
                self._take_turns_to_rest(),
                self._measure(daemon),
            )
        self._count_reconciles()
        launch.stop(self.home)
        launch.ensure_running(self.home)
        self._look_for_writes()

    def report(self, minutes: float) -> bool:
        tally = self._tally
        logged = Counter(
            entry["event"].partition("\n")[0]
            for entry in map(_log_entry, self.home.log.read_text().splitlines())
            if entry["level"] != "info"
        )
        counts = {
            **{kind: tally.faults[kind] for kind in (STALE, FAILED, LOST)},
            **dict(sorted(tally.counts.items())),
            "memories acknowledged": len(tally.written),
            **{f"changes: {kind}": count for kind, count in self._changes.most_common()},
            **{f"logged: {event}": count for event, count in logged.most_common()},
        }
        print(f"\n| In {minutes:g} minutes | Count |\n|---|---|")
        for name, count in counts.items():
            print(f"| {name.capitalize()} | {count:,} |")
        trends = gauges.trends(self._samples)
        print(f"\n{gauges.RULE}\n\n| Gauge | Second third | Last third | Peak | Level |")
        print("|---|---|---|---|---|")
        for trend in trends:
            figures = " | ".join(f"{figure:.1f}" for figure in trend[1:])
            print(f"| {trend.gauge} | {figures} | {'yes' if trend.level else 'NO'} |")
        ledger_mb = gauges.bytes_in(self.home.data, "ledger.db*") / 1e6
        print(f"\nThe ledger, which keeps every write, has reached {ledger_mb:.1f} MB.")
        judged = minutes >= _LEAST_MINUTES_TO_JUDGE
        if not judged:
            print("A run this short is all warm-up, so the gauges do not count.")
        level = not judged or all(trend.level for trend in trends)
        return level and not tally.faults and tally.counts["answers checked"] > 0

    async def _plant(self) -> None:
        self.home.create()
        self.home.settings.write_text("[server]\nport = 0\n")
        launch.ensure_running(self.home)
        for repo in self._repos:
            await repo.create()
            brain = {"name": repo.name, "roots": [str(repo.folder)], "enabled": True}
            self._operator.call("POST", "/v1/brains", brain)
            self._operator.call("POST", f"/v1/brains/{repo.name}/ingest")
        deadline = time.monotonic() + 600
        while (status := self._operator.call("GET", f"/v1/brains/{repo.name}"))["unembedded"] != 0:
            if time.monotonic() > deadline:
                raise SystemExit(f"The model has not done its work. {' '.join(status['notes'])}")
            await asyncio.sleep(0.5)

    async def _agent(self, number: int, stack: AsyncExitStack) -> Agent:
        token = self._operator.call("POST", "/v1/tokens", {"name": f"agent{number}"})["token"]
        http = httpx.AsyncClient(
            base_url=daemon_url(self.home) or "",
            headers={
                "Authorization": f"Bearer {token}",
                "Accept": "application/json, text/event-stream",
            },
            timeout=60,
            trust_env=False,
        )
        chance = random.Random(self._chance.random())
        return Agent(await stack.enter_async_context(http), chance, self._tally)

    async def _edit(self) -> None:
        while await self._goes_on_after(1 / _EDITS_PER_S):
            await self._chance.choice(self._busy()).edit(self._chance.randrange(MODULES))

    async def _switch_branches(self) -> None:
        while await self._goes_on_after(_CHECKOUT_EVERY_S):
            await self._chance.choice(self._busy()).switch_branch()

    async def _take_turns_to_rest(self) -> None:
        while True:
            resting = self._chance.sample(self._repos, 2)
            for repo in self._repos:
                repo.resting = repo in resting
            if not await self._goes_on_after(_REST_S):
                return

    async def _measure(self, daemon: psutil.Process) -> None:
        with (self.home.data.parent / "samples.jsonl").open("w", buffering=1) as kept:
            while await self._goes_on_after(_SAMPLE_EVERY_S):
                self._samples.append(gauges.sample(daemon, self.home))
                print(json.dumps(self._samples[-1]), file=kept)

    def _count_reconciles(self) -> None:
        metrics = self._operator.send("GET", "/metrics", None, None).decode()
        for family in text_string_to_metric_families(metrics):
            for sample in family.samples:
                if sample.name == "gardener_reconciles_total" and sample.value:
                    outcome = sample.labels["outcome"]
                    self._tally.counts[f"reconciles: {outcome}"] += int(sample.value)

    def _look_for_writes(self) -> None:
        stored = {}
        for repo in self._repos:
            path = f"/v1/brains/{repo.name}/memories"
            for memory in self._operator.call("GET", path, query={"limit": 10_000})["memories"]:
                stored[memory["id"]] = repo.name, memory["text"]
        for id, written in self._tally.written.items():
            if stored.get(id) != (written.brain, written.text):
                self._tally.fault(LOST, f"{id} of {written.brain}")
        if reason := self._operator.call("GET", "/v1/audit/verify")["reason"]:
            self._tally.fault(LOST, reason)

    def _busy(self) -> Sequence[Repo]:
        return [repo for repo in self._repos if not repo.resting]

    async def _goes_on_after(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._over.wait(), seconds)
        return not self._over.is_set()


def _log_entry(line: str) -> dict[str, str]:
    try:
        return dict(json.loads(line))
    except (ValueError, TypeError):
        return {"level": "unknown", "event": line}


if __name__ == "__main__":
    main()
