"""Whether a reconcile's cost follows what changed, or the number of memories.

    python -m benchmarks.reconcile [--sizes 1000 10000]

One generated tree of 1,000 files in ten ratified blocks, with a real index and a SQLite ledger.
Each memory cites a function of its own, and an edit changes one cited function. The figures are
the CPU time of one pass, so they leave out the wait for the commit's fsync.
"""

import argparse
import asyncio
import random
import statistics
import string
import tempfile
import time
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from brains.anchors.capture import capture
from brains.anchors.evidence import Evidence
from brains.blocks.model import checked
from brains.blocks.store import dumps, import_blocks
from brains.callers import Caller
from brains.claims.model import Claim
from brains.context import Context, OpenBrain
from brains.files.roots import Root
from brains.index.index import Index
from brains.ledger.ledger import Ledger
from brains.ledger.tables import GATE_CHECKS
from brains.memory.model import Citation, Judgement, Record, Revision, new_id, text_digest
from brains.memory.transaction import transaction
from brains.project_link import ProjectLink
from brains.reconcile.reconciler import Reconciler
from brains.services import Services

FILES, FUNCTIONS, PACKAGES, ROUNDS = 1000, 10, 10, 7
OPERATOR = Caller("benchmark", "operator")


def word(seed: object) -> str:
    return "".join(random.Random(str(seed)).choices(string.ascii_lowercase, k=8))


def path_of(file: int) -> str:
    return f"package{file % PACKAGES}/{word(file)}.py"


def write_file(tree: Path, file: int, *, edited: bool = False) -> None:
    """The first 1,000 memories cite each file's first function, which is the one edited."""
    functions = [
        f"def {word((file, n))}(value):\n"
        f"    return {word((n, file, 'callee'))}(value) {'-' if edited and not n else '+'} 1\n"
        for n in range(FUNCTIONS)
    ]
    (tree / path_of(file)).parent.mkdir(parents=True, exist_ok=True)
    (tree / path_of(file)).write_text("\n\n".join(functions))


def record_of(
    project_id: str, text: str, cited: list[Evidence], now: datetime, claims: Sequence[Claim] = ()
) -> Record:
    revision = Revision(
        number=1,
        text=text,
        digest=text_digest(text),
        author=OPERATOR.name,
        recorded_at=now,
        judgements=tuple(Judgement(check, "approve", "") for check in GATE_CHECKS),
        citations=tuple(Citation((evidence,)) for evidence in cited),
        claims=(tuple(claims),) if claims else (),
    )
    return Record(
        id=new_id("m"),
        project_id=project_id,
        scope="project",
        kind="fact",
        status="active",
        owner=OPERATOR.name,
        by_person=True,
        authority=5,
        recorded_at=now,
        updated_at=now,
        served_from=now,
        revisions=(revision,),
    )


class Trial:
    def __init__(self, tree: Path, index: Index, services: Services) -> None:
        self.tree, self.index, self.services = tree, index, services
        self.link = ProjectLink(services, "tree", tree, None)
        self.restart()

    def restart(self) -> None:
        self.brain, self.reconciler = OpenBrain(self.services, self.link, self.index), Reconciler()

    def context(self) -> Context:
        checkout = self.index.checkout(self.index.ingest())
        return Context(self.brain, checkout, OPERATOR, touched="withhold")  # each edit then alerts

    async def remember(self, numbers: range) -> None:
        context = self.context()
        checkout, project = context.checkout, await context.project()
        async with transaction(context.replica, OPERATOR) as edit:
            for number in numbers:
                function, file = divmod(number, FILES)
                text = f"The {word((number, 'a'))} step needs a {word((number, 'b'))} first."
                cited = capture(checkout, [f"{path_of(file)}::{word((file, function))}"])
                await edit.save(record_of(project.project_id, text, cited, edit.now), "remember")

    async def timed(self, *, alerts: int = 0) -> float:
        context = self.context()
        start = time.process_time()
        outcome = await self.reconciler.run(context)
        elapsed = time.process_time() - start
        assert outcome.alerts_raised == alerts, outcome
        return elapsed

    async def after_editing(self, count: int, turn: int) -> float:
        """Each turn edits other files, or the checker's cache would answer."""
        files = range(turn * count, (turn + 1) * count)
        for file in files:
            write_file(self.tree, file, edited=True)
        elapsed = await self.timed(alerts=count)
        for file in files:
            write_file(self.tree, file)
        await self.timed()
        return elapsed

    async def measure(self) -> list[float]:
        """The first pass, then a pass after no edit and after 1, 10 and 100."""
        columns: list[list[float]] = [[] for _ in range(5)]
        for turn in range(ROUNDS):
            self.restart()
            times = [await self.timed(), await self.timed()]
            times += [await self.after_editing(count, turn + 1) for count in (1, 10, 100)]
            for column, elapsed in zip(columns, times, strict=True):
                column.append(elapsed)
        return [statistics.median(column) for column in columns]


async def run(folder: Path, sizes: list[int]) -> None:
    tree = folder / "tree"
    for file in range(FILES):
        write_file(tree, file)
    services = Services(Ledger(folder / "ledger.db"), folder / "indexes", "here")
    index = Index(services.indexes / "tree", [Root("tree", tree)], services.readers)
    trial = Trial(tree, index, services)
    blocks = [checked(f"part{n}", "A part.", [f"package{n}/"], "ratified") for n in range(PACKAGES)]
    await import_blocks(trial.context(), dumps(blocks), store_version=0)

    print("| Memories | First pass | No change | 1 edit | 10 edits | 100 edits |")
    print("|---" * 6 + "|")
    for written, size in zip([0, *sizes], sizes, strict=False):
        await trial.remember(range(written, size))
        cells = [f"{seconds * 1000:.1f} ms" for seconds in await trial.measure()]
        print(f"| {size:,} | {' | '.join(cells)} |", flush=True)
    index.close()
    await services.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sizes", nargs="+", type=int, default=[1000, 10_000])
    sizes = sorted(parser.parse_args().sizes)
    if sizes[0] < FILES or sizes[-1] > FILES * FUNCTIONS:
        parser.error(f"sizes run from {FILES} to {FILES * FUNCTIONS}")
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(run(Path(folder), sizes))


if __name__ == "__main__":
    main()
