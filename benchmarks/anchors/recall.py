"""What judging 10,000 memories adds to the time of one recall, on Django.

    python -m benchmarks.anchors.recall

Two projects share one index and hold the same texts: in one each memory has its claims and cites
its definition, and in the other nothing is judged. Their recalls take turns. With no model, barrier
or HTTP, a recall is as short as it can be, so the share of judging is at its largest. The figures
are elapsed time, since the parsing is done in a worker process.
"""

import asyncio
import re
import shutil
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

from benchmarks.reconcile import OPERATOR, record_of
from benchmarks.trees import source_tree
from brains.anchors.capture import sketch
from brains.anchors.references import Target
from brains.claims.checker import cited_by
from brains.claims.engine import find_claims
from brains.context import Context, OpenBrain
from brains.files.checkout import SourceFile
from brains.files.roots import Root
from brains.index.index import Index
from brains.ledger.ledger import Ledger
from brains.memory.transaction import transaction
from brains.project_link import ProjectLink
from brains.recall.answer import Hit, Question
from brains.recall.recall import recall
from brains.reconcile.reconciler import Reconciler
from brains.services import Services

MEMORIES = 10_000
UNRELATED = "django/conf/locale/en/formats.py"
QUERIES = (
    *("cache key timeout", "form field errors", "uploaded file name", "return the request host"),
    *("validate the input value", "formset forms", "file storage", "render the widget as HTML"),
)
ROUNDS = 40


class Trial:
    def __init__(self, tree: Path, services: Services, index: Index) -> None:
        self._tree, self._index = tree, index
        self._anchored, self._plain = (
            OpenBrain(services, ProjectLink(services, name, tree, name), index)
            for name in ("anchored", "plain")
        )
        self._checkout = index.checkout(index.ingest())

    def _notes(self) -> Iterator[tuple[str, Target]]:
        """For each definition, its name and file, and the first line of its docstring or code."""
        for key in sorted(self._checkout.paths()):
            is_own = re.fullmatch(r"django/(?!conf/locale|contrib/gis).*\.py", key.path)
            file = self._checkout.file(key) if is_own else None
            if not isinstance(file, SourceFile):
                continue
            for name, symbol in {each.name: each for each in file.symbols}.items():
                code = file.text[symbol.start : symbol.end]
                said = re.search(r'"""\s*([^"\n]+)', code[:300])
                line = said[1] if said else code.partition("\n")[0][:100]
                yield f"`{name}` in {key.path}: {line}", Target("symbol", key, name)

    async def remember(self) -> tuple[int, int]:
        """Returns how many memories and claims there are."""
        anchored, plain = [
            (await brain.registration()).project_id for brain in (self._anchored, self._plain)
        ]
        counts = []
        async with transaction(self._plain.services.replica, OPERATOR) as edit:
            for text, target in islice(self._notes(), MEMORIES):
                ref = f"{target.key.path}::{target.symbol}"
                cited = [sketch(self._checkout, ref, target, given=True)]
                claims = find_claims(self._checkout, text, cited_by(cited))
                edit.stage(record_of(anchored, text, cited, edit.now, claims), "remember")
                edit.stage(record_of(plain, text, [], edit.now), "remember")
                counts.append(len(claims))
        return len(counts), sum(counts)

    async def judged_again(self) -> int:
        """How many verdicts a save of a file that no memory is about makes Gardener reach anew."""
        brain, reconciler, work = self._anchored, Reconciler(), []
        for _ in range(2):
            self.edit([UNRELATED], commented)
            await reconciler.support(Context(brain, self._checkout, OPERATOR))
            work.append(brain.checker.judged + brain.claim_checker.tested)
        return work[1] - work[0]

    def edit(self, paths: Iterable[str], change: Callable[[str], str]) -> None:
        for path in paths:
            (self._tree / path).write_text(change((self._tree / path).read_text()))
        self._checkout = self._index.checkout(self._index.ingest())

    async def ask(self, query: str, *, anchored: bool = True) -> tuple[float, list[Hit]]:
        context = Context(self._anchored if anchored else self._plain, self._checkout, OPERATOR)
        start = time.perf_counter()
        answer = await recall(context, Question(query))
        return time.perf_counter() - start, [hit for hit in answer.hits if hit.source == "memory"]

    async def steady(self, case: str) -> None:
        """Every verdict has been reached before, by a recall or by the reconcile."""
        turns = [
            (await self.ask(query, anchored=False), await self.ask(query))
            for _ in range(1 + ROUNDS)
            for query in QUERIES
        ]
        report(case, turns[len(QUERIES) :])

    async def first_after(self, case: str, change: Callable[[str], str], path: str = "") -> None:
        """This file, or else that of the best memory, is saved before each recall."""
        turns = []
        for query in QUERIES:
            best = (await self.ask(query))[1][0]
            self.edit([path or best.anchors[0].path], change)
            await self.ask(query, anchored=False)  # both sides find the new index warm
            turns.append((await self.ask(query, anchored=False), await self.ask(query)))
        report(case, turns)


def report(case: str, turns: list[tuple[tuple[float, list[Hit]], tuple[float, list[Hit]]]]) -> None:
    plain, anchored = (statistics.median(turn[side][0] for turn in turns) for side in (0, 1))
    added = statistics.median(ours / theirs - 1 for (theirs, _), (ours, _) in turns)
    verdicts = Counter(hit.support for _, (_, hits) in turns for hit in hits)
    hits = ", ".join(f"{count / len(turns):.1f} {name}" for name, count in verdicts.most_common())
    print(f"| {case} | {hits} | {plain * 1e3:.1f} ms | {anchored * 1e3:.1f} ms | {added:.0%} |")


def commented(text: str) -> str:
    return f"# Saved again.\n{text}"


def rewritten(text: str) -> str:
    """Changes each method that uses an attribute of its own."""
    return re.sub(r"\bself\.", "self.inner.", text)


async def run(folder: Path) -> None:
    tree = Path(shutil.copytree(source_tree("django", "5.2"), folder / "tree"))
    services = Services(Ledger(folder / "ledger.db"), folder / "indexes", "benchmark")
    index = Index(services.indexes / "django", [Root("django", tree)], services.readers)
    try:
        trial = Trial(tree, services, index)
        print("{:,} memories, with {:,} claims.\n".format(*await trial.remember()))
        print("| Case | Memories among the hits | Not judged | Judged | Added |")
        print("|---" * 5 + "|")
        await trial.steady("No cited file has changed")
        await trial.first_after("First recall after a save of another file", commented, UNRELATED)
        await trial.first_after("First recall after a save beside the cited code", commented)
        await trial.first_after("First recall after an edit of the cited code", rewritten)
        await trial.steady("Those edits, once they have been judged")
        print(f"\nJudged again after a save of another file: {await trial.judged_again()}")
    finally:
        index.close()
        await services.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(run(Path(scratch)))
