"""A scratch copy of a tree, cited and checked by the product over its own index."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from brains.anchors.capture import capture
from brains.anchors.checker import FreshnessChecker
from brains.anchors.evidence import Evidence, Verdict
from brains.errors import GardenerError
from brains.files.checkout import SourceFile
from brains.files.roots import Root
from brains.index.index import Index
from brains.index.parsing import Readers

_MEMORY = "Worth knowing."  # it cites nothing by itself


class Tally(Counter[str]):
    """Counts, and a line about each case that a person may want to look into."""

    def __init__(self) -> None:
        super().__init__()
        self.notes: list[str] = []

    def note(self, outcome: str, detail: object) -> None:
        self[outcome] += 1
        self.notes.append(f"  {outcome}: {detail}")

    def share(self, part: str, whole: str) -> str:
        return f"{self[part] / max(self[whole], 1):.1%}"


class Trial:
    def __init__(self, tree: Path, index: Index) -> None:
        self.tree = tree
        self._index = index
        self._checker = FreshnessChecker()
        self._checkout = index.checkout()

    def put(self, source: Path, files: Iterable[Path]) -> None:
        """Make the tree hold these files of `source`, and no others."""
        for old in self.tree.iterdir():
            shutil.rmtree(old) if old.is_dir() else old.unlink()
        for file in files:
            copy = self.tree / file.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)

    def ingest(self) -> None:
        self._checkout = self._index.checkout(self._index.ingest())

    def files(self) -> list[SourceFile]:
        found = map(self._checkout.file, sorted(self._checkout.paths()))
        return [file for file in found if isinstance(file, SourceFile)]

    def cite(self, refs: Iterable[str], tally: Tally) -> dict[str, Evidence]:
        cited = {}
        for ref in refs:
            try:
                cited[ref] = capture(self._checkout, [ref])[0]
            except GardenerError as error:
                tally.note("refused", f"{ref} ({error.message})")
        return cited

    def check(self, evidence: Evidence) -> Verdict:
        return self._checker.check(self._checkout, evidence, _MEMORY)


@contextmanager
def trial() -> Iterator[Trial]:
    with tempfile.TemporaryDirectory() as scratch, closing(Readers()) as readers:
        tree, store = Path(scratch, "tree"), Path(scratch, "index")
        tree.mkdir()
        store.mkdir()
        with closing(Index(store, [Root("tree", tree)], readers)) as index:
            yield Trial(tree, index)
