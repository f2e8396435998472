"""The formats that can be imported: how each is recognised, and read into entries.

A bad row fails alone. Gardener's own format is in `archive.py`, and notes in `notes.py`.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from brains.errors import InvalidInput
from brains.files.notes import NOTE_SUFFIXES
from brains.files.text import unify_newlines
from brains.memory.model import Draft, Kind
from brains.memory.transfer import archive
from brains.memory.transfer.exporting import MARKDOWN_MARK
from brains.memory.transfer.model import (
    Format,
    ImportEntry,
    SourceRow,
    Unusable,
    Upload,
)
from brains.memory.transfer.notes import read_notes
from brains.memory.transfer.values import (
    as_text,
    field_of,
    items_of,
    last_moment_of,
    moment_of,
    origin,
    parse_yaml,
    part_of,
    recorded_date,
)

_Rows = list[tuple[str, Any]]  # where each row is, and the row

_TELLING_FIELDS: dict[Format, set[str]] = {
    "gardener": {"exported_at", "revisions", "refused_at"},
    "plur": {"statement"},
    "mcp": {"entityType", "observations", "relationType"},
    "mem0": {"memory", "relationship", "user_id", "app_id"},
}
_ENGRAMS = re.compile(r"^[ -]*(?:engrams|statement):", re.MULTILINE)
_LISTS = ("engrams", "results", "memories", "entities", "relations")
_UNKNOWN = (
    "Its format is not one that Gardener knows.",
    "Gardener reads its own export, PLUR engrams, mem0 exports, the MCP memory server's "
    "memory.jsonl and Markdown notes. Name one with --format.",
)


def read(upload: Upload, format: Format | None = None) -> tuple[Format | None, list[ImportEntry]]:
    """The format is None for a file that holds no rows to tell it by."""
    text = unify_newlines(upload.text).removeprefix("\ufeff")
    if text.lstrip().startswith(MARKDOWN_MARK):
        raise InvalidInput(
            "This is a Markdown export, which is only for reading.",
            "Import what `gardener export` writes without --format markdown.",
        )
    if format == "notes" or (format is None and upload.name.lower().endswith(NOTE_SUFFIXES)):
        return "notes", _note_entries(Upload(upload.name, text, upload.modified_at))
    rows = _rows(upload.name, text)
    if not rows:
        return format, []
    format = format or _recognise(rows)
    if format == "gardener" and isinstance(rows[0][1], dict):
        archive.check_version(rows[0][1])
    return format, [entry for where, row in rows for entry in _entries(format, upload, where, row)]


def _note_entries(upload: Upload) -> list[ImportEntry]:
    entries = [
        ImportEntry(f"{upload.name}:{note.line}", note.content, note.remark, note.bare)
        for note in read_notes(upload.name, upload.text, upload.modified_at)
    ]
    return entries or [
        ImportEntry(upload.name, Unusable("The note has no paragraph or list item."))
    ]


def _recognise(rows: _Rows) -> Format:
    for _, row in rows:
        for format, telling in _TELLING_FIELDS.items():
            if isinstance(row, dict) and not telling.isdisjoint(row):
                return format
    raise InvalidInput(*_UNKNOWN)


def _entries(format: Format, upload: Upload, where: str, row: object) -> list[ImportEntry]:
    if not isinstance(row, dict):
        return [
            ImportEntry(where, row if isinstance(row, Unusable) else Unusable("It has no fields."))
        ]
    try:
        return _READERS[format](upload.name, where, row)
    except InvalidInput as error:
        return [ImportEntry(where, Unusable(error.message))]


def _rows(name: str, text: str) -> _Rows:
    if not text.strip():
        raise InvalidInput("The file is empty.")
    if _ENGRAMS.search(text):
        documents = [each for each in parse_yaml(text) if each]
        return _numbered(name, [row for document in documents for row in _unwrapped(document)])
    if not re.search(r"^[ \t]*[{\[]", text, re.MULTILINE):
        raise InvalidInput(*_UNKNOWN)
    whole = _parse_json(text)
    if not isinstance(whole, Unusable):
        return _numbered(name, _unwrapped(whole))
    lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    # An indented document that is broken has lines that parse, but few that start an object.
    if sum(line.lstrip().startswith('{"') for _, line in lines) * 2 < len(lines) or len(lines) == 1:
        raise InvalidInput(whole.reason, "Repair the file, or export it again.")
    return [(f"{name}:{n}", _parse_json(line)) for n, line in lines]


def _parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text else ""
        return Unusable(f"The JSON is broken at {line}column {error.colno}.")
    except (RecursionError, ValueError):
        return Unusable("The JSON is nested too deeply, or holds a number too long to read.")


def _unwrapped(document: object) -> Iterator[Any]:
    if isinstance(document, list):
        yield from document
    elif isinstance(document, dict) and "statement" not in document and document.keys() & _LISTS:
        for name in _LISTS:
            yield from items_of(document, name)
    else:
        yield document


def _numbered(name: str, rows: Iterator[Any] | list[Any]) -> _Rows:
    numbered = []
    for number, row in enumerate(rows, 1):
        id = field_of(row, "id")[:64] if isinstance(row, dict) else ""
        numbered.append((f"{name}, item {number}{f' ({id})' if id else ''}", row))
    return numbered


# The knowledge graph of the MCP reference memory server: entities and relations.

_MCP_SERVER = "MCP memory server"


def _read_node(file: str, where: str, row: SourceRow) -> list[ImportEntry]:
    if "relationType" in row or row.get("type") == "relation":
        return [ImportEntry(where, _relation(file, row))]
    name, kind = field_of(row, "name"), field_of(row, "entityType")
    if not name:
        return [ImportEntry(where, Unusable("It is neither a named entity nor a relation."))]
    source = origin(_MCP_SERVER, file, f"{kind} {name}".strip())
    observations = list(map(as_text, items_of(row, "observations")))
    if not observations:
        return [ImportEntry(where, Unusable("The entity has no observations."))]
    return [
        ImportEntry(f"{where}, observation {number}", _observation(name, observation, source))
        for number, observation in enumerate(observations, 1)
    ]


def _observation(name: str, observation: str, source: str) -> Draft | Unusable:
    if not observation:
        return Unusable("It is empty, or not text.")
    named = observation.casefold().startswith(f"{name.casefold()} ")
    return Draft(observation if named else f"{name}: {observation}", origin=source)


def _relation(file: str, row: SourceRow) -> Draft | Unusable:
    source, verb, target = (field_of(row, name) for name in ("from", "relationType", "to"))
    if not (source and verb and target):
        return Unusable("A relation needs `from`, `relationType` and `to`.")
    return Draft(f"{source} {verb.replace('_', ' ')} {target}", origin=origin(_MCP_SERVER, file))


# mem0's memories and graph relations, as `get_all` and its exports give them.

_OWNERS = ("user_id", "agent_id", "app_id", "run_id")


def _read_mem0(file: str, where: str, row: SourceRow) -> list[ImportEntry]:
    stated = field_of(row, "memory", "content", "text") or _mem0_relation(row)
    if not stated:
        return [ImportEntry(where, Unusable("It has no `memory`."))]
    if field_of(row, "state").lower() in ("deleted", "archived") or row.get("deleted_at"):
        return [ImportEntry(where, Unusable("It was deleted or archived in mem0."))]
    recorded_at, remark = recorded_date(row, "created_at", "createdAt", "updated_at", "updatedAt")
    owners = (f"{name} {owner}" for name in _OWNERS if (owner := field_of(row, name)))
    draft = Draft(
        text=stated,
        valid_until=last_moment_of(row, "expiration_date"),
        origin=origin("mem0", file, field_of(row, "id"), *owners),
        recorded_at=recorded_at,
    )
    return [ImportEntry(where, draft, remark)]


def _mem0_relation(row: SourceRow) -> str:
    parts = (
        field_of(row, "source"),
        field_of(row, "relationship", "relation").replace("_", " "),
        field_of(row, "target", "destination"),
    )
    return " ".join(parts) if all(parts) else ""


# PLUR engrams, from a store's or a pack's engrams.yaml.

# A pack's orders are not this project's constraints: a person can make them so afterwards.
_KINDS: dict[str, Kind] = {
    "architectural": "decision",
    "behavioral": "pattern",
    "procedural": "pattern",
}


def _read_engram(file: str, where: str, row: SourceRow) -> list[ImportEntry]:
    statement, status = field_of(row, "statement"), field_of(row, "status").lower()
    if not statement:
        return [ImportEntry(where, Unusable("It has no `statement`."))]
    if status == "retired" or items_of(part_of(row, "relations"), "superseded_by"):
        return [ImportEntry(where, Unusable("It was retired in PLUR."))]

    temporal = part_of(row, "temporal")
    recorded_at, remark = recorded_date({**row, **temporal}, "learned_at", "created_at", "created")
    anchors = [each for each in items_of(row, "knowledge_anchors") if isinstance(each, dict)]
    unapproved = status == "candidate" or field_of(row, "commitment") == "draft"
    draft = Draft(
        text=_with_its_limits(statement, row),
        kind=_KINDS.get(field_of(row, "type").lower(), "fact"),
        anchors=[path for anchor in anchors if (path := field_of(anchor, "path"))],
        valid_from=moment_of(temporal, "valid_from"),
        valid_until=last_moment_of(temporal, "valid_until"),
        origin=origin("PLUR", file, *(field_of(row, n) for n in ("id", "pack", "scope"))),
        recorded_at=recorded_at,
        hold="It had not been approved in PLUR." if unapproved else None,
    )
    return [ImportEntry(where, draft, remark)]


def _with_its_limits(statement: str, row: SourceRow) -> str:
    """The statement with its exceptions, without which it would say more than it did."""
    exceptions = list(filter(None, map(as_text, items_of(row, "contraindications"))))
    return f"{statement}\nDoes not apply: {'; '.join(exceptions)}" if exceptions else statement


_READERS: dict[Format, Callable[[str, str, SourceRow], list[ImportEntry]]] = {
    "gardener": archive.read_line,
    "plur": _read_engram,
    "mem0": _read_mem0,
    "mcp": _read_node,
}
