"""A project's memories as JSON Lines that round-trip, or as Markdown for reading."""

import asyncio
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from typing import Literal

from brains.context import Context
from brains.memory.model import Memory, Record, Revision
from brains.memory.reads import list_memories
from brains.memory.refusals import list_refusals
from brains.memory.serving import admits
from brains.memory.transfer import archive

ExportFormat = Literal["jsonl", "markdown"]

MARKDOWN_MARK = "<!-- Exported by Gardener, for reading. -->"


async def export_memories(context: Context, format: ExportFormat = "jsonl") -> str:
    """The memories that the caller may read. Only an operator's export is complete."""
    if format == "markdown":
        active = await list_memories(context, limit=2**31)
        return "\n\n".join(_markdown(active.items)) + "\n"

    context, complete = await context.inspect(), context.caller.is_operator
    index = await context.replica.sync()
    records = {id: each for id, each in index.records.items() if admits(context, each)}
    refusals = await list_refusals(context) if complete else []

    def write() -> str:
        ordered = sorted(records.values(), key=attrgetter("recorded_at", "id"))
        portable = (_portable(record, context.project_id, records) for record in ordered)
        return archive.write(portable, refusals, now=context.now, complete=complete)

    return await asyncio.to_thread(write)


def _portable(record: Record, project_id: str, exported: Collection[str]) -> Record:
    """The record as it is exported: without forgotten text, which no purge reaches in a file."""
    forgotten = record.status == "forgotten"
    # Another project's code means nothing where this project is imported.
    keeps_evidence = not forgotten and record.project_id == project_id

    def portable(revision: Revision) -> Revision:
        if forgotten or revision.withdrawn:
            return revision.erased()
        return revision if keeps_evidence else replace(revision, citations=(), claims=())

    return replace(
        record,
        revisions=tuple(map(portable, record.revisions)),
        revisit_on=record.revisit_on if keeps_evidence else None,
        origin=None if forgotten else record.origin,
        links=frozenset(link for link in record.links if link.other_id in exported),
    )


def _markdown(active: list[Memory]) -> Iterator[str]:
    yield MARKDOWN_MARK
    yield "# Memories"
    if not active:
        yield "There are none yet."
    ordered = sorted(active, key=attrgetter("kind", "recorded_at", "id"))
    for kind, memories in groupby(ordered, attrgetter("kind")):
        yield f"## {kind.capitalize()}s"
        for memory in memories:
            fence = _backticks(memory.text, at_least=3)
            yield f"### {memory.id}"
            yield f"{fence}text\n{memory.text}\n{fence}"
            yield "\n".join(f"- {detail}" for detail in _details(memory))


def _details(memory: Memory) -> Iterator[str]:
    pinned = ", pinned" if memory.pinned else ""
    yield f"Revision {memory.revision}, by {_code(memory.author)} on {memory.recorded_at:%Y-%m-%d}"
    yield f"Scope {memory.scope}, authority {memory.authority}{pinned}, {memory.freshness}"
    if memory.support_reason:
        yield f"{memory.support.capitalize()}: {_code(memory.support_reason)}"
    for anchor in memory.anchors:
        yield f"Cites {_code(anchor.ref)}: {anchor.freshness}"
    if memory.valid_from:
        yield f"Valid from {memory.valid_from:%Y-%m-%d %H:%M} UTC"
    if memory.valid_until:
        yield f"Valid until {memory.valid_until:%Y-%m-%d %H:%M} UTC"
    if memory.conflicts:
        yield f"Conflicts with {', '.join(memory.conflicts)}"
    if memory.origin:
        yield f"From {_code(memory.origin)}"


def _code(text: str) -> str:
    """A code span, in which nothing that the text holds is markup."""
    ticks, line = _backticks(text, at_least=1), " ".join(text.split())
    return f"{ticks} {line} {ticks}" if "`" in text else f"`{line}`"


def _backticks(text: str, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall(r"`+", text))])
