"""Importing memories from files, with an account of what became of each row.

Rows pass the gate as new writes, but for an operator's import of Gardener's own export, which
keeps ids, authors, history and evidence. There too the gate's checks read each text again, and
refusals hold. What the ledger already has is never overwritten, so an old export undoes nothing.
"""

import asyncio
import hashlib
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime

from sqlalchemy import select

from brains.anchors.capture import capture
from brains.anchors.evidence import Evidence
from brains.callers import qualified
from brains.context import Context
from brains.errors import InvalidInput, NotFound, Unavailable
from brains.ledger import tables
from brains.memory import consistency, gate, lifecycle, refusals
from brains.memory.grounds import take_grounds
from brains.memory.model import (
    LIVE,
    WAITING,
    Citation,
    Draft,
    MemoryLink,
    Record,
    Refusal,
    Revision,
    Scope,
    text_digest,
)
from brains.memory.serving import admits
from brains.memory.transaction import MemoryTransaction, transaction
from brains.memory.transfer import formats
from brains.memory.transfer.model import (
    Format,
    ImportedRow,
    ImportEntry,
    ImportReport,
    Unusable,
    Upload,
)
from brains.memory.transfer.values import origin
from brains.secrets import mask_secrets, redact

ROWS_PER_COMMIT = 100  # of Gardener's own export
FIRST_CHECKED = "; anchors first checked at import"


async def import_memories(
    context: Context,
    uploads: Sequence[Upload],
    *,
    format: Format | None = None,
    scope: Scope = "project",
    dry_run: bool = False,
) -> ImportReport:
    """Import the files' rows. They commit as they go, so repeating an import finishes it.

    `scope` is for other tools' memories. Gardener's own keep theirs.
    """
    await context.project()
    found, entries = await asyncio.to_thread(_read_all, uploads, format)
    ids = {entry.content.id for entry in entries if isinstance(entry.content, Record)}
    importer = _Importer(context, _Restorer(context, ids, dry_run=dry_run), scope, dry_run=dry_run)
    order = sorted(range(len(entries)), key=lambda number: _import_order(entries[number]))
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


def _import_order(entry: ImportEntry) -> int:
    """What was forgotten is known first, and a proposal follows the memory that it is about.

    A rejection comes last, since the rejected memory and other holders of its text are kept.
    """
    if isinstance(entry.content, Refusal):
        return 0 if entry.content.reason == "forgotten" else 3
    return 2 if isinstance(entry.content, Record) and entry.content.proposal else 1


