"""Tells a file's format by its contents, and reads it into entries. A bad row fails alone."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from brains.errors import InvalidInput
from brains.files.text import unify_newlines
from brains.memory.transfer import archive, notes, other_tools
from brains.memory.transfer.exporting import MARKDOWN_MARK
from brains.memory.transfer.model import NOTE_SUFFIXES, Format, ImportEntry, Unusable, Upload

_Rows = list[tuple[str, Any]]  # where each row is, and the row

_READERS: dict[Format, Callable[[str, str, other_tools.Row], list[ImportEntry]]] = {
    "gardener": archive.read_line,
    "plur": other_tools.read_engram,
    "mem0": other_tools.read_memory,
    "mcp": other_tools.read_node,
}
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
        return "notes", notes.read_note(Upload(upload.name, text, upload.modified_at))
    rows = _rows(upload.name, text)
    if not rows:
        return format, []
    format = format or _recognise(rows)
    if format == "gardener" and isinstance(rows[0][1], dict):
        archive.check_version(rows[0][1])
    return format, [entry for where, row in rows for entry in _entries(format, upload, where, row)]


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
        documents = [each for each in other_tools.parse_yaml(text) if each]
        return _numbered(name, [row for document in documents for row in _unwrapped(document)])
    if not re.search(r"^[ \t]*[{\[]", text, re.MULTILINE):
        raise InvalidInput(*_UNKNOWN)
    whole = _parse_json(text)
    if not isinstance(whole, Unusable):
        return _numbered(name, _unwrapped(whole))
    lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    # An indented document that is broken has lines that parse, but few that start an object.
    if sum(line.lstrip().startswith('{"') for _, line in lines) * 2 < len(lines) or len(lines) == 1:
        raise InvalidInput(whole.reason, "Mend the file, or export it again.")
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
            yield from other_tools.items(document, name)
    else:
        yield document


def _numbered(name: str, rows: Iterator[Any] | list[Any]) -> _Rows:
    numbered = []
    for number, row in enumerate(rows, 1):
        id = other_tools.text(row, "id")[:64] if isinstance(row, dict) else ""
        numbered.append((f"{name}, item {number}{f' ({id})' if id else ''}", row))
    return numbered
