"""Checks the instruction files of one root, line by line."""

import posixpath
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Lock
from typing import Any, cast

from cachetools import LRUCache

from brains.anchors.checker import FreshnessChecker
from brains.anchors.checkouts import Readings
from brains.anchors.comparing import digest_of
from brains.anchors.evidence import CodeChange, Evidence, Verdict
from brains.anchors.history import changing_commit, difference
from brains.anchors.locating import is_at_home
from brains.errors import InvalidInput
from brains.files.checkout import Checkout
from brains.files.roots import FileKey, Place, Root
from brains.files.text import decode
from brains.instructions import baselines
from brains.instructions.accepted import Acceptance, read_accepted
from brains.instructions.baselines import Baselines, Cited, InstructionLine
from brains.instructions.files import instruction_files
from brains.instructions.rules import Kind, LineProblem, Present

_MAX_BYTES = 2_000_000


@dataclass(frozen=True, slots=True)
class LineFinding:
    """`subject` and `message` stay the same when other lines come and go."""

    path: str
    line: int
    ref: str
    kind: Kind
    message: str
    lost: tuple[str, ...]
    now: Place | None  # where the cited code is, if anywhere
    baseline: str | None  # the commit compared with; None if only existence was checked
    acceptance: Acceptance  # what would record that it is still true
    accepted: bool = False
    root: str | None = None  # as in `Place`
    judged: tuple[Evidence, Verdict] | None = field(default=None, repr=False, compare=False)

    @property
    def fails(self) -> bool:
        """Code that merely changed is only a warning."""
        return self.kind != "changed"

    @property
    def subject(self) -> str:
        return f"{Place(self.root, self.path)}#{self.acceptance.line[:8]} {self.ref}"


class Checker:
    def __init__(self, root: Root) -> None:
        self._freshness = FreshnessChecker()
        self._folder = root.path
        self._baselines = Baselines(root)
        self._existed: LRUCache[tuple[str, str], bool] = LRUCache(5_000)
        self._renames: LRUCache[str, str] = LRUCache(5_000)

    def check(
        self, checkout: Checkout, paths: Sequence[str], acceptances: Sequence[Acceptance]
    ) -> Iterator[LineFinding]:
        """The root must be the checkout's first."""
        accepted = {entry[:3]: entry for entry in acceptances}
        texts = {path: text for path in paths if (text := self._read(path))}
        readings = Readings(checkout.parser)
        for path, lines in self._baselines.lines(texts, readings).items():
            present = Present(checkout, posixpath.dirname(path))
            for line in lines:
                cited = [self._ready(checkout, line, each, readings) for each in line.cited]
                found = [self._stale(checkout, present, path, line, each) for each in cited]
                for finding in [*filter(None, found), *self._absent(present, path, line)]:
                    yield _in_light_of(accepted.get(finding.acceptance[:3]), finding)

    def _read(self, path: str) -> str | None:
        try:
            with open(self._folder / path, "rb") as file:
                return decode(file.read(_MAX_BYTES))
        except OSError:
            return None

    def _ready(
        self, checkout: Checkout, line: InstructionLine, cited: Cited, readings: Readings
    ) -> Cited:
        if line.commit is None or is_at_home(checkout, cited.evidence):
            return cited
        evidence = self._baselines.traceable(line.commit, cited.evidence, readings)
        return cited._replace(evidence=evidence)

    def _stale(
        self, checkout: Checkout, present: Present, path: str, line: InstructionLine, cited: Cited
    ) -> LineFinding | None:
        evidence = cited.evidence
        verdict = self._freshness.check(checkout, evidence, line.text)
        problem = present.problem(line, cited, verdict)
        is_file_gone = checkout.digest(evidence.place.key(checkout.roots)) is None
        is_lost_track_of = problem and is_file_gone and verdict.place is None
        if is_lost_track_of and (renamed := self._renamed_to(evidence.path)):
            hint = evidence.place._replace(path=renamed)
            verdict = self._freshness.check(checkout, evidence, line.text, hint)
            problem = present.problem(line, cited, verdict)
        if problem is None:
            return None
        finding = _finding(path, line, evidence.ref, problem, verdict.place, verdict.seen)
        return replace(finding, judged=(replace(evidence, commit=line.commit), verdict))

    def _absent(self, present: Present, path: str, line: InstructionLine) -> Iterator[LineFinding]:
        """Paths that were already wrong at the baseline count only if they once were right."""
        for term, spellings in present.absent(line):
            former = next((one for one in spellings if self._ever_existed(line, one)), None)
            if former and (renamed := self._renamed_to(former)):
                problem = LineProblem("moved", f"`{term.text}` is now {renamed}")
                yield _finding(path, line, term.text, problem, Place(None, renamed))
            elif former:
                yield _finding(path, line, term.text, LineProblem("gone", f"`{term.text}` is gone"))
            elif line.past_is_hidden and any(map(present.has_room_for, spellings)):
                problem = LineProblem("gone", f"`{term.text}` does not exist")
                yield _finding(path, line, term.text, problem)
        for ref in present.undefined(line) if line.past_is_hidden and line.no_history else ():
            yield _finding(path, line, ref, LineProblem("gone", f"`{ref}` does not exist"))

    def _ever_existed(self, line: InstructionLine, path: str) -> bool:
        if line.commit is None:
            return False
        known = self._existed.get((line.commit, path))
        if known is None:
            known = baselines.deleted_by(self._folder, line.commit, path) is not None
            self._existed[line.commit, path] = known
        return known

    def _renamed_to(self, path: str) -> str | None:
        key = f"{self._baselines.head} {path}"
        known = self._renames.get(key)
        if known is None:
            known = self._renames[key] = baselines.renamed_to(self._folder, path) or ""
        return known if known and (self._folder / known).exists() else None


