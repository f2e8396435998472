"""An operator's import of Gardener's own export, which keeps ids, authors, history and evidence.

The gate's judges read each text again and its refusals hold. What the ledger already has is never
overwritten, so an old export undoes nothing.
"""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime

import anyio.to_thread
from sqlalchemy import select

from brains.anchors.evidence import Evidence
from brains.callers import Caller, qualified
from brains.errors import InvalidInput
from brains.ledger import tables
from brains.memory import consistency, gate, lifecycle, refusals
from brains.memory.model import (
    LIVE,
    WAITING,
    Citation,
    MemoryLink,
    Record,
    Refusal,
    Revision,
    text_digest,
)
from brains.memory.transaction import Desk, MemoryTransaction
from brains.memory.transfer.model import ImportedRow
from brains.secrets import mask_secrets, redact

_AT_ONCE = 100


class Restorer:
    def __init__(
        self, desk: Desk, project_id: str, caller: Caller, ids: Collection[str], *, dry_run: bool
    ) -> None:
        """`ids` are those of all the export's memories."""
        self._desk = desk
        self._project_id = project_id
        self._caller = caller
        self._ids = ids
        self._dry_run = dry_run
        self._restored: dict[str, Record] = {}

    async def memories(self, exported: Sequence[tuple[str, Record]]) -> list[ImportedRow]:
        """Each comes with its place in the file."""
        rows = []
        for start in range(0, len(exported), _AT_ONCE):
            rows += await self._together(exported[start : start + _AT_ONCE])
        return rows

    async def refusal(self, where: str, exported: Refusal) -> ImportedRow:
        async with self._desk.editing(self._caller) as edit:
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
        now = self._desk.clock()
        screened = await anyio.to_thread.run_sync(
            lambda: [(where, _screened(record, now)) for where, record in batch]
        )
        digests = {each.digest for _, record in screened for each in record.revisions}
        async with self._desk.editing(self._caller) as edit:
            refused = await refusals.of_texts(edit.tx.connection, digests)
            # While the ledger is locked the holdings stand still, so a thread may read them.
            return await anyio.to_thread.run_sync(
                lambda: [self._take(edit, where, record, refused) for where, record in screened]
            )

    def _take(
        self, edit: MemoryTransaction, where: str, screened: Record, refused: Sequence[Refusal]
    ) -> ImportedRow:
        record = self._rehomed(edit, _of_member(screened, self._caller.member))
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

    def _rehomed(self, edit: MemoryTransaction, record: Record) -> Record:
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
        known = consistency.repeated(edit.holdings, replace(record, origin="import"))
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
        rivals = (
            consistency.contradicted(edit.holdings, record) if record.status == "active" else []
        )
        rival_ids = [each.id for each in rivals if not self._is_from_export(each)]
        links = record.links | {MemoryLink(id, "conflict") for id in rival_ids}
        edit.stage(replace(record, links=links), "import", digest=record.latest.digest)
        for id in rival_ids:
            lifecycle.link_to(edit, id, MemoryLink(record.id, "conflict"))

    def _still_served(self, edit: MemoryTransaction, refusal: Refusal) -> str | None:
        served = [
            record.id
            for record in edit.holdings.with_text(refusal.digest)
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
    """Who joins a team brings their identities along, and keeps their private memories."""
    revisions = (replace(each, author=qualified(each.author, member)) for each in record.revisions)
    return replace(
        record,
        owner=qualified(record.owner, member),
        revisions=tuple(revisions),
        confirmed_by=frozenset(qualified(name, member) for name in record.confirmed_by),
    )


def _left_as_it_is(known: Record, record: Record) -> str:
    same = (known.status, known.latest.digest) == (record.status, record.latest.digest)
    return (
        "It is already here."
        if same
        else f"It is here as {known.status}, and differs. It was left as it is."
    )


def _without_refused(record: Record, refused: Sequence[Refusal]) -> Record:
    """A refused text does not come back, not even as history."""
    covering = {each.digest: each for each in reversed(refused) if refusals.covers(each, record)}
    for revision in record.revisions:
        refusal = covering.get(revision.digest) if revision.text else None
        if refusal and revision.retired_at is None:
            raise InvalidInput(f"An operator has refused this text ({refusal.reason}).")
        if refusal and refusal.reason == "forgotten":
            record = record.with_revision(replace(revision, text="", citations=(), withdrawn=True))
    return record


def _screened(record: Record, now: datetime) -> Record:
    """The judges' word today counts for more than what the file says that they said."""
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
        record = record.with_revision(
            _cleaned(replace(revision, text=text, judgements=tuple(judgements)))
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
