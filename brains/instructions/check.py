"""The lines of instruction files that are no longer true, for `gardener check` and the daemon."""

import os
import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Lock
from typing import Any, Literal, NamedTuple, cast

from brains.anchors.checker import FreshnessChecker
from brains.anchors.checkouts import GitRevision, Readings
from brains.anchors.comparing import digest_of
from brains.anchors.evidence import CodeChange, Evidence, Verdict
from brains.anchors.history import changing_commit, difference
from brains.anchors.locating import is_at_home
from brains.claims.checker import ClaimChecker
from brains.claims.engine import verdict_on
from brains.claims.history import explained, traced
from brains.claims.lookup import path_table
from brains.claims.model import Claim, ClaimVerdict, suggestion
from brains.claims.paths import PLACEHOLDER, meant
from brains.errors import InvalidInput
from brains.files.checkout import Checkout
from brains.files.git import git, git_line
from brains.files.roots import FileKey, Place, Root
from brains.files.text import decode
from brains.instructions.accepted import Acceptance, read_accepted
from brains.instructions.baselines import Baselines, DatedLine, written_as
from brains.instructions.files import instruction_files, read_text
from brains.instructions.saved import SavedClaims

Kind = Literal["gone", "moved", "lost", "changed"]

_SAYS_HOW_TO_NAME = re.compile(r"\b(?:create|naming)\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True, kw_only=True)
class LineFinding:
    """One thing that is wrong with a line. `subject` and `message` outlast a shift of lines."""

    root: str | None = None  # as in `Place`
    path: str
    line: int
    text: str  # of the line
    ref: str
    kind: Kind
    message: str
    lost: tuple[str, ...] = ()
    now: Place | None  # where the cited code is, if anywhere
    baseline: str | None  # the commit compared with; None if only existence was checked
    suggestion: str | None = None  # the whole line, with all that is refuted in it replaced
    clients: frozenset[str] = frozenset()  # those that load the file
    acceptance: Acceptance  # what would record that it is still true
    accepted: bool = False
    refuted: tuple[Claim, ClaimVerdict] | None = field(default=None, repr=False, compare=False)
    edited: tuple[Evidence, Verdict] | None = field(default=None, repr=False, compare=False)

    @property
    def fails(self) -> bool:
        """Code that was merely edited is only a warning."""
        return self.kind != "changed"

    @property
    def subject(self) -> str:
        return f"{Place(self.root, self.path)}#{self.acceptance.line[:8]} {self.ref}"


@dataclass(frozen=True, slots=True)
class RefutedLine:
    """A line that is no longer true, with all its reasons."""

    line: int
    text: str
    reason: str
    suggestion: str | None


class FileReport(NamedTuple):
    """What a check found in one file."""

    key: FileKey
    clients: frozenset[str]
    checkable: int  # how many of its lines state something that can be checked
    findings: list[LineFinding]  # accepted ones too

    @property
    def open(self) -> list[LineFinding]:
        """Less what was accepted, and the warnings about a line that has an error."""
        found = [finding for finding in self.findings if not finding.accepted]
        failing = {finding.line for finding in found if finding.fails}
        return [finding for finding in found if finding.fails or finding.line not in failing]

    @property
    def refuted(self) -> list[RefutedLine]:
        by_line: dict[int, list[LineFinding]] = {}
        for finding in self.open:
            if finding.fails:
                by_line.setdefault(finding.line, []).append(finding)
        return [
            RefutedLine(
                line=number,
                text=found[0].text,
                reason="; ".join(dict.fromkeys(each.message for each in found)),
                suggestion=next((each.suggestion for each in found if each.suggestion), None),
            )
            for number, found in by_line.items()
        ]


class _RootState(NamedTuple):
    baselines: Baselines
    claims: ClaimChecker
    freshness: FreshnessChecker


class Instructions:
    """The checks of one brain, which are kept so that a repeat costs little. Safe in any thread."""

    def __init__(self, readings: Readings | None = None, saved: SavedClaims | None = None) -> None:
        """`readings` keeps contents between calls, and `saved` is of one root: for a command."""
        self._saved = saved
        self._readings = readings
        self._by_root: dict[Root, _RootState] = {}
        self._lock = Lock()

    def findings(self, checkout: Checkout, extra_globs: Sequence[str] = ()) -> list[LineFinding]:
        """What is refuted in all instruction files, less what was accepted."""
        return [each for report in self.reports(checkout, extra_globs) for each in report.open]

    def reports(self, checkout: Checkout, extra_globs: Sequence[str] = ()) -> list[FileReport]:
        """A damaged record of acceptances accepts nothing here, so that it stops no reconcile."""
        return self.check(checkout, instruction_files(checkout, extra_globs), _accepted_if_sound)

    def check(
        self,
        checkout: Checkout,
        files: Mapping[FileKey, frozenset[str]],
        accepted: Callable[[Path], list[Acceptance]] = read_accepted,
        *,
        edits: bool = False,
        base: str | None = None,
    ) -> list[FileReport]:
        """With `edits`, also warnings. With `base`, only what went wrong since the fork from it."""
        reports = []
        with self._lock:
            for root in checkout.roots:
                paths = [key.path for key in files if key.root == root.name]
                texts = {path: read_text(root.path / path) or "" for path in paths}
                if not texts:
                    continue
                run = _RootCheck(_seen_from(root, checkout), self._state(root), self._readings)
                name = Place.of(checkout.roots, FileKey(root.name, "")).root
                for path, checkable, found in run.files(texts, accepted(root.path), edits, base):
                    key = FileKey(root.name, path)
                    found = [replace(each, root=name, clients=files[key]) for each in found]
                    reports.append(FileReport(key, files[key], checkable, found))
        return reports

    def lines(
        self, checkout: Checkout, root: Root, texts: Mapping[str, str]
    ) -> dict[str, list[DatedLine]]:
        """The lines of any files with their claims, whose places have `root` as the first root."""
        readings = self._readings or Readings(checkout.parser)
        with self._lock:
            return self._state(root).baselines.lines(_seen_from(root, checkout), texts, readings)

    def explain(
        self, checkout: Checkout, finding: LineFinding, *, with_commit: bool = True
    ) -> CodeChange:
        """The diff needs a check with `edits`. Finding the commit takes several runs of git."""
        root = next((r for r in checkout.roots if r.name == finding.root), checkout.roots[0])
        checkout = _seen_from(root, checkout)
        change = (
            difference(checkout, *finding.edited, finding.text)
            if finding.edited
            else CodeChange("")
        )
        if with_commit and finding.refuted:
            verdict = explained(checkout, *finding.refuted, self._readings)
            return replace(change, commit=verdict.commit, subject=verdict.subject)
        if with_commit and finding.edited:
            evidence, now = finding.edited
            now = Verdict("missing") if finding.fails else now
            commit, subject = changing_commit(checkout, evidence, now) or (None, None)
            return replace(change, commit=commit, subject=subject)
        return change

    def _state(self, root: Root) -> _RootState:
        if root not in self._by_root:
            self._by_root[root] = _RootState(
                Baselines(root, self._saved), ClaimChecker(), FreshnessChecker()
            )
        return self._by_root[root]


class _RootCheck:
    """One check of files in the checkout's first root."""

    def __init__(self, checkout: Checkout, state: _RootState, readings: Readings | None) -> None:
        self._checkout = checkout
        self._root = checkout.roots[0]
        self._baselines, self._claims, self._freshness = state
        self._readings = readings or Readings(checkout.parser)

    def files(
        self, texts: Mapping[str, str], accepted: list[Acceptance], edits: bool, base: str | None
    ) -> Iterator[tuple[str, int, list[LineFinding]]]:
        """Each file's path, its number of checkable lines, and its findings."""
        fork = self._fork_from(base) if base is not None else None
        dated = self._baselines.lines(self._checkout, texts, self._readings)
        unresolved = (c for lines in dated.values() for line in lines for c in line.unresolved)
        missing = set(filter(self._names_nothing, unresolved))
        deletions = self._baselines.deletions([p for c in missing for p in c.stated[:-1]])
        for path, lines in dated.items():
            checkable, found = 0, []
            entries = [entry for entry in accepted if entry.file == path]
            for line in lines:
                wrong = [claim for claim in line.unresolved if claim in missing]
                own = self._line(path, line, self._presumed(line, wrong, deletions), entries, edits)
                checkable += bool(line.claims or own)
                found += own
            yield path, checkable, self._since(fork, path, found) if fork and found else found

    def _line(
        self,
        path: str,
        line: DatedLine,
        presumed: Iterable[tuple[Claim, ClaimVerdict]],
        entries: list[Acceptance],
        edits: bool,
    ) -> list[LineFinding]:
        judged = [(claim, self._verdict(line, claim)) for claim in line.claims] + list(presumed)
        suggested = suggestion(line.text, [c for c, _ in judged], [v for _, v in judged])
        of_claims = (
            _of_claim(path, line, claim, verdict, suggested)
            for claim, verdict in judged
            if verdict.state in ("fails", "unclear")
        )
        found = list({(each.ref, each.message): each for each in of_claims}.values())
        if line.past_is_hidden and line.no_history:
            undefined = (ref for ref in line.undefined if not PLACEHOLDER.search(ref))
            found += [_finding(path, line, r, "gone", f"{r} does not exist") for r in undefined]
        digests = _digests_of(line) if entries else ()
        entries = [entry for entry in entries if entry.line in digests]
        anchors = list(line.anchors)
        if edits or (entries and found):
            anchors += self._baselines.named_code(line, self._readings)
        cited = [each for anchor in anchors if (each := self._of_anchor(path, line, anchor))]
        found = [replace(each, edited=_code_behind(each, cited)) for each in found]
        told = [each.edited for each in found if each.kind in ("gone", "moved")]
        found += [each for each in cited if each.message and each.edited not in told]
        return [
            replace(each, accepted=_is_accepted(each, entries, cited))
            for each in found
            if each.fails or edits
            if each.kind in ("gone", "moved") or not line.no_history
        ]

    def _verdict(self, line: DatedLine, claim: Claim) -> ClaimVerdict:
        verdict = self._claims.check(self._checkout, claim)
        if verdict.state != "fails":
            return verdict
        is_a_path = claim.kind == "path" and claim.test != "glob"
        seen_in = meant(claim) if is_a_path else claim.place.path if claim.place else None
        if seen_in and self._is_out_of_sight(seen_in):
            return ClaimVerdict("unknown")
        if is_a_path and "/" not in claim.subject and _SAYS_HOW_TO_NAME.search(line.text):
            return ClaimVerdict("unknown")
        return self._traced(claim, verdict)

    def _traced(self, claim: Claim, verdict: ClaimVerdict) -> ClaimVerdict:
        head = self._baselines.head
        return traced(self._checkout, claim, verdict, head) if head else verdict

    def _names_nothing(self, claim: Claim) -> bool:
        table = path_table(self._checkout)
        endings = (claim.subject, claim.subject.rstrip("/") + "/")
        on_disk = (os.path.lexists(self._root.path / path) for path in claim.stated[:-1])
        return not any(map(table.ending_in, endings)) and not any(on_disk)

    def _presumed(
        self, line: DatedLine, claims: Iterable[Claim], deletions: Mapping[str, str]
    ) -> Iterator[tuple[Claim, ClaimVerdict]]:
        """Paths that were already wrong at the baseline count only if they once were right."""
        for claim in claims:
            spellings = claim.stated[:-1]
            former = next((path for path in spellings if path in deletions), None)
            is_an_example = line.statement.in_code and not line.statement.entry
            may_guess = line.past_is_hidden and not is_an_example
            is_likely = former or (may_guess and any(map(self._has_room_for, spellings)))
            if not is_likely or any(map(self._is_out_of_sight, spellings)):
                continue
            if former is None:
                yield claim, ClaimVerdict("fails", reason=f"{claim.subject} does not exist")
                continue
            within = Place(None, former + "/" * claim.subject.endswith("/"))
            claim = replace(claim, within=within, commit=f"{deletions[former]}^")
            gone = ClaimVerdict("fails", reason=f"{claim.subject} is gone")
            yield claim, self._traced(claim, gone)

    def _has_room_for(self, path: str) -> bool:
        """Whether this looks like one of the tree's files: its folder is there to hold it."""
        folder, name = posixpath.split(path)
        return "." in name and os.path.isdir(self._root.path / folder)

    def _is_out_of_sight(self, path: str) -> bool:
        """Whether no listing has it because it is a link, in a submodule, or ignored."""
        key, top = FileKey(self._root.name, path), self._root.path
        if self._checkout.digest(key) is not None or key in path_table(self._checkout).entries:
            return False
        upwards = [top / each for each in (Path(path), *Path(path).parents[:-1])]
        if os.path.isfile(top / path) or any(
            os.path.islink(each) or os.path.lexists(each / ".git") for each in upwards
        ):
            return True
        ignored = ("--no-literal-pathspecs", "check-ignore", "-q", "--no-index", "--", f"./{path}")
        return git(top, *ignored) is not None

    def _of_anchor(self, path: str, line: DatedLine, evidence: Evidence) -> LineFinding | None:
        """What became of cited code. Only what the line cites with its file can be an error."""
        if not is_at_home(self._checkout, evidence):
            evidence = self._baselines.traceable(line, evidence, self._readings)
        verdict = self._freshness.check(self._checkout, evidence, line.text)
        if verdict.freshness in ("fresh", "unknown") or self._is_out_of_sight(evidence.path):
            return None
        ref, now = evidence.ref, verdict.place
        kind: Kind = "changed"
        lost: tuple[str, ...] = ()
        message = f"{ref} in {now.path} was edited" if now else f"{ref} is no longer defined"
        has_left = now is None or now.path != evidence.path
        is_renamed = evidence.is_named and verdict.symbol != evidence.symbol
        if (
            evidence.given
            and (has_left or is_renamed)
            and not verdict.name_remains
            and evidence.form != "range"
        ):
            kind = "moved" if now and not is_renamed else "gone"
            message = f"{ref} is now {now}" if now else f"{ref} is gone"
        elif evidence.form == "heading" and (lost := tuple(filter(str.isdigit, verdict.lost))):
            kind, message = "lost", f"{ref} no longer has {', '.join(lost)}"  # claims read no prose
        elif verdict.freshness == "moved":
            message = ""  # it matters only to an acceptance
        finding = _finding(path, line, ref, kind, message, now, verdict.seen, lost)
        return replace(finding, edited=(replace(evidence, commit=line.commit), verdict))

    def _fork_from(self, base: str) -> GitRevision:
        fork = git_line(self._root.path, "merge-base", "--end-of-options", base, "HEAD")
        if not fork:
            raise InvalidInput(
                f"Git knows no commit that {base} and HEAD share in {self._root.path}.",
                "Fetch that branch and its history: in GitHub Actions, `fetch-depth: 0`.",
            )
        return GitRevision(self._root, fork, self._readings)

    def _since(self, fork: GitRevision, path: str, found: list[LineFinding]) -> list[LineFinding]:
        """Less what was already wrong at the fork."""
        before = git(self._root.path, "cat-file", "blob", f"{fork.commit}:./{path}") or b""
        old_lines = {"".join(line.split()) for line in decode(before).split("\n")}

        def was_right(finding: LineFinding) -> bool:
            if finding.refuted:
                return bool(verdict_on(fork, finding.refuted[0])[0].holds)
            if finding.edited is None:
                return False
            evidence, now = finding.edited
            then = self._freshness.check(fork, replace(evidence, commit=None), finding.text)
            return (then.place, then.seen) != (now.place, now.seen)

        return [f for f in found if "".join(f.text.split()) not in old_lines or was_right(f)]


def _of_claim(
    path: str, line: DatedLine, claim: Claim, verdict: ClaimVerdict, suggested: str | None
) -> LineFinding:
    kind = _kind_of(claim, verdict)
    now = verdict.place or (claim.place if kind == "lost" else None)
    # A moved path's digest is the one that earlier releases recorded.
    seen = digest_of(str(now)) if claim.kind == "path" else verdict.reason
    lost = (claim.quote,) if kind == "lost" else ()
    ref = written_as(line, claim)
    finding = _finding(path, line, ref, kind, verdict.reason or "", now, seen, lost)
    refuted = replace(claim, commit=claim.commit or line.commit), verdict
    return replace(finding, refuted=refuted, suggestion=suggested if finding.fails else None)


def _kind_of(claim: Claim, verdict: ClaimVerdict) -> Kind:
    if verdict.state == "unclear":
        return "changed"
    if claim.kind == "path":
        return "moved" if verdict.place else "gone"
    if claim.test in ("defined", "used") and verdict.place and claim.within:
        return "moved" if verdict.place.path != claim.within.path else "gone"
    is_there = claim.kind in ("value", "signature", "set", "quote") or (
        claim.test in ("inside", "version", "versions", "own") and verdict.place
    )
    return "lost" if is_there else "gone"


def _finding(
    path: str,
    line: DatedLine,
    ref: str,
    kind: Kind,
    message: str,
    now: Place | None = None,
    seen: str | None = None,
    lost: tuple[str, ...] = (),
) -> LineFinding:
    if line.no_history and message:
        message += f" (only existence was checked: {line.no_history})"
    reviewed = digest_of(f"{now} {seen}") if now else "gone"
    return LineFinding(
        path=path,
        line=line.number,
        text=line.text,
        ref=ref,
        kind=kind,
        message=message,
        lost=lost,
        now=now,
        baseline=None if line.no_history else line.commit,
        acceptance=Acceptance(path, _digests_of(line)[0], ref, reviewed, lost),
    )


def _digests_of(line: DatedLine) -> list[str]:
    """Of its words. Earlier releases knew a line of a drawn tree by its entry alone."""
    entry = line.statement.entry
    return [digest_of(" ".join(line.text.split())), *([digest_of(entry.text)] if entry else [])]


def _code_behind(
    finding: LineFinding, cited: Collection[LineFinding]
) -> tuple[Evidence, Verdict] | None:
    """The edited code in whose file the claim was seen to hold."""
    place = finding.refuted[0].place if finding.refuted else None
    edited = (each.edited for each in sorted(cited, key=lambda each: each.ref != finding.ref))
    return next((each for each in edited if each and place and each[0].path == place.path), None)


def _is_accepted(
    finding: LineFinding, entries: Iterable[Acceptance], cited: Collection[LineFinding]
) -> bool:
    """`entries` are the line's. One of an earlier release may name the code behind the claim."""
    seen = {finding.acceptance.seen, digest_of(f"{finding.now} None")}
    behind = [
        (each.ref, each.acceptance.seen)
        for each in cited
        if each.edited is finding.edited and finding.kind in ("gone", "moved")
        if each.edited and each.edited[1].place != each.edited[0].place
    ]
    lost = set(re.findall(r"\w+", " ".join(finding.lost)))
    return any(
        (entry.seen in seen and _bare(entry.cites) == _bare(finding.ref))
        or (entry.cites, entry.seen) in behind
        or (bool(lost) and lost <= set(re.findall(r"\w+", " ".join(entry.lost))))
        for entry in entries
    )


def _bare(ref: str) -> str:
    return re.sub(r"\(.*|(?<=\.\w\w)[#:].*", "", ref).removeprefix("./")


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
    if root == checkout.roots[0]:
        return checkout
    roots = [root, *(other for other in checkout.roots if other != root)]
    return cast(Checkout, _Reordered(checkout, roots))