def _finding(
    path: str,
    line: InstructionLine,
    ref: str,
    problem: LineProblem,
    now: Place | None = None,
    seen: str | None = None,
) -> LineFinding:
    kind, message, lost = problem
    if line.no_history:
        message += f" (only existence was checked: {line.no_history})"
    reviewed = digest_of(f"{now} {seen}") if now else "gone"
    acceptance = Acceptance(path, digest_of(" ".join(line.text.split())), ref, reviewed, lost)
    baseline = None if line.no_history else line.commit
    return LineFinding(path, line.number, ref, kind, message, lost, now, baseline, acceptance)


def _in_light_of(accepted: Acceptance | None, finding: LineFinding) -> LineFinding:
    if accepted and accepted.seen == finding.acceptance.seen:
        return replace(finding, accepted=True)
    if accepted and finding.kind == "lost" and set(finding.lost) <= set(accepted.lost):
        message = f"`{finding.ref}` changed again since it was accepted"
        return replace(finding, kind="changed", message=message)
    return finding


# The stale citations in instruction files, for `gardener check` and the daemon alike.


class Instructions:
    """One for each brain, so that a repeat costs little. Safe in any thread."""

    def __init__(self) -> None:
        self._by_root: dict[Root, Checker] = {}
        self._lock = Lock()

    def findings(self, checkout: Checkout, extra_globs: Sequence[str] = ()) -> list[LineFinding]:
        """What is stale in all instruction files, less what was accepted.

        A damaged record of acceptances accepts nothing here, so that it cannot stop a reconcile.
        """
        found = self.check(checkout, instruction_files(checkout, extra_globs), _accepted_if_sound)
        return [finding for finding in found if not finding.accepted]

    def check(
        self,
        checkout: Checkout,
        files: Sequence[FileKey],
        accepted: Callable[[Path], list[Acceptance]] = read_accepted,
    ) -> list[LineFinding]:
        """What is stale in these files, accepted or not."""
        found = []
        with self._lock:
            for root in checkout.roots:
                if paths := [key.path for key in files if key.root == root.name]:
                    checker = self._by_root.get(root) or Checker(root)
                    self._by_root[root] = checker
                    name = Place.of(checkout.roots, FileKey(root.name, "")).root
                    stale = checker.check(_seen_from(root, checkout), paths, accepted(root.path))
                    found += [replace(finding, root=name) for finding in stale]
        return found

    def explain(
        self, checkout: Checkout, finding: LineFinding, *, with_commit: bool = True
    ) -> CodeChange:
        """Finding the commit takes several runs of git."""
        if finding.judged is None:
            return CodeChange("")
        root = next((r for r in checkout.roots if r.name == finding.root), checkout.roots[0])
        evidence, verdict = finding.judged
        change = difference(_seen_from(root, checkout), evidence, verdict)
        if not with_commit:
            return change
        # For the line, code that left the path that it gives is as good as missing.
        reported = (
            Verdict("missing")
            if finding.kind in ("gone", "moved")
            else replace(verdict, lost=finding.lost)
        )
        commit, subject = changing_commit(_seen_from(root, checkout), evidence, reported) or (
            None,
            None,
        )
        return replace(change, commit=commit, subject=subject)


def _accepted_if_sound(folder: Path) -> list[Acceptance]:
    try:
        return read_accepted(folder)
    except InvalidInput:
        return []


class _Reordered:
    def __init__(self, checkout: Checkout, roots: Sequence[Root]) -> None:
        self._checkout = checkout
        self.roots = roots

    def __getattr__(self, name: str) -> Any:
        return getattr(self._checkout, name)


def _seen_from(root: Root, checkout: Checkout) -> Checkout:
    """An instruction file's paths are relative to its own root, so that one must come first."""
    roots = [root, *(other for other in checkout.roots if other != root)]
    return cast(Checkout, _Reordered(checkout, roots))
