"""Note files as memories that follow their files. They are in no ledger, and nothing here writes.

A note's claims are those that held at the commit that wrote each line, so whether it is refuted
depends on git and the files alone. A note is untrusted: it is screened, and has an agent's rights.
"""

import asyncio
import hashlib
import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from brains.anchors.capture import MAX_ANCHORS, capture
from brains.anchors.checkouts import GitRevision, Readings
from brains.anchors.evidence import Evidence
from brains.claims.checker import cited_by
from brains.claims.engine import find_claims, merged
from brains.claims.model import Claim
from brains.errors import GardenerError, InvalidInput
from brains.files.checkout import Checkout
from brains.files.notes import note_files
from brains.files.parsed import Unreadable
from brains.files.roots import Place, Stat, obstacle_to
from brains.instructions.baselines import Baselines, DatedLine
from brains.instructions.files import read_text
from brains.memory.checks.quality import check_quality
from brains.memory.checks.safety import check_safety
from brains.memory.index import MemoryIndex
from brains.memory.model import (
    AGENT_AUTHORITY,
    Citation,
    Draft,
    NoteFile,
    Record,
    Revision,
    text_digest,
)
from brains.memory.transfer.model import Unusable
from brains.memory.transfer.notes import BAD_FRONT_MATTER, ReadNote, read_notes

AUTHOR = "notes"

# What the reader may take off the start of a line: a bullet, and a kind in brackets.
_LIST_MARKS = re.compile(r"^\s*(?:(?:[-*+]|\d+[.)])\s+)?(?:\[\w+\] +)?")
_MAX_FILE_BYTES = 500_000
_CLOCK_STEP_NS = 2_000_000_000  # of the coarsest file system: a second save may keep the stat


@dataclass(slots=True)
class _KnownFile:
    """A note file as it was last read."""

    stat: Stat | None  # None while a later save could leave it the same
    text_hash: int
    records: dict[str, Record] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)
    provisional: bool = False  # files waited to be read, so it may lack claims


class Notes:
    """The notes of one brain. `index` changes only on the event loop."""

    def __init__(self) -> None:
        self.index = MemoryIndex()
        self.files_read = 0
        self._files: Mapping[str, _KnownFile] = {}
        self._baselines: Baselines | None = None
        self._sequence = 0
        self._synced_for: datetime | None = None
        self._given_up_for: datetime | None = None  # the latest request that stopped waiting
        self._syncing = asyncio.Lock()

    @property
    def failures(self) -> dict[str, list[str]]:
        """By file, each note that is not served, with its line and the reason."""
        return {path: file.failures for path, file in self._files.items() if file.failures}

    def left_out(self, now: datetime) -> bool:
        """Whether the request made at `now` has no notes, since their first reading was slow."""
        return self._given_up_for is not None and now <= self._given_up_for

    def serves(self, path: str) -> bool:
        return path in self._files and bool(self._files[path].records)

    async def sync(
        self,
        checkout: Checkout,
        folders: Sequence[str],
        project_id: str,
        now: datetime,
        wait_s: float | None,
    ) -> None:
        """Take in what was saved. It looks once for each `now`, which stands for a request.

        `wait_s` limits the wait for the first reading only, which goes on all the same.
        """

        async def sync() -> None:
            async with self._syncing:
                files = await asyncio.to_thread(self._scan, checkout, folders, project_id)
                self._take(files)
                self._synced_for = now

        if now != self._synced_for:
            try:
                async with asyncio.timeout(None if self._synced_for else wait_s):
                    await asyncio.shield(sync())
            except TimeoutError:
                self._given_up_for = max(now, self._given_up_for or now)

    def _take(self, files: Mapping[str, _KnownFile]) -> None:
        changed = []
        for path in files.keys() | self._files.keys():
            was, now = (each[path].records if path in each else {} for each in (self._files, files))
            if was is not now:
                changed += [record for id, record in now.items() if was.get(id) != record]
                # An ended note stays, unserved, so that whoever was given it can be told.
                ended = (record for id, record in was.items() if id not in now)
                changed += [replace(each, status="archived", served_from=None) for each in ended]
        self._files = files
        if changed:
            self._sequence += 1
            self.index.apply([replace(record, seq=self._sequence) for record in changed])

    def _scan(
        self, checkout: Checkout, folders: Sequence[str], project_id: str
    ) -> Mapping[str, _KnownFile]:
        root, began_ns = checkout.roots[0], time.time_ns()
        if obstacle_to(root.path):
            return self._files
        files: dict[str, _KnownFile] = {}
        texts: dict[str, str] = {}
        found = note_files(root.path, folders)
        for path, stat in found.items():
            known = self._files.get(path)
            if known and known.provisional and checkout.settled:
                known = None
            if known and known.stat == stat:
                files[path] = known
                continue
            text = read_text(root.path / path) if stat.size <= _MAX_FILE_BYTES else None
            trusted = stat if stat.ctime_ns < began_ns - _CLOCK_STEP_NS else None
            if known and known.text_hash == hash(text):
                files[path] = replace(known, stat=trusted)
                continue
            files[path] = _KnownFile(trusted, hash(text))
            if text is None:
                why = f"It cannot be read, or has over {_MAX_FILE_BYTES:,} bytes."
                files[path].failures.append(f"{path}: {why}")
            else:
                texts[path] = text
        if texts:
            self.files_read += len(texts)
            self._baselines = self._baselines or Baselines(root)
            readings = Readings(checkout.parser)
            for path, lines in self._baselines.lines(checkout, texts, readings).items():
                saved_at = datetime.fromtimestamp(found[path].mtime_ns / 1e9, UTC)
                reading = _FileReading(checkout, readings, project_id, path, lines, saved_at)
                reading.fill(files[path], texts[path], self.index.records)
                is_dated = not any(line.no_history for line in lines)
                files[path].provisional = not (checkout.settled or is_dated)
        return files


