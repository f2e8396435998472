"""Checks the instruction files of one root, line by line."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from brains.anchors.evidence import Evidence, Place
from brains.anchors.instructions import past
from brains.anchors.instructions.accepted import Acceptance
from brains.anchors.instructions.baselines import Baselines, Cited, Line
from brains.anchors.instructions.rules import Kind, Present, Problem
from brains.anchors.judge import Judge
from brains.anchors.locating import is_at_home
from brains.anchors.recent import Recent
from brains.anchors.shapes import digest_of
from brains.anchors.trees import Readings
from brains.anchors.verdicts import Verdict
from brains.sources.checkout import Checkout
from brains.sources.roots import Root
from brains.sources.text import decode

_MAX_BYTES = 2_000_000


@dataclass(frozen=True, slots=True)
class Finding:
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
        self._judge = Judge()
        self._folder = root.path
        self._baselines = Baselines(root)
        self._existed: Recent[tuple[str, str], bool] = Recent(5_000)
        self._renames: Recent[str, str] = Recent(5_000)

    def check(
        self, checkout: Checkout, paths: Sequence[str], acceptances: Sequence[Acceptance]
    ) -> Iterator[Finding]:
        """The root must be the checkout's first."""
        accepted = {entry[:3]: entry for entry in acceptances}
        texts = {path: text for path in paths if (text := self._read(path))}
        readings = Readings()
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

    def _ready(self, checkout: Checkout, line: Line, cited: Cited, readings: Readings) -> Cited:
        if line.commit is None or is_at_home(checkout, cited.evidence):
            return cited
        evidence = self._baselines.traceable(line.commit, cited.evidence, readings)
        return cited._replace(evidence=evidence)

    def _stale(
        self, checkout: Checkout, present: Present, path: str, line: Line, cited: Cited
    ) -> Finding | None:
        evidence = cited.evidence
        verdict = self._judge.judge(checkout, evidence, line.text)
        problem = present.problem(line, cited, verdict)
        is_file_gone = checkout.digest(evidence.place.key(checkout.roots)) is None
        is_lost_track_of = problem and is_file_gone and verdict.place is None
        if is_lost_track_of and (renamed := self._renamed_to(evidence.path)):
            hint = evidence.place._replace(path=renamed)
            verdict = self._judge.judge(checkout, evidence, line.text, hint)
            problem = present.problem(line, cited, verdict)
        if problem is None:
            return None
        finding = _finding(path, line, evidence.ref, problem, verdict.place, verdict.seen)
        return replace(finding, judged=(replace(evidence, commit=line.commit), verdict))

    def _absent(self, present: Present, path: str, line: Line) -> Iterator[Finding]:
        """Paths that were already wrong at the baseline count only if they once were right."""
        for term, spellings in present.absent(line):
            former = next((one for one in spellings if self._ever_existed(line, one)), None)
            if former and (renamed := self._renamed_to(former)):
                problem = Problem("moved", f"`{term.text}` is now {renamed}")
                yield _finding(path, line, term.text, problem, Place(None, renamed))
            elif former:
                yield _finding(path, line, term.text, Problem("gone", f"`{term.text}` is gone"))
            elif line.past_is_hidden and any(map(present.has_room_for, spellings)):
                problem = Problem("gone", f"`{term.text}` does not exist")
                yield _finding(path, line, term.text, problem)
        for ref in present.undefined(line) if line.past_is_hidden and line.no_history else ():
            yield _finding(path, line, ref, Problem("gone", f"`{ref}` does not exist"))

    def _ever_existed(self, line: Line, path: str) -> bool:
        if line.commit is None:
            return False
        known = self._existed.get((line.commit, path))
        if known is None:
            known = past.deleted_by(self._folder, line.commit, path) is not None
        return self._existed.put((line.commit, path), known)

    def _renamed_to(self, path: str) -> str | None:
        key = f"{self._baselines.head} {path}"
        known = self._renames.get(key)
        if known is None:
            known = self._renames.put(key, past.renamed_to(self._folder, path) or "")
        return known if known and (self._folder / known).exists() else None


def _finding(
    path: str,
    line: Line,
    ref: str,
    problem: Problem,
    now: Place | None = None,
    seen: str | None = None,
) -> Finding:
    kind, message, lost = problem
    if line.no_history:
        message += f" (only existence was checked: {line.no_history})"
    reviewed = digest_of(f"{now} {seen}") if now else "gone"
    acceptance = Acceptance(path, digest_of(" ".join(line.text.split())), ref, reviewed, lost)
    baseline = None if line.no_history else line.commit
    return Finding(path, line.number, ref, kind, message, lost, now, baseline, acceptance)


def _in_light_of(accepted: Acceptance | None, finding: Finding) -> Finding:
    if accepted and accepted.seen == finding.acceptance.seen:
        return replace(finding, accepted=True)
    if accepted and finding.kind == "lost" and set(finding.lost) <= set(accepted.lost):
        message = f"`{finding.ref}` changed again since it was accepted"
        return replace(finding, kind="changed", message=message)
    return finding
