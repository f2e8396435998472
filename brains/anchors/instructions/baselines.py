"""What each line of an instruction file cited when it was written."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from brains.anchors import refs
from brains.anchors.capture import sketch, traceable, with_constants
from brains.anchors.citations import citations
from brains.anchors.evidence import Evidence
from brains.anchors.instructions import past
from brains.anchors.instructions.files import statements
from brains.anchors.recent import Recent
from brains.anchors.trees import Readings, Revision
from brains.anchors.wording import Term, terms
from brains.sources.repository import Repository
from brains.sources.roots import Root


class Cited(NamedTuple):
    """`evidence` is a sketch. `path` is how the line gives the file, if it does."""

    evidence: Evidence
    path: str | None


class Line(NamedTuple):
    """`unresolved` are its paths that name nothing in the baseline, or all if it has none."""

    number: int
    text: str
    cited: tuple[Cited, ...]
    unresolved: tuple[Term, ...]
    commit: str | None
    no_history: str | None  # why the time of its writing is not known
    past_is_hidden: bool  # there is no telling what once existed


class Baselines:
    """The baselines of one root. Each line's is worked out once."""

    def __init__(self, root: Root) -> None:
        self.head: str | None = None  # as of the last call
        self._root = root
        self._blames: Recent[tuple[str, str], dict[str, str]] = Recent(500)
        self._cited: Recent[tuple[str, str, str], tuple[Cited, ...]] = Recent(4_000_000)
        self._traceable: Recent[tuple[str, Evidence], Evidence] = Recent(1_000_000)

    def lines(self, texts: Mapping[str, str], readings: Readings) -> dict[str, list[Line]]:
        """The lines of each instruction file, given its path and present text."""
        repository = Repository.containing(self._root.path) if texts else None
        head = self.head = repository.head() if repository else None
        cut_off = past.cut_off(repository) if repository else frozenset()
        lines = {path: list(self._dated(path, texts[path], head, cut_off)) for path in texts}
        by_commit = defaultdict(list)
        for path, listed in lines.items():
            for position, line in enumerate(listed):
                if line.commit:
                    by_commit[line.commit].append((path, position))
        for commit, positions in by_commit.items():
            revision = None
            for path, position in positions:
                line = lines[path][position]
                key = (commit, posixpath.dirname(path), line.text)
                if (cited := self._cited.get(key)) is None:
                    revision = revision or Revision(self._root, commit, readings)
                    cited = tuple(_cited_in(revision, *key[1:]))
                    self._cited.put(key, cited, 100 + sum(len(c.evidence.text) for c in cited))
                given = {c.path for c in cited}
                rest = tuple(t for t in line.unresolved if refs.parse(t.text).path not in given)
                lines[path][position] = line._replace(cited=cited, unresolved=rest)
        return lines

    def traceable(self, commit: str, sketched: Evidence, readings: Readings) -> Evidence:
        """Finding lookalikes is slow, so it is put off until the code has left its place."""
        evidence = self._traceable.get((commit, sketched))
        if evidence is None:
            evidence = traceable(Revision(self._root, commit, readings), sketched)
            self._traceable.put((commit, sketched), evidence, 100 + len(evidence.text))
        return evidence

    def _dated(
        self, path: str, text: str, head: str | None, cut_off: frozenset[str]
    ) -> Iterator[Line]:
        touched = self._blames.get((head, path)) if head else {}
        if head and touched is None:
            touched = self._blames.put((head, path), past.last_touched(self._root.path, head, path))
        written = text.split("\n")
        for number, statement in statements(text).items():
            if not (found := terms(statement)):
                continue
            commit = (touched or {}).get(written[number - 1].strip())
            no_history = None
            if commit is None:
                no_history = "the line is not committed" if head else "there is no git history"
            elif commit in cut_off:
                no_history = "the clone is shallow"
            paths = tuple(term for term in found if term.kind != "name")
            yield Line(
                number, statement, (), paths, commit or head, no_history, not head or bool(cut_off)
            )


def _cited_in(revision: Revision, folder: str, text: str) -> Iterator[Cited]:
    """The evidence names no commit: a baseline is on this branch, so the judge need not ask git."""
    found = with_constants(revision, text, citations(revision, text, folder=folder, wary=True))
    for ref, target, path in found:
        yield Cited(sketch(revision, ref, target, given=False), path)