@dataclass(frozen=True, slots=True)
class _FileReading:
    """What makes records of the notes in one file."""

    checkout: Checkout
    readings: Readings
    project_id: str
    path: str
    lines: Sequence[DatedLine]
    saved_at: datetime

    def fill(self, file: _KnownFile, text: str, earlier: Mapping[str, Record]) -> None:
        try:
            notes = self.checkout.parser.run_uncached(read_notes, self.path, text, self.saved_at)
        except Unreadable as error:
            notes = [ReadNote(1, Unusable(f"It cannot be read: {error}."), broken=True)]
        ends = [*(note.line for note in notes[1:]), text.count("\n") + 2]
        for note, end in zip(notes, ends, strict=False):
            try:
                draft = _screened(note)
            except InvalidInput as error:
                file.failures.append(f"{NoteFile(self.path, note.line)}: {error.message}")
                continue
            if draft:
                id = note_id(self.path, "" if note.alone else draft.text)
                own = [line for line in self.lines if note.line <= line.number < end]
                record = self._record(id, draft, note.line, own, earlier.get(id))
                file.records.setdefault(id, record)

    def _record(
        self, id: str, draft: Draft, line: int, own: Sequence[DatedLine], before: Record | None
    ) -> Record:
        revisions = before.revisions if before else ()
        revision = Revision(
            number=len(revisions) + 1,
            text=draft.text,
            digest=text_digest(draft.text),
            author=AUTHOR,
            recorded_at=draft.recorded_at or self.saved_at,
            judgements=(),
        )
        claims, evidence = self._grounds(draft, own)
        if before:
            # Saving a file that git does not have dates all of it anew, which must forgive nothing.
            last = before.latest
            claims = [*_carried(before.claims(), last.text, draft.text), *claims]
            if last.text == draft.text:
                revision = last
                evidence |= {e.place: e for e in before.evidence() if e.place in evidence}
            else:
                revisions = (*revisions[:-1], replace(last, retired_at=self.saved_at))
        revision = replace(
            revision,
            citations=tuple(Citation((each,)) for each in evidence.values())[:MAX_ANCHORS],
            claims=(tuple(merged(claims)),) if claims else (),
        )
        return Record(
            id=id,
            project_id=self.project_id,
            scope="project",
            kind="fact" if draft.kind == "constraint" else draft.kind,  # that takes an approval
            status="active",
            owner=AUTHOR,
            by_person=False,
            authority=AGENT_AUTHORITY,
            recorded_at=revision.recorded_at,
            updated_at=revision.recorded_at,
            revisions=revisions,
            served_from=revision.recorded_at,
            valid_from=draft.valid_from,
            valid_until=draft.valid_until,
            file=NoteFile(self.path, line),
        ).with_revision(revision)

    def _grounds(
        self, draft: Draft, own: Sequence[DatedLine]
    ) -> tuple[list[Claim], dict[Place, Evidence]]:
        claims: list[Claim] = []
        evidence: dict[Place, Evidence] = {}
        for line in own:
            dated = (replace(claim, commit=line.commit) for claim in line.claims)
            claims += _carried(dated, line.text, draft.text)
            evidence |= {each.place: replace(each, commit=line.commit) for each in line.anchors}
        baselines: dict[str | None, Checkout] = {}
        if draft.anchors and own and (commit := own[0].commit):
            baselines[commit] = GitRevision(self.checkout.roots[0], commit, self.readings)
        if any(line.no_history for line in own):  # it may be about code that is not committed
            baselines[None] = self.checkout
        for commit, baseline in baselines.items():
            cited: list[Evidence] = []
            for ref in draft.anchors[:MAX_ANCHORS]:
                with suppress(GardenerError):  # the text's own claims are still checked
                    cited += capture(baseline, [ref])
            evidence |= {e.place: replace(e, commit=commit or e.commit) for e in cited}
            found = find_claims(baseline, draft.text, cited_by(cited))
            claims += [replace(claim, commit=commit) for claim in found]
        return claims, evidence


def note_id(path: str, text: str) -> str:
    """The same in every clone and after every restart. A file that is one note needs no text."""
    return "m_" + hashlib.sha256(f"{path}\0{text}".encode()).hexdigest()[:10]


def _screened(note: ReadNote) -> Draft | None:
    """The draft as it may be served, or None if it says nothing. Raises for a note that fails."""
    if isinstance(note.content, Unusable):
        if note.broken:
            raise InvalidInput(note.content.reason)
        return None
    if note.remark == BAD_FRONT_MATTER:  # which may have said when the note holds
        raise InvalidInput("Its front matter is not valid YAML.")
    draft = note.content.checked()
    text, safety = check_safety(draft.text)
    if safety.verdict != "approve":
        raise InvalidInput(safety.reason)
    return replace(draft, text=text) if check_quality(text).verdict == "approve" else None


def _carried(claims: Iterable[Claim], old: str, new: str) -> Iterator[Claim]:
    """The claims of one text, placed in another that still has their lines."""
    for claim in claims:
        starts = []
        for start in claim.starts:
            opening, closing = old.rfind("\n", 0, start) + 1, f"{old}\n".index("\n", start)
            line = old[opening:closing].rstrip()
            said = line[len(_LIST_MARKS.findall(line)[0]) :]
            said = line[min(len(line) - len(said), start - opening) :]
            if (found := f"{new}\n".find(f"{said}\n")) >= 0:
                starts.append(found + start - opening - (len(line) - len(said)))
        if starts:
            yield replace(claim, starts=tuple(starts))
