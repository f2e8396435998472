"""What each line of an instruction file cited when it was written."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache

from brains.anchors import references
from brains.anchors.capture import sketch, traceable, with_constants
from brains.anchors.checkouts import GitRevision, Readings
from brains.anchors.citations import citations
from brains.anchors.evidence import Evidence
from brains.anchors.wording import Term, terms
from brains.files.git import Repository, git, git_line
from brains.files.roots import Root
from brains.files.text import decode
from brains.instructions.files import statements

# What git remembers about an instruction file's lines and the paths in them.

_RENAMES_FOLLOWED = 5
_LONE_RETURN = re.compile(rb"\r(?!\0?\Z)")
_HUNK = re.compile(rb"^([0-9a-f]{40,64}) \d+ (\d+) (\d+)$", re.MULTILINE)


def last_touched(folder: Path, head: str, path: str) -> dict[str, str]:
    """For the text of each committed line, the commit that last changed more than its spacing.

    The file on disk is matched by text, since blaming it would run the repository's filters.
    """
    options = ("--incremental", "-w", "-M", "--no-textconv", "--no-ignore-revs-file")
    blame = git(folder, "blame", *options, head, "--", path) or b""
    data = git(folder, "cat-file", "blob", f"{head}:./{path}") or b""
    lines = decode(data).split("\n")
    # Git does not end a line at a lone carriage return, so one of its lines may be several here.
    starts = [0, *accumulate(1 + len(_LONE_RETURN.findall(line)) for line in data.split(b"\n"))]
    return {
        line.strip(): commit.decode()
        for commit, first, count in reversed(_HUNK.findall(blame))  # the newest comes first
        for line in lines[starts[int(first) - 1] : starts[int(first) - 1 + int(count)]]
    }


def cut_off_commits(repository: Repository) -> frozenset[str]:
    """The commits at which a shallow clone's history ends."""
    try:
        return frozenset((repository.common_dir / "shallow").read_text().split())
    except OSError:
        return frozenset()


def deleted_by(folder: Path, commit: str, path: str) -> str | None:
    """The last commit up to `commit` that deleted this file, or a file in this folder."""
    options = ("-1", "--diff-filter=D", "--no-renames", "--no-follow", "-s", "--format=%H")
    return git_line(folder, "log", *options, commit, "--", path) or None


def renamed_to(folder: Path, path: str) -> str | None:
    """Where git's own detection of renames traces a deleted file to."""
    options = ("-r", "-z", "-M", "--diff-filter=R", "--name-status", "--relative")
    for _ in range(_RENAMES_FOLLOWED):
        commit = deleted_by(folder, "HEAD", path)
        listed = git(folder, "diff-tree", *options, f"{commit}^", commit) if commit else None
        fields = os.fsdecode(listed or b"").split("\0")
        path = dict(zip(fields[1::3], fields[2::3], strict=False)).get(path, "")
        if not path or os.path.lexists(folder / path):
            return path or None
    return None


def is_ignored(folder: Path, path: str) -> bool:
    arguments = ("--no-literal-pathspecs", "check-ignore", "-q", "--no-index", "--", f"./{path}")
    return git(folder, *arguments) is not None


class Cited(NamedTuple):
    """`evidence` is a sketch. `path` is how the line gives the file, if it does."""

    evidence: Evidence
    path: str | None


class InstructionLine(NamedTuple):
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
        self._blames: LRUCache[tuple[str, str], dict[str, str]] = LRUCache(500)
        self._cited: LRUCache[tuple[str, str, str], tuple[Cited, ...]] = LRUCache(
            4_000_000, lambda cited: min(100 + sum(len(c.evidence.text) for c in cited), 4_000_000)
        )
        self._traceable: LRUCache[tuple[str, Evidence], Evidence] = LRUCache(
            2_000_000, lambda evidence: min(100 + len(evidence.text), 2_000_000)
        )

    def lines(
        self, texts: Mapping[str, str], readings: Readings
    ) -> dict[str, list[InstructionLine]]:
        """The lines of each instruction file, given its path and present text."""
        repository = Repository.containing(self._root.path) if texts else None
        head = self.head = repository.head() if repository else None
        cut_off = cut_off_commits(repository) if repository else frozenset()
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
                    revision = revision or GitRevision(self._root, commit, readings)
                    cited = tuple(_cited_in(revision, *key[1:]))
                    self._cited[key] = cited
                given = {c.path for c in cited}
                rest = tuple(
                    t for t in line.unresolved if references.parse(t.text).path not in given
                )
                lines[path][position] = line._replace(cited=cited, unresolved=rest)
        return lines

    def traceable(self, commit: str, sketched: Evidence, readings: Readings) -> Evidence:
        """Finding lookalikes is slow, so it is put off until the code has left its place."""
        evidence = self._traceable.get((commit, sketched))
        if evidence is None:
            evidence = traceable(GitRevision(self._root, commit, readings), sketched)
            self._traceable[commit, sketched] = evidence
        return evidence

    def _dated(
        self, path: str, text: str, head: str | None, cut_off: frozenset[str]
    ) -> Iterator[InstructionLine]:
        touched = self._blames.get((head, path)) if head else {}
        if head and touched is None:
            touched = self._blames[head, path] = last_touched(self._root.path, head, path)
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
            yield InstructionLine(
                number, statement, (), paths, commit or head, no_history, not head or bool(cut_off)
            )


def _cited_in(revision: GitRevision, folder: str, text: str) -> Iterator[Cited]:
    """The evidence names no commit: a baseline is on this branch, so the judge need not ask git."""
    found = with_constants(revision, text, citations(revision, text, folder=folder, wary=True))
    for ref, target, path in found:
        yield Cited(sketch(revision, ref, target, given=False), path)
