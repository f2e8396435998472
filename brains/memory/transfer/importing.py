"""Takes files' entries through the gate, and accounts for each one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import anyio.to_thread

from brains.callers import Caller
from brains.errors import InvalidInput, NotFound, Unavailable
from brains.memory import citing, gate, limits
from brains.memory.model import WAITING, Draft, Record, Refusal, Scope, text_digest
from brains.memory.serving import Reading, admits
from brains.memory.store import Memories
from brains.memory.transaction import Desk
from brains.memory.transfer import formats, other_tools
from brains.memory.transfer.model import (
    Format,
    ImportedRow,
    ImportEntry,
    ImportReport,
    Unusable,
    Upload,
)
from brains.memory.transfer.restoring import Restorer
from brains.memory.viewpoint import Viewpoint

FIRST_CHECKED = "; anchors first checked at import"


async def import_memories(
    memories: Memories,
    view: Viewpoint,
    caller: Caller,
    uploads: Sequence[Upload],
    *,
    format: Format | None = None,
    scope: Scope = "project",
    dry_run: bool = False,
) -> ImportReport:
    """Rows commit as they go, so an import that was cut short is finished by repeating it.

    `scope` is for other tools' memories. Gardener's own keep theirs.
    """
    await memories.list(view, caller, limit=0)  # raises unless the caller reaches the project
    found, entries = await anyio.to_thread.run_sync(_read_all, uploads, format)
    ids = {entry.content.id for entry in entries if isinstance(entry.content, Record)}
    restorer = Restorer(memories.desk, view.project_id, caller, ids, dry_run=dry_run)
    importer = _Importer(memories.desk, view, caller, restorer, scope, dry_run=dry_run)
    order = sorted(range(len(entries)), key=lambda number: _turn(entries[number]))
    taken = await importer.take_all([entries[number] for number in order])
    outcomes = dict(zip(order, taken, strict=True))
    rows = [outcomes[number] for number in range(len(entries))]
    counts = Counter(row.result for row in rows)
    return ImportReport(
        dry_run, found, counts["imported"], counts["duplicate"], counts["skipped"], rows
    )


def _read_all(
    uploads: Sequence[Upload], format: Format | None
) -> tuple[list[Format], list[ImportEntry]]:
    found, entries = [], []
    for upload in uploads:
        try:
            recognised, read = formats.read(upload, format)
        except InvalidInput as error:
            if len(uploads) == 1:
                raise InvalidInput(f"{upload.name}: {error.message}", error.hint) from None
            recognised, read = None, [ImportEntry(upload.name, Unusable(error.message))]
        found.append(recognised)
        entries += read
    return [each for each in dict.fromkeys(found) if each], entries


def _turn(entry: ImportEntry) -> int:
    """What was forgotten is known first, and a proposal follows the memory that it is about.

    A rejection comes last, since the rejected memory and other holders of its text are kept.
    """
    if isinstance(entry.content, Refusal):
        return 0 if entry.content.reason == "forgotten" else 3
    return 2 if isinstance(entry.content, Record) and entry.content.proposal else 1


class _Importer:
    def __init__(
        self,
        desk: Desk,
        view: Viewpoint,
        caller: Caller,
        restorer: Restorer,
        scope: Scope,
        *,
        dry_run: bool,
    ) -> None:
        self._desk = desk
        self._view = view
        self._caller = caller
        self._restorer = restorer
        self._scope = scope
        self._dry_run = dry_run
        self._taken: set[tuple[object, ...]] = set()  # a dry run leaves nothing else to tell by

    async def take_all(self, entries: Sequence[ImportEntry]) -> list[ImportedRow]:
        rows: list[ImportedRow] = []
        exported: list[tuple[str, Record]] = []
        for entry in entries:
            if isinstance(entry.content, Record) and self._caller.is_operator:
                exported.append((entry.where, entry.content))
            else:
                rows += [*await self._restorer.memories(exported), await self._take(entry)]
                exported = []
        return rows + await self._restorer.memories(exported)

    async def _take(self, entry: ImportEntry) -> ImportedRow:
        try:
            match entry.content:
                case Unusable(reason):
                    return ImportedRow(entry.where, "skipped", reason)
                case Draft() as draft:
                    return await self._admit(entry, replace(draft, scope=self._scope))
                case Record() as record:
                    return await self._admit(entry, _as_draft(record))
                case Refusal() as refusal if self._caller.is_operator:
                    return await self._restorer.refusal(entry.where, refusal)
                case _:
                    return ImportedRow(
                        entry.where, "skipped", "Only an operator may import a refusal."
                    )
        except InvalidInput as error:
            return ImportedRow(entry.where, "skipped", error.message)

    async def _admit(self, entry: ImportEntry, given: Draft) -> ImportedRow:
        draft, digest, remarks = await anyio.to_thread.run_sync(self._prepared, given)
        if known := await self._known(given, digest, anchors_lost=bool(remarks)):
            return _duplicate(entry, known)
        admission = await gate.admit(
            self._desk, self._view, self._caller, draft, dry_run=self._dry_run
        )
        record = admission.record
        if record.status == "rejected":
            return ImportedRow(entry.where, "skipped", admission.note or record.wait_reason)
        if admission.repeat:
            return _duplicate(entry, record)
        key = (digest, draft.scope, *sorted(draft.anchors))
        if key in self._taken:
            return ImportedRow(entry.where, "duplicate", "An earlier row says the same.")
        self._taken.add(key)
        waits = record.wait_reason if record.status in WAITING else None
        redacted = record.latest.judgements[0].reason if record.latest.text != draft.text else None
        reason = " ".join(filter(None, [waits or redacted, entry.remark, *remarks])) or None
        id = None if self._dry_run else record.id
        return ImportedRow(entry.where, "imported", reason, id, record.status)

    def _prepared(self, draft: Draft) -> tuple[Draft, str, list[str]]:
        """The draft with only the anchors that resolve, its digest, and why each other does not.

        What a judge rejects stops here, where the gate would keep a record of each junk row.
        """
        draft = limits.checked(draft)
        now = self._desk.clock()
        text, judgements = gate.screen(draft.text, draft.valid_from, draft.valid_until, now)
        if objections := [each.reason for each in judgements if each.verdict == "reject"]:
            raise InvalidInput(" ".join(objections))
        anchors, remarks = [], []
        for ref in draft.anchors:
            try:
                citing.cite(self._view, draft.scope, "", [ref])
                anchors.append(ref)
            except (InvalidInput, NotFound, Unavailable) as error:
                remarks.append(f"An anchor was left out: {error.message}")
        anchored = anchors or citing.cite(self._view, draft.scope, text, [])
        origin = f"{draft.origin}{FIRST_CHECKED if anchored else ''}"
        return replace(draft, anchors=anchors, origin=origin), text_digest(text), remarks

    async def _known(self, draft: Draft, digest: str, *, anchors_lost: bool) -> Record | None:
        """To the gate other anchors mean another memory, but which resolve changes over time."""
        if not draft.anchors:
            return None
        reading = Reading(self._caller, self._view.project_id, self._desk.clock(), inspecting=True)
        for record in (await self._desk.follower.follow()).with_text(digest):
            same_row = (record.origin or "").removesuffix(FIRST_CHECKED) == draft.origin
            ended = record.status in ("rejected", "forgotten")
            if (same_row or anchors_lost) and not ended and admits(reading, record):
                return record
        return None


def _duplicate(entry: ImportEntry, known: Record) -> ImportedRow:
    return ImportedRow(entry.where, "duplicate", "It is already here.", known.id, known.status)


def _as_draft(record: Record) -> Draft:
    """An agent cannot speak for others: it says what stood in the export, as its own words."""
    if record.status != "active":
        raise InvalidInput(f"It is {record.status}, and only an operator may import it so.")
    revision = record.standing()[-1]
    first_evidence = (citation.evidence[0] for citation in revision.citations)
    return Draft(
        text=revision.text,
        kind=record.kind,
        anchors=[evidence.ref for evidence in first_evidence if evidence.given],
        scope=record.scope,
        valid_from=record.valid_from,
        valid_until=record.valid_until,
        revisit_when=record.revisit_at.isoformat() if record.revisit_at else None,
        origin=other_tools.origin("Gardener", record.id, f"by {revision.author}"),
        recorded_at=revision.recorded_at,
    )
