"""A recall's question and answer. The field names are those of the HTTP interface."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, Self

from brains.anchors.evidence import Freshness
from brains.claims.model import Support
from brains.errors import InvalidInput, TooLarge
from brains.memory.model import Anchor, Kind, Memory, NoteFile

HitSource = Literal["code", "document", "memory"]
NoteCode = Literal[
    "root_unavailable",
    "brain_off",
    "indexing_failed",
    "indexing",
    "index_damaged",
    "converting",
    "memory_unavailable",
    "not_active",
    "budget",
    "keywords_only",
    "failed_files",
    "restless_files",
    "ambiguous",
    "cut",
    "no_grammar",
    "history",
]

MAX_QUERY_CHARACTERS = 20_000
MAX_HITS = 10_000
MAX_PATHS = 100  # each is held against every file
MAX_PATH_CHARACTERS = 4096
DEFAULT_BUDGET = 8000


@dataclass(frozen=True, slots=True)
class Question:
    """The arguments of a recall. Every interface builds its own from these fields."""

    query: str
    limit: int = 10
    sources: Sequence[HitSource] = ()  # none: all of them
    paths: Sequence[str] = field(default=(), metadata={"description": "Files, folders or globs"})
    budget: int = field(default=DEFAULT_BUDGET, metadata={"description": "Tokens"})
    block: str | None = None
    valid_at: datetime | None = field(
        default=None, metadata={"description": "Memories that held then"}
    )
    known_at: datetime | None = field(
        default=None, metadata={"description": "Memories as known then"}
    )
    all_projects: bool = False

    def __post_init__(self) -> None:
        if not self.query.strip():
            raise InvalidInput("The query is empty.", "Give some words, or a symbol's name.")
        if len(self.query) > MAX_QUERY_CHARACTERS:
            raise TooLarge(f"The query is longer than {MAX_QUERY_CHARACTERS:,} characters.")
        if len(self.paths) > MAX_PATHS or any(len(p) > MAX_PATH_CHARACTERS for p in self.paths):
            raise TooLarge(
                f"`paths` takes at most {MAX_PATHS} paths, of {MAX_PATH_CHARACTERS:,} characters.",
                "Name their folder, or use a glob.",
            )
        if not 1 <= self.limit <= MAX_HITS:
            raise InvalidInput(f"`limit` must be from 1 to {MAX_HITS:,}.")
        if self.budget < 1:
            raise InvalidInput("`budget` must be at least 1 token.")
        if unknown := set(self.sources) - {"code", "document", "memory"}:
            raise InvalidInput(f"Unknown source {min(unknown)!r}.", "Use code, document or memory.")

    def wants(self, source: HitSource) -> bool:
        return not self.sources or source in self.sources


@dataclass(frozen=True, slots=True, kw_only=True)
class Hit:
    """A part of a file, or a memory. The fields of the other kind are None."""

    source: HitSource
    text: str
    score: float

    root: str | None = None
    path: str | None = None
    start_line: int | None = None
    end_line: int | None = None
    symbol: str | None = None
    block: str | None = None
    block_purpose: str | None = None
    shortened: bool = False  # only the lines around the match, to keep within the budget

    id: str | None = None
    revision: int | None = None
    freshness: Freshness | None = None
    kind: Kind | None = None
    author: str | None = None
    anchors: tuple[Anchor, ...] | None = None
    conflicts: tuple[str, ...] | None = None
    recorded_at: datetime | None = None
    support: Support | None = None
    support_reason: str | None = None
    suggestion: str | None = None
    changed_lines: str | None = None
    file: NoteFile | None = None


class Note(str):
    """A sentence about an answer. It is a string, with a code for programs to tell it by."""

    code: NoteCode

    def __new__(cls, code: NoteCode, text: str) -> Self:
        note = super().__new__(cls, text)
        note.code = code
        return note

    def __reduce__(self) -> tuple[type[Self], tuple[NoteCode, str]]:
        return type(self), (self.code, str(self))


@dataclass(frozen=True, slots=True)
class Recall:
    hits: list[Hit]
    up_to_date: bool
    pending_files: int
    notes: list[str]
    omitted: int = 0  # hits within `limit` that the budget had no room for

    def noted(self, *codes: NoteCode) -> bool:
        return any(isinstance(note, Note) and note.code in codes for note in self.notes)


@dataclass(frozen=True, slots=True, kw_only=True)
class RecallById(Recall):
    """The answer to a query that is a memory's id. Its only hit is that memory."""

    memory: Memory