class _Importer:
    """One import's rows, each offered to the gate or handed to the `_Restorer`."""

    def __init__(
        self, context: Context, restorer: "_Restorer", scope: Scope, *, dry_run: bool
    ) -> None:
        self._context = context
        self._restorer = restorer
        self._scope = scope
        self._dry_run = dry_run
        self._taken: set[tuple[object, ...]] = set()  # a dry run leaves nothing else to tell by

    async def take_all(self, entries: Sequence[ImportEntry]) -> list[ImportedRow]:
        rows: list[ImportedRow] = []
        exported: list[tuple[str, Record]] = []
        for entry in entries:
            if isinstance(entry.content, Record) and self._context.caller.is_operator:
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
                case Refusal() as refusal if self._context.caller.is_operator:
                    return await self._restorer.refusal(entry.where, refusal)
                case _:
                    return ImportedRow(
                        entry.where, "skipped", "Only an operator may import a refusal."
                    )
        except InvalidInput as error:
            return ImportedRow(entry.where, "skipped", error.message)

    async def _admit(self, entry: ImportEntry, given: Draft) -> ImportedRow:
        draft, digest, remarks = await asyncio.to_thread(self._prepared, given)
        if known := await self._known(given, digest, anchors_lost=bool(remarks)):
            return _duplicate(entry, known)
        if entry.bare and (row := await self._without_headings(entry, entry.bare, draft)):
            return row
        admission = await gate.admit(self._context, draft, dry_run=self._dry_run)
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

    async def _without_headings(
        self, entry: ImportEntry, bare: str, draft: Draft
    ) -> ImportedRow | None:
        """A heading lets no refused text back in, nor one that an earlier release took bare."""
        context, digest = self._context, text_digest(redact(bare)[0])
        if digest == text_digest(draft.text):
            return None
        source = (draft.origin or "").removesuffix(FIRST_CHECKED)
        for record in (await context.replica.sync()).with_text(digest):
            same_row = (record.origin or "").removesuffix(FIRST_CHECKED) == source
            if same_row and record.servable and admits(await context.inspect(), record):
                return _duplicate(entry, record)
        async with context.ledger.reading() as connection:
            if not await refusals.of_texts(connection, [digest]):
                return None
        tried = await gate.admit(context, replace(draft, text=bare), dry_run=True)
        return ImportedRow(entry.where, "skipped", tried.note) if tried.note else None

    def _prepared(self, draft: Draft) -> tuple[Draft, str, list[str]]:
        """The draft with only the anchors that resolve, its digest, and why each other does not.

        What a check rejects stops here, where the gate would keep a record of each junk row.
        """
        draft = draft.checked()
        now = self._context.now
        text, judgements = gate.screen(draft.text, draft.valid_from, draft.valid_until, now)
        if objections := [each.reason for each in judgements if each.verdict == "reject"]:
            raise InvalidInput(" ".join(objections))
        anchors, remarks = [], []
        for ref in draft.anchors:
            try:
                capture(self._context.citable, [ref])
                anchors.append(ref)
            except (InvalidInput, NotFound, Unavailable) as error:
                remarks.append(f"An anchor was left out: {error.message}")
        anchored = anchors or take_grounds(self._context, draft.scope, text, []).citations
        origin = f"{draft.origin}{FIRST_CHECKED if anchored else ''}"
        return replace(draft, anchors=anchors, origin=origin), text_digest(text), remarks

    async def _known(self, draft: Draft, digest: str, *, anchors_lost: bool) -> Record | None:
        """The memory that an earlier import made of this row.

        To the gate other anchors mean another memory, but which ones resolve changes over time.
        """
        if not draft.anchors:
            return None
        context = await self._context.inspect()
        for record in (await context.replica.sync()).with_text(digest):
            same_row = (record.origin or "").removesuffix(FIRST_CHECKED) == draft.origin
            ended = record.status in ("rejected", "forgotten")
            if (same_row or anchors_lost) and not ended and admits(context, record):
                return record
        return None


def _duplicate(entry: ImportEntry, known: Record) -> ImportedRow:
    return ImportedRow(entry.where, "duplicate", "It is already here.", known.id, known.status)


def _as_draft(record: Record) -> Draft:
    """An exported memory as an agent's own new write, since it cannot speak for others."""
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
        origin=origin("Gardener", record.id, f"by {revision.author}"),
        recorded_at=revision.recorded_at,
    )


