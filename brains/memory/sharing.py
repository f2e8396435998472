"""Sharing memories through git: each becomes a small note file, which then takes its place.

Nothing here writes in a tree. A caller asks for the files, writes them, and asks again. A memory
leaves the ledger only once its note is being served, so a failure halfway loses nothing.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from brains.context import Context
from brains.errors import Conflict
from brains.files.notes import SHARED_FOLDER
from brains.memory import lifecycle
from brains.memory.freshness import Assessment, assess_all
from brains.memory.model import WAITING, Record
from brains.memory.notes import note_id
from brains.memory.serving import in_scope, visible
from brains.memory.transaction import transaction

_NAME_WORDS = 5
_NAME_CHARACTERS = 40


@dataclass(frozen=True, slots=True)
class SharedFile:
    """The note file of one memory. `path` is relative to the brain's first root."""

    id: str
    path: str
    text: str
    written: bool  # the tree has it, and it is served


@dataclass(frozen=True, slots=True)
class Sharing:
    root: str
    files: list[SharedFile]
    skipped: dict[str, str]  # why, by id


async def share(context: Context, ids: Sequence[str] | None) -> Sharing:
    """The files of these memories, or with None, of all of the project's that can be shared."""
    context.caller.require_operator("share memories")
    if not context.notes:
        raise Conflict("This brain is off, so it reads no notes.", "Run `gardener brain enable`.")
    context = await context.inspect()
    memories = await context.memories()
    if ids is None:
        records = [
            each
            for each in memories.stored.records.values()
            if each.status in {"active", *WAITING} and each.scope != "global"
            if in_scope(context, each.scope_key)
        ]
    else:
        records = [visible(context, memories.get(id)) for id in dict.fromkeys(ids)]

    files, skipped, replaced = [], {}, []
    for record, assessed in zip(records, await assess_all(context, records), strict=True):
        if reason := _obstacle(context, record, assessed):
            if ids is not None:
                raise Conflict(f"{record.id} cannot be shared: {reason}.", "Nothing was shared.")
            skipped[record.id] = reason
            continue
        path = _path_of(record)
        note = memories.notes.records.get(note_id(path, ""))
        if note and (note.status, note.latest.digest) != ("active", assessed.revision.digest):
            note = None
        files.append(SharedFile(record.id, path, _as_note(record, assessed), note is not None))
        if note and not _holds_more_than_a_note(record):
            replaced.append((record, note))
    if replaced:
        await _supersede(context, replaced)
    return Sharing(str(context.checkout.roots[0].path), files, skipped)


def _obstacle(context: Context, record: Record, assessed: Assessment) -> str | None:
    if record.file:
        return f"it is a note already, in {record.file.path}"
    if record.scope == "private":
        return "it is private"
    if record.status in WAITING or record.disputed:
        return "it waits for review"
    if record.status != "active":
        return f"it is {record.status}"
    if record.valid_until and record.valid_until <= context.now:
        return "it has expired"
    # A note's claims date from its file, so sharing would pass it off as true.
    return "it is stale; correct or verify it first" if context.is_stale(assessed) else None


def _holds_more_than_a_note(record: Record) -> bool:
    """What no file may grant stays in the ledger, which then serves it in place of the note."""
    is_rule = record.pinned or record.kind == "constraint"
    return is_rule or record.scope == "global" or bool(record.revisit_at or record.revisit_on)


async def _supersede(context: Context, replaced: Sequence[tuple[Record, Record]]) -> None:
    async with transaction(context.replica, context.caller) as edit:
        for read, note in replaced:
            record = edit.get(read.id)
            if record and record.seq == read.seq:
                await lifecycle.close_proposals(edit, record.id)
                ended = replace(
                    record, status="superseded", superseded_by=note.id, served_until=edit.now
                )
                await edit.save(ended, "share", note=note.id)


def _path_of(record: Record) -> str:
    """By its first text, so that a correction goes to the same file."""
    words = re.findall(r"[a-z0-9]+", record.revisions[0].text.lower())[:_NAME_WORDS]
    ending = re.sub(r"[^a-z0-9]", "", record.id.removeprefix("m_"))
    name = f"{'-'.join(words)[:_NAME_CHARACTERS]}-{ending}".strip("-")
    return f"{SHARED_FOLDER}/{name}.md"


def _as_note(record: Record, assessed: Assessment) -> str:
    """The text and its references, with none of the cited code."""
    import yaml

    anchors = [
        evidence.ref if verdict.freshness == "fresh" else str(verdict.place)
        for evidence, verdict in zip(assessed.evidence, assessed.verdicts, strict=True)
        if evidence.given and (verdict.place or verdict.freshness == "fresh")
    ]
    front = {
        "kind": record.kind,
        "anchors": anchors,
        "valid_from": record.valid_from and record.valid_from.isoformat(),
        "valid_until": record.valid_until and record.valid_until.isoformat(),
    }
    stated = {name: value for name, value in front.items() if value}
    matter = yaml.safe_dump(stated, sort_keys=False, allow_unicode=True)
    return f"---\n{matter}---\n{assessed.revision.text.strip()}\n"
