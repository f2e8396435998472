"""What an import is given, what its readers make of that, and what it reports."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from brains.memory.model import Draft, Record, Refusal, Status

Format = Literal["gardener", "plur", "mem0", "mcp", "notes"]
SourceRow = Mapping[str, Any]  # as a file holds it, with values of any type


@dataclass(frozen=True, slots=True)
class Upload:
    """A file's decoded contents. Its name is only a label: nothing is ever read from it."""

    name: str
    text: str
    modified_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class Unusable:
    """A row that nothing can be imported from."""

    reason: str


@dataclass(frozen=True, slots=True)
class ImportEntry:
    """One row of a file. `where` lets a person find it there."""

    where: str
    content: Draft | Record | Refusal | Unusable
    remark: str | None = None  # what of it could not be read
    bare: str | None = None  # a note's text without its title and headings


@dataclass(frozen=True, slots=True)
class ImportedRow:
    """What became of one row. The reason never quotes its text."""

    where: str
    result: Literal["imported", "duplicate", "skipped"]
    reason: str | None = None
    id: str | None = None
    status: Status | None = None


@dataclass(frozen=True, slots=True)
class ImportReport:
    dry_run: bool
    formats: list[Format]
    imported: int
    duplicates: int
    skipped: int
    rows: list[ImportedRow]