class _Restorer:
    """The rows of Gardener's own export, put back as they were. `ids` are of all its memories."""

    def __init__(self, context: Context, ids: Collection[str], *, dry_run: bool) -> None:
        self._context = context
        self._project_id = context.project_id
        self._caller = context.caller
        self._ids = ids
        self._dry_run = dry_run
        self._restored: dict[str, Record] = {}

    async def memories(self, exported: Sequence[tuple[str, Record]]) -> list[ImportedRow]:
        """Each comes with its place in the file."""
        rows = []
        for start in range(0, len(exported), ROWS_PER_COMMIT):
            rows += await self._together(exported[start : start + ROWS_PER_COMMIT])
        return rows

    async def refusal(self, where: str, exported: Refusal) -> ImportedRow:
        async with transaction(self._context.replica, self._caller) as edit:
            refusal = replace(
                exported,
                project_id=self._project_id,
                memory_id=self._local_id(edit, exported.memory_id),
                owner=qualified(exported.owner, self._caller.member),
                refused_by=qualified(exported.refused_by, self._caller.member),
            )
            ids = [refusal.id, self._derived_id(refusal.id)]
            query = select(tables.refusals).where(tables.refusals.c.id.in_(ids))
            known = (await edit.tx.connection.execute(query)).all()
            # One that was lifted here counts too: it must not come back any more than a memory.
            if any(row.project_id == self._project_id or row.scope == "global" for row in known):
                return ImportedRow(
                    where, "duplicate", "The refusal is already known here.", refusal.id
                )
            refusal = replace(refusal, id=ids[bool(known)])
            if not self._dry_run and not await refusals.keep(edit.tx, refusal):
                return ImportedRow(where, "duplicate", "The text is already refused here.")
            return ImportedRow(where, "imported", self._still_served(edit, refusal), refusal.id)

    async def _together(self, batch: Sequence[tuple[str, Record]]) -> list[ImportedRow]:
        """In one transaction. If a row is bad, each is taken again by itself."""
        restored = len(self._restored)
        try:
            return await self._commit(batch)
        except InvalidInput as error:
            while len(self._restored) > restored:
                self._restored.popitem()
            if len(batch) == 1:
                return [ImportedRow(batch[0][0], "skipped", error.message)]
        return [row for each in batch for row in await self._together([each])]

    async def _commit(self, batch: Sequence[tuple[str, Record]]) -> list[ImportedRow]:
        now = self._context.now
        screened = await asyncio.to_thread(
            lambda: [(where, _screened(record, now)) for where, record in batch]
        )
        digests = {each.digest for _, record in screened for each in record.revisions}
        async with transaction(self._context.replica, self._caller) as edit:
            refused = await refusals.of_texts(edit.tx.connection, digests)
            # While the ledger is locked the index stands still, so a thread may read it.
            return await asyncio.to_thread(
                lambda: [self._take(edit, where, record, refused) for where, record in screened]
            )

    def _take(
        self, edit: MemoryTransaction, where: str, screened: Record, refused: Sequence[Refusal]
    ) -> ImportedRow:
        record = self._with_local_ids(edit, _of_member(screened, self._caller.member))
        if known := edit.get(record.id) or self._repeated(edit, record):
            reason = _left_as_it_is(known, record)
            return ImportedRow(where, "duplicate", reason, known.id, known.status)
        record = _without_refused(record, refused)
        self._require_target(edit, record)
        self._restored[record.id] = record
        if not self._dry_run:
            self._stage(edit, record)
        held = record.wait_reason if record.status in WAITING else None
        return ImportedRow(where, "imported", held, record.id, record.status)

    def _with_local_ids(self, edit: MemoryTransaction, record: Record) -> Record:
        def local(id: str | None) -> str | None:
            return id and self._local_id(edit, id)

        links = (link for link in record.links if link.other_id in self._ids)
        proposal = record.proposal
        return replace(
            record,
            id=self._local_id(edit, record.id),
            project_id=self._project_id,
            updated_at=edit.now,
            supersedes=local(record.supersedes),
            superseded_by=local(record.superseded_by),
            proposal=proposal and replace(proposal, id=self._local_id(edit, proposal.id)),
            links=frozenset(
                MemoryLink(self._local_id(edit, each.other_id), each.kind) for each in links
            ),
        )

    def _local_id(self, edit: MemoryTransaction, id: str) -> str:
        """An id is kept, unless it is in use in another project of this ledger."""
        holder = edit.get(id)
        taken = holder and holder.scope != "global" and holder.project_id != self._project_id
        return self._derived_id(id) if taken else id

    def _derived_id(self, id: str) -> str:
        """The same each time, so that a second import finds the first."""
        digest = hashlib.sha256(f"{self._project_id} {id}".encode()).hexdigest()
        return f"{id.partition('_')[0]}_{digest[:10]}"

    def _repeated(self, edit: MemoryTransaction, record: Record) -> Record | None:
        if record.status not in LIVE or record.proposal:
            return None
        known = consistency.repeated(edit.index, replace(record, origin="import"))
        return known if known and not self._is_from_export(known) else None

    def _is_from_export(self, record: Record) -> bool:
        return record.id in self._ids or record.id in self._restored

    def _require_target(self, edit: MemoryTransaction, record: Record) -> None:
        if not record.proposal or record.status not in WAITING:
            return
        target = edit.get(record.proposal.id) or self._restored.get(record.proposal.id)
        standing = target.standing() if target and target.scope_key == record.scope_key else []
        amended = [each for each in standing if each.number == record.proposal.revision]
        if not amended or (
            record.proposal.verb == "verify"
            and len(amended[0].citations) != len(record.latest.citations)
        ):
            raise InvalidInput("It proposes a change to a revision that does not stand here.")

    def _stage(self, edit: MemoryTransaction, record: Record) -> None:
        """The export's memories know their own conflicts, but not those with what was here."""
        rivals = consistency.contradicted(edit.index, record) if record.status == "active" else []
        rival_ids = [each.id for each in rivals if not self._is_from_export(each)]
        links = record.links | {MemoryLink(id, "conflict") for id in rival_ids}
        edit.stage(replace(record, links=links), "import", digest=record.latest.digest)
        for id in rival_ids:
            lifecycle.link_to(edit, id, MemoryLink(record.id, "conflict"))

    def _still_served(self, edit: MemoryTransaction, refusal: Refusal) -> str | None:
        served = [
            record.id
            for record in edit.index.with_text(refusal.digest)
            if record.status == "active"
            and record.id not in self._restored
            and refusals.covers(refusal, record)
        ]
        return (
            f"{', '.join(served)} still holds this text here. Forget it to end that."
            if served
            else None
        )


