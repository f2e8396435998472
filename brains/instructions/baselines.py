"""The lines of a file, each with the commit that wrote it and the claims that held there."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from cachetools import LRUCache

from brains.anchors import references
from brains.anchors.capture import sketch, traceable
from brains.anchors.checkouts import GitRevision, Readings
from brains.anchors.evidence import Evidence
from brains.claims.checker import cited_by
from brains.claims.engine import merged, search_statement
from brains.claims.lookup import Lookup
from brains.claims.model import Claim
from brains.claims.names import defined_as
from brains.claims.paths import meant, unresolved
from brains.claims.search import ClaimSearch
from brains.claims.statements import Statement, statements
from brains.errors import GardenerError
from brains.files.checkout import Checkout
from brains.files.git import Repository, git, git_line
from brains.files.roots import FileKey, Root
from brains.instructions.blame import Blame, blames
from brains.instructions.saved import LineClaims, SavedClaims

_INSIDE = re.compile(r"::[\w.:#-]*\w(?:\(\))?|#[\w-]+|:\d+[-–]\d+")
_LINES_KEPT = 50_000
_PATHS_PER_WALK = 1000


@dataclass(frozen=True, slots=True)
class DatedLine:
    """One line. Its claims' offsets are in `text`."""

    number: int
    text: str
    statement: Statement
    commit: str | None  # its baseline; None without git
    no_history: str | None  # why the time of its writing is not known
    past_is_hidden: bool  # there is no telling what once existed
    claims: tuple[Claim, ...] = ()
    unresolved: tuple[Claim, ...] = ()  # paths that named nothing even then
    anchors: tuple[Evidence, ...] = ()  # what it cites as `a.py::name`, `a.md#title` or `a.py:1-9`
    undefined: tuple[str, ...] = ()  # such references to a name that the file did not have


class Baselines:
    """The baselines of one root. Each line's is worked out once. For one thread at a time."""

    def __init__(self, root: Root, saved: SavedClaims | None = None) -> None:
        self.head: str | None = None  # as of the last call of `lines`
        self._root = root
        self._saved = saved
        self._blames: LRUCache[tuple[str, str], Blame] = LRUCache(500)
        self._searched: LRUCache[Hashable, LineClaims] = LRUCache(_LINES_KEPT)
        self._deletions: LRUCache[tuple[str | None, str], str | None] = LRUCache(_LINES_KEPT)

    def lines(
        self, checkout: Checkout, texts: Mapping[str, str], readings: Readings
    ) -> dict[str, list[DatedLine]]:
        """The lines of each file, given its path and present text.

        A path is relative to the root, or absolute for a file outside it.
        """
        repository = Repository.containing(self._root.path) if texts else None
        self.head = repository.head() if repository else None
        cut_off = _cut_off_commits(repository) if repository else frozenset()
        blamed = self._blamed([path for path in texts if not os.path.isabs(path)])
        lines = {
            path: list(self._dated(path, text, blamed.get(path, {}), cut_off))
            for path, text in texts.items()
        }
        by_commit = defaultdict(list)
        for path, listed in lines.items():
            for position, line in enumerate(listed):
                by_commit[line.commit].append((path, position))
        for commit in self._oldest_first(list(by_commit)):
            baseline = GitRevision(self._root, commit, readings) if commit else checkout
            for path, position in by_commit[commit]:
                line = lines[path][position]
                folder = "" if os.path.isabs(path) else posixpath.dirname(path)
                key = commit or checkout.version, folder, line.statement
                if (found := self._searched.get(key)) is None:
                    found = self._searched[key] = self._search(baseline, folder, line, readings)
                lines[path][position] = replace(
                    line,
                    claims=found.claims,
                    unresolved=found.unresolved,
                    anchors=found.anchors,
                    undefined=found.undefined,
                )
        return lines

    def deletions(self, paths: Sequence[str]) -> dict[str, str]:
        """The commit that last deleted each of these files, or a file in each of these folders."""
        new = [path for path in dict.fromkeys(paths) if (self.head, path) not in self._deletions]
        options = ("--diff-filter=D", "--no-renames", "--name-only", "--relative", "--format=/%H")
        while self.head and new:
            asked, new = new[:_PATHS_PER_WALK], new[_PATHS_PER_WALK:]
            listed = git(self._root.path, "log", "-z", *options, self.head, "--", *asked) or b""
            deleted: dict[str, str] = {}
            commit = ""
            for entry in re.split(r"\0\n?", os.fsdecode(listed)):
                if entry.startswith("/"):
                    commit = entry[1:]
                while entry and not entry.startswith("/") and entry not in deleted:
                    deleted[entry], entry = commit, posixpath.dirname(entry)
            self._deletions.update({(self.head, path): deleted.get(path) for path in asked})
        return {path: last for path in paths if (last := self._deletions.get((self.head, path)))}

    def named_code(self, line: DatedLine, readings: Readings) -> Iterator[Evidence]:
        """The definition of each name in the line that had exactly one. This parses their files."""
        if line.commit is None:
            return
        revision = GitRevision(self._root, line.commit, readings)
        taken = {anchor.place for anchor in line.anchors}
        for claim in line.claims:
            if claim.kind not in ("name", "place") or claim.absent or line.statement.in_code:
                continue
            places = list(dict.fromkeys(islice(defined_as(Lookup(revision), claim), 8)))
            if claim.test == "defined" and claim.within:
                places = [place for place in places if place.path == claim.within.path]
            if len(places) == 1 and places[0] not in taken:
                taken.add(places[0])
                key = places[0].key(revision.roots)
                target = references.Target("symbol", key, places[0].symbol)
                with suppress(GardenerError):
                    yield sketch(revision, written_as(line, claim), target, given=False)

    def traceable(self, line: DatedLine, sketched: Evidence, readings: Readings) -> Evidence:
        """Finding lookalikes is slow, so it is put off until the code has left its place."""
        if line.commit is None:
            return sketched
        return traceable(GitRevision(self._root, line.commit, readings), sketched)

    def _search(
        self, baseline: Checkout, folder: str, line: DatedLine, readings: Readings
    ) -> LineClaims:
        if self._saved is None or line.commit is None:
            return _searched(baseline, folder, line)
        key = line.commit, folder, line.statement
        if (found := self._saved.get(key)) is None:
            found = _searched(baseline, folder, line)
            if not readings.git_failed:
                self._saved.add(key, found, readings.lacking)
        return found

    def _blamed(self, paths: Sequence[str]) -> dict[str, Blame]:
        if (head := self.head) is None:
            return {}
        known = {path: self._blames[head, path] for path in paths if (head, path) in self._blames}
        new = blames(self._root.path, head, [path for path in paths if path not in known])
        self._blames.update({(head, path): blame for path, blame in new.items()})
        return known | new

    def _dated(
        self, path: str, text: str, touched: Blame, cut_off: frozenset[str]
    ) -> Iterator[DatedLine]:
        head, folder = self.head, self._root.path
        saved_at = _current_when_saved(folder, head, path) if head and not touched else None
        written = text.split("\n")
        for number, _, statement in statements(text):
            line = written[number - 1]
            commit = touched.get(line.strip(), saved_at)
            no_history = None
            if commit is None:
                no_history = "the line is not committed" if head else "there is no git history"
            elif commit in cut_off:
                no_history = "the clone is shallow"
            is_hidden = not head or bool(cut_off)
            yield DatedLine(number, line, statement, commit or head, no_history, is_hidden)

    def _oldest_first(self, commits: list[str | None]) -> Sequence[str | None]:
        """Neighbours in time share most of their files, which are then read once."""
        asked = "\n".join(filter(None, commits)).encode()
        if len(commits) < 3:
            return commits
        listed = git(self._root.path, "rev-list", "--no-walk", "--stdin", stdin=asked) or b""
        return list(dict.fromkeys([*reversed(listed.decode().split()), *commits]))


