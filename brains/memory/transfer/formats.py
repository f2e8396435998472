"""The formats that can be imported: how each is recognised, and read into entries.

A bad row fails alone. Gardener's own format is in `archive.py`.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import MAXYEAR, UTC, datetime, timedelta
from textwrap import dedent
from typing import Any, get_args

from brains.errors import InvalidInput
from brains.files.text import unify_newlines
from brains.memory.model import Draft, Kind, in_utc
from brains.memory.transfer import archive
from brains.memory.transfer.exporting import MARKDOWN_MARK
from brains.memory.transfer.model import (
    NOTE_SUFFIXES,
    Format,
    ImportEntry,
    SourceRow,
    Unusable,
    Upload,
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
        return "notes", _read_note(Upload(upload.name, text, upload.modified_at))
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
        documents = [each for each in _parse_yaml(text) if each]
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
            yield from _items(document, name)
    else:
        yield document


def _numbered(name: str, rows: Iterator[Any] | list[Any]) -> _Rows:
    numbered = []
    for number, row in enumerate(rows, 1):
        id = _field(row, "id")[:64] if isinstance(row, dict) else ""
        numbered.append((f"{name}, item {number}{f' ({id})' if id else ''}", row))
    return numbered


# Values out of other tools' loosely typed rows.

_ABSENT = ("", "~", "null")  # YAML is read without types, so that "no" and "1.10" stay text
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def _parse_yaml(text: str) -> list[Any]:
    """Each document of the text."""
    import yaml

    try:
        return list(yaml.load_all(text, yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise InvalidInput(
            f"The YAML is broken{f' at line {mark.line + 1}' if mark else ''}."
        ) from None


def _field(row: SourceRow, *names: str) -> str:
    """The first of these fields that holds something."""
    return next((found for name in names if (found := _as_text(row.get(name)))), "")


def _as_text(value: object) -> str:
    if not isinstance(value, str | int | float) or value in _ABSENT:
        return ""
    return unify_newlines(str(value)).strip()


def _part(row: SourceRow, name: str) -> SourceRow:
    value = row.get(name)
    return value if isinstance(value, dict) else {}


def _items(row: SourceRow, name: str) -> list[Any]:
    """A list, though it may have been written as its only member."""
    value = row.get(name)
    if isinstance(value, list):
        return value
    return [value] if isinstance(value, dict) or _as_text(value) else []


def _moment(row: SourceRow, *names: str) -> datetime | None:
    """An ISO 8601 time, or seconds or milliseconds since 1970."""
    written = _field(row, *names)
    if not written:
        return None
    try:
        if re.fullmatch(r"\d{9,13}(\.\d+)?", written):
            seconds = float(written)
            return datetime.fromtimestamp(seconds / 1000 if seconds > 1e11 else seconds, UTC)
        return in_utc(datetime.fromisoformat(written.upper().removesuffix(" UTC")))
    except ValueError:
        name = next(name for name in names if _field(row, name))
        raise InvalidInput(f"`{name}` is not a date such as 2030-01-31.") from None


def _last_moment(row: SourceRow, *names: str) -> datetime | None:
    """As `_moment`, but a day counts to its end: what is valid until a day is valid on it."""
    end = _moment(row, *names)
    if end and end.year < MAXYEAR and _DAY.fullmatch(_field(row, *names)):
        return end + timedelta(days=1)
    return end


def _recorded(row: SourceRow, *names: str) -> tuple[datetime | None, str | None]:
    """The date of recording, or else a remark: a memory is worth having without it."""
    try:
        return _moment(row, *names), None
    except InvalidInput as error:
        return None, f"{error.message} That date was not kept."


def origin(tool: str, *details: str) -> str:
    return f"{tool}: {', '.join(filter(None, details))}"


# The knowledge graph of the MCP reference memory server: entities and relations.

_MCP_SERVER = "MCP memory server"


def _read_node(file: str, where: str, row: SourceRow) -> list[ImportEntry]:
    if "relationType" in row or row.get("type") == "relation":
        return [ImportEntry(where, _relation(file, row))]
    name, kind = _field(row, "name"), _field(row, "entityType")
    if not name:
        return [ImportEntry(where, Unusable("It is neither a named entity nor a relation."))]
    source = origin(_MCP_SERVER, file, f"{kind} {name}".strip())
    observations = list(map(_as_text, _items(row, "observations")))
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
    source, verb, target = (_field(row, name) for name in ("from", "relationType", "to"))
    if not (source and verb and target):
        return Unusable("A relation needs `from`, `relationType` and `to`.")
    return Draft(f"{source} {verb.replace('_', ' ')} {target}", origin=origin(_MCP_SERVER, file))


# mem0's memories and graph relations, as `get_all` and its exports give them.

_OWNERS = ("user_id", "agent_id", "app_id", "run_id")


def _read_mem0(file: str, where: str, row: SourceRow) -> list[ImportEntry]:
    stated = _field(row, "memory", "content", "text") or _mem0_relation(row)
    if not stated:
        return [ImportEntry(where, Unusable("It has no `memory`."))]
    if _field(row, "state").lower() in ("deleted", "archived") or row.get("deleted_at"):
        return [ImportEntry(where, Unusable("It was deleted or archived in mem0."))]
    recorded_at, remark = _recorded(row, "created_at", "createdAt", "updated_at", "updatedAt")
    owners = (f"{name} {owner}" for name in _OWNERS if (owner := _field(row, name)))
    draft = Draft(
        text=stated,
        valid_until=_last_moment(row, "expiration_date"),
        origin=origin("mem0", file, _field(row, "id"), *owners),
        recorded_at=recorded_at,
    )
    return [ImportEntry(where, draft, remark)]


def _mem0_relation(row: SourceRow) -> str:
    parts = (
        _field(row, "source"),
        _field(row, "relationship", "relation").replace("_", " "),
        _field(row, "target", "destination"),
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
    statement, status = _field(row, "statement"), _field(row, "status").lower()
    if not statement:
        return [ImportEntry(where, Unusable("It has no `statement`."))]
    if status == "retired" or _items(_part(row, "relations"), "superseded_by"):
        return [ImportEntry(where, Unusable("It was retired in PLUR."))]

    temporal = _part(row, "temporal")
    recorded_at, remark = _recorded({**row, **temporal}, "learned_at", "created_at", "created")
    anchors = [each for each in _items(row, "knowledge_anchors") if isinstance(each, dict)]
    unapproved = status == "candidate" or _field(row, "commitment") == "draft"
    draft = Draft(
        text=_with_its_limits(statement, row),
        kind=_KINDS.get(_field(row, "type").lower(), "fact"),
        anchors=[path for anchor in anchors if (path := _field(anchor, "path"))],
        valid_from=_moment(temporal, "valid_from"),
        valid_until=_last_moment(temporal, "valid_until"),
        origin=origin("PLUR", file, *(_field(row, n) for n in ("id", "pack", "scope"))),
        recorded_at=recorded_at,
        hold="It had not been approved in PLUR." if unapproved else None,
    )
    return [ImportEntry(where, draft, remark)]


def _with_its_limits(statement: str, row: SourceRow) -> str:
    """The statement with its exceptions, without which it would say more than it did."""
    exceptions = list(filter(None, map(_as_text, _items(row, "contraindications"))))
    return f"{statement}\nDoes not apply: {'; '.join(exceptions)}" if exceptions else statement


_READERS: dict[Format, Callable[[str, str, SourceRow], list[ImportEntry]]] = {
    "gardener": archive.read_line,
    "plur": _read_engram,
    "mem0": _read_mem0,
    "mcp": _read_node,
}


# Markdown notes: one memory for each paragraph or list item.

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(?=[\w#\"'-])(.*?)^(?:---|\.\.\.)[ \t]*$", re.S | re.M)
_BULLET = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+")
_EXPLANATION = re.compile(r"[*_]*(?:why|how to apply|reason|rationale|example)[*_]*:", re.I)
_ONLY_A_LINK = re.compile(r"!?\[[^\]]*\]\([^)]*\)|!?\[\[[^\]]*\]\]")


@dataclass(slots=True)
class _Passage:
    """Lines that make sense only together."""

    kind: str  # that of its first block
    heading: str
    start: int
    end: int


def _read_note(upload: Upload) -> list[ImportEntry]:
    front, body, remark = _split_note(upload.text)
    recorded_at, undated = _recorded(front, "created", "created_at", "date")
    stated = _field(front, "kind", "type").lower()
    template = Draft(
        text="",
        kind=next((kind for kind in get_args(Kind) if kind == stated), "fact"),
        anchors=list(filter(None, map(_as_text, _items(front, "anchors")))),
        valid_from=_moment(front, "valid_from"),
        valid_until=_last_moment(front, "valid_until", "expires"),
        recorded_at=recorded_at or upload.modified_at,
    )
    lines = body.split("\n")
    entries = []
    for passage in _passages(body, lines):
        where, text = f"{upload.name}:{passage.start + 1}", _passage_text(passage, lines)
        if passage.kind == "html_block" or _ONLY_A_LINK.fullmatch(text):
            entries.append(ImportEntry(where, Unusable("It is only a link, a comment or markup.")))
        else:
            source = origin("notes", upload.name, passage.heading[:200])
            entries.append(
                ImportEntry(where, replace(template, text=text, origin=source), remark or undated)
            )
    return entries or [
        ImportEntry(upload.name, Unusable("The note has no paragraph or list item."))
    ]


def _split_note(note: str) -> tuple[SourceRow, str, str | None]:
    """The front matter, the body with its line numbers intact, and what could not be read."""
    match = _FRONT_MATTER.match(note)
    if not match:
        return {}, note, None
    body = "\n" * match[0].count("\n") + note[match.end() :]
    try:
        front: object = next(iter(_parse_yaml(match[1])), {})
    except InvalidInput:
        return {}, body, "The front matter is not valid YAML, and was left out."
    # Prose between two rules is not front matter.
    return (front, body, None) if isinstance(front, dict) else ({}, note, None)


def _passages(body: str, lines: list[str]) -> Iterator[_Passage]:
    open_passage: _Passage | None = None
    for block in _blocks(body):
        if open_passage and _continues(open_passage, block, lines):
            open_passage.end = block.end
            continue
        if open_passage:
            yield open_passage
        open_passage = block if block.kind not in ("heading_open", "hr") else None
    if open_passage:
        yield open_passage


def _blocks(body: str) -> Iterator[_Passage]:
    """The top-level blocks. A list of bullets is its items, unless a line leads into it."""
    from markdown_it import MarkdownIt

    tokens = MarkdownIt().enable("table").parse(body)
    heading, led_in, itemised = "", False, False
    for number, token in enumerate(tokens):
        if token.map is None:
            continue
        if token.level == 0:
            inline = tokens[number + 1].content if token.nesting == 1 else ""
            heading = inline if token.type == "heading_open" else heading
            itemised = token.type.endswith("list_open") and not led_in
            led_in = token.type == "paragraph_open" and inline.rstrip("*_ ").endswith(":")
        if token.level == (1 if itemised else 0):
            yield _Passage(token.type, heading, *token.map)


def _continues(passage: _Passage, block: _Passage, lines: list[str]) -> bool:
    if passage.kind == "html_block":
        return False
    if block.kind == "paragraph_open":
        return bool(_EXPLANATION.match(lines[block.start]))
    return block.kind in ("fence", "code_block") or block.kind.endswith("list_open")


def _passage_text(passage: _Passage, lines: list[str]) -> str:
    first, *rest = (line.rstrip() for line in lines[passage.start : passage.end])
    if passage.kind == "list_item_open" and (bullet := _BULLET.match(first)):
        first = first[bullet.end() :]
        rest = dedent("\n".join(rest)).split("\n")
    return "\n".join([first, *rest]).strip()