def _of_member(record: Record, member: str | None) -> Record:
    """The record with a team member's identities, so that their private memories stay theirs."""
    revisions = (replace(each, author=qualified(each.author, member)) for each in record.revisions)
    return replace(
        record,
        owner=qualified(record.owner, member),
        revisions=tuple(revisions),
        confirmed_by=frozenset(qualified(name, member) for name in record.confirmed_by),
        doubted_by=frozenset(qualified(name, member) for name in record.doubted_by),
    )


def _left_as_it_is(known: Record, record: Record) -> str:
    same = (known.status, known.latest.digest) == (record.status, record.latest.digest)
    return (
        "It is already here."
        if same
        else f"It is here as {known.status}, and differs. It was left as it is."
    )


def _without_refused(record: Record, refused: Sequence[Refusal]) -> Record:
    """The record without its refused texts, which do not come back even as history."""
    covering = {each.digest: each for each in reversed(refused) if refusals.covers(each, record)}
    for revision in record.revisions:
        refusal = covering.get(revision.digest) if revision.text else None
        if refusal and revision.retired_at is None:
            raise InvalidInput(f"An operator has refused this text ({refusal.reason}).")
        if refusal and refusal.reason == "forgotten":
            record = record.with_revision(replace(revision.erased(), withdrawn=True))
    return record


def _screened(record: Record, now: datetime) -> Record:
    """The record after the gate's checks, whose verdict today overrides that in the file."""
    ended = record.status in ("rejected", "forgotten")
    if not ended and not all(revision.text for revision in record.standing()):
        raise InvalidInput("It has no text.")
    record = replace(
        record,
        origin=record.origin and redact(record.origin)[0],
        wait_reason=record.wait_reason and redact(record.wait_reason)[0],
        revisit_on=record.revisit_on and _masked(record.revisit_on),
    )
    for revision in record.revisions:
        if not revision.text:
            continue
        text, (safety, quality, _) = gate.screen(revision.text, None, None, now)
        if quality.verdict == "reject" and not ended:
            raise InvalidInput(quality.reason)
        judgements = [replace(each, reason=redact(each.reason)[0]) for each in revision.judgements]
        if text != revision.text or safety.verdict != "approve":
            judgements[0] = safety
        claims = revision.claims if text == revision.text else None  # they may quote the secret
        record = record.with_revision(
            _cleaned(replace(revision, text=text, judgements=tuple(judgements), claims=claims))
        )
        if safety.verdict != "approve" and not ended and record.status != "quarantined":
            record = replace(record, status="quarantined", pinned=False, wait_reason=safety.reason)
    return record


def _cleaned(revision: Revision) -> Revision:
    citations = (Citation(tuple(map(_masked, c.evidence)), c.waived) for c in revision.citations)
    return replace(revision, digest=text_digest(revision.text), citations=tuple(citations))


def _masked(evidence: Evidence) -> Evidence:
    text, before, after = map(mask_secrets, (evidence.text, evidence.before, evidence.after))
    return replace(evidence, text=text, before=before, after=after)