def written_as(line: DatedLine, claim: Claim) -> str:
    """What the claim is about, as the line spells it."""
    if claim.kind in ("name", "place") and line.text.startswith("()", claim.end):
        return f"{claim.quote}()"
    return claim.subject if claim.kind in ("value", "dependency", "set") else claim.quote


def _searched(baseline: Checkout, folder: str, line: DatedLine) -> LineClaims:
    search = search_statement(baseline, line.statement, folder=folder)
    anchors, undefined = [], []
    for ref, key in _references(search):
        parts = references.parse(ref)
        with suppress(GardenerError):
            file = references.readable(baseline, key)
            if not all(word in file.text for word in re.findall(r"\w+", parts.symbol or "")):
                undefined.append(ref)
            anchors.append(sketch(baseline, ref, references.inside(file, parts), given=True))
    if anchors:  # they tell what the line's values are of
        search = search_statement(baseline, line.statement, cited_by(anchors), folder)
    return LineClaims(
        claims=tuple(merged(search.claims)),
        unresolved=tuple(unresolved(search)),
        anchors=tuple(anchors),
        undefined=tuple(undefined),
    )


def _references(search: ClaimSearch) -> Iterator[tuple[str, FileKey]]:
    """Each path that goes on to name a part of its file."""
    for claim in search.claims:
        inside = _INSIDE.match(search.statement.text, claim.end)
        if inside and claim.kind == "path" and claim.test != "glob" and claim.place:
            root = claim.place.key(search.lookup.roots).root
            yield claim.quote + inside[0], FileKey(root, meant(claim))


def _current_when_saved(folder: Path, head: str, path: str) -> str | None:
    """For a file that git does not have: the commit of its time, if others have come since."""
    try:
        saved = int((folder / path).stat().st_mtime)
    except OSError:
        return None
    commit = git_line(folder, "rev-list", "-1", "--first-parent", f"--min-age={saved}", head)
    return commit if commit and commit != head else None


def _cut_off_commits(repository: Repository) -> frozenset[str]:
    """The commits at which a shallow clone's history ends."""
    try:
        return frozenset((repository.common_dir / "shallow").read_text().split())
    except OSError:
        return frozenset()
