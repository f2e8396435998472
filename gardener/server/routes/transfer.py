"""Importing and exporting memories. Files arrive as text: no path in a request is ever read."""

from dataclasses import dataclass, replace
from datetime import datetime

from fastapi import APIRouter
from pydantic import Field

from brains.memory.model import Scope
from brains.memory.transfer.exporting import ExportFormat, export_memories
from brains.memory.transfer.importing import import_memories
from brains.memory.transfer.model import Format, ImportReport, Upload
from gardener.server.dependencies import Body, TheCaller, TheDaemon, TheViewpoint

router = APIRouter(prefix="/v1/brains/{name}", tags=["memories"])


class UploadedFile(Body):
    name: str = Field(max_length=1000, description="Kept as the origin. `*.md` is read as notes.")
    text: str
    modified_at: datetime | None = Field(None, description="The date of a note that states none.")


class Import(Body):
    files: list[UploadedFile] = Field(min_length=1)
    format: Format | None = Field(None, description="Left out: recognised in each file.")
    scope: Scope = Field("project", description="Gardener's own export keeps its scopes.")
    dry_run: bool = False


@dataclass
class Export:
    format: ExportFormat
    complete: bool  # false for an agent, who gets only what it may read
    text: str


@router.post("/import")
async def import_files(
    body: Import, daemon: TheDaemon, view: TheViewpoint, caller: TheCaller
) -> ImportReport:
    """Takes each row through the gate and says what became of it. Safe to repeat."""
    return await import_memories(
        replace(view, caller=caller),
        [Upload(file.name, file.text, file.modified_at) for file in body.files],
        format=body.format,
        scope=body.scope,
        dry_run=body.dry_run,
    )


@router.get("/export")
async def export(
    daemon: TheDaemon, view: TheViewpoint, caller: TheCaller, format: ExportFormat = "jsonl"
) -> Export:
    """The project's memories: JSON Lines that round-trip, or Markdown for reading."""
    text = await export_memories(replace(view, caller=caller), format)
    return Export(format, caller.is_operator, text)
