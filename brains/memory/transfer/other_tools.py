"""Values out of other tools' loosely typed rows."""

import re
from collections.abc import Mapping
from datetime import MAXYEAR, UTC, datetime, timedelta
from typing import Any

from brains.errors import InvalidInput
from brains.files.text import unify_newlines
from brains.memory.limits import in_utc
from brains.memory.model import Draft, Kind
from brains.memory.transfer.model import ImportEntry, Unusable

Row = Mapping[str, Any]

_ABSENT = ("", "~", "null")  # YAML is read without types, so that "no" and "1.10" stay text
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def parse_yaml(text: str) -> list[Any]:
    """Each document of the text."""
    import yaml

    try:
        return list(yaml.load_all(text, yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise InvalidInput(
            f"The YAML is broken{f' at line {mark.line + 1}' if mark else ''}."
        ) from None


def text(row: Row, *names: str) -> str:
    """The first of these fields that holds something."""
    return next((found for name in names if (found := as_text(row.get(name)))), "")


def as_text(value: object) -> str:
    if not isinstance(value, str | int | float) or value in _ABSENT:
        return ""
    return unify_newlines(str(value)).strip()


def part(row: Row, name: str) -> Row:
    value = row.get(name)
    return value if isinstance(value, dict) else {}


def items(row: Row, name: str) -> list[Any]:
    """A list, though it may have been written as its only member."""
    value = row.get(name)
    if isinstance(value, list):
        return value
    return [value] if isinstance(value, dict) or as_text(value) else []


def moment(row: Row, *names: str) -> datetime | None:
    """An ISO 8601 time, or seconds or milliseconds since 1970."""
    written = text(row, *names)
    if not written:
        return None
    try:
        if re.fullmatch(r"\d{9,13}(\.\d+)?", written):
            seconds = float(written)
            return datetime.fromtimestamp(seconds / 1000 if seconds > 1e11 else seconds, UTC)
        return in_utc(datetime.fromisoformat(written.upper().removesuffix(" UTC")))
    except ValueError:
        name = next(name for name in names if text(row, name))
        raise InvalidInput(f"`{name}` is not a date such as 2030-01-31.") from None


def last_moment(row: Row, *names: str) -> datetime | None:
    """What is valid until a day is valid on that day."""
    end = moment(row, *names)
    if end and end.year < MAXYEAR and _DAY.fullmatch(text(row, *names)):
        return end + timedelta(days=1)
    return end


def recorded(row: Row, *names: str) -> tuple[datetime | None, str | None]:
    """The date of recording, or else a remark: a memory is worth having without it."""
    try:
        return moment(row, *names), None
    except InvalidInput as error:
        return None, f"{error.message} That date was not kept."


def origin(tool: str, *details: str) -> str:
    return f"{tool}: {', '.join(filter(None, details))}"


# MERGED The knowledge graph of the MCP reference memory server: entities and relations.

_TOOL = "MCP memory server"


def read_node(file: str, where: str, row: Row) -> list[ImportEntry]:
    if "relationType" in row or row.get("type") == "relation":
        return [ImportEntry(where, _relation(file, row))]
    name, kind = text(row, "name"), text(row, "entityType")
    if not name:
        return [ImportEntry(where, Unusable("It is neither a named entity nor a relation."))]
    source = origin(_TOOL, file, f"{kind} {name}".strip())
    observations = list(map(as_text, items(row, "observations")))
    if not observations:
        return [ImportEntry(where, Unusable("The entity has no observations."))]
    return [
        ImportEntry(f"{where}, observation {number}", _observation(name, observation, source))
        for number, observation in enumerate(observations, 1)
    ]


def _observation(name: str, observation: str, origin: str) -> Draft | Unusable:
    if not observation:
        return Unusable("It is empty, or not text.")
    named = observation.casefold().startswith(f"{name.casefold()} ")
    return Draft(observation if named else f"{name}: {observation}", origin=origin)


def _relation(file: str, row: Row) -> Draft | Unusable:
    source, verb, target = (text(row, name) for name in ("from", "relationType", "to"))
    if not (source and verb and target):
        return Unusable("A relation needs `from`, `relationType` and `to`.")
    return Draft(f"{source} {verb.replace('_', ' ')} {target}", origin=origin(_TOOL, file))


# MERGED mem0's memories and graph relations, as `get_all` and its exports give them.

_OWNERS = ("user_id", "agent_id", "app_id", "run_id")


def read_memory(file: str, where: str, row: Row) -> list[ImportEntry]:
    stated = text(row, "memory", "content", "text") or _mem0_relation(row)
    if not stated:
        return [ImportEntry(where, Unusable("It has no `memory`."))]
    if text(row, "state").lower() in ("deleted", "archived") or row.get("deleted_at"):
        return [ImportEntry(where, Unusable("It was deleted or archived in mem0."))]
    recorded_at, remark = recorded(row, "created_at", "updated_at")
    owners = (f"{name} {owner}" for name in _OWNERS if (owner := text(row, name)))
    draft = Draft(
        text=stated,
        valid_until=last_moment(row, "expiration_date"),
        origin=origin("mem0", file, text(row, "id"), *owners),
        recorded_at=recorded_at,
    )
    return [ImportEntry(where, draft, remark)]


def _mem0_relation(row: Row) -> str:
    parts = (
        text(row, "source"),
        text(row, "relationship", "relation").replace("_", " "),
        text(row, "target", "destination"),
    )
    return " ".join(parts) if all(parts) else ""


# MERGED PLUR engrams, from a store's or a pack's engrams.yaml.

# A pack's orders are not this project's constraints: a person can make them so afterwards.
_KINDS: dict[str, Kind] = {
    "architectural": "decision",
    "behavioral": "pattern",
    "procedural": "pattern",
}


def read_engram(file: str, where: str, row: Row) -> list[ImportEntry]:
    statement, status = text(row, "statement"), text(row, "status").lower()
    if not statement:
        return [ImportEntry(where, Unusable("It has no `statement`."))]
    if status == "retired" or items(part(row, "relations"), "superseded_by"):
        return [ImportEntry(where, Unusable("It was retired in PLUR."))]

    temporal = part(row, "temporal")
    recorded_at, remark = recorded({**row, **temporal}, "learned_at", "created_at", "created")
    anchors = [each for each in items(row, "knowledge_anchors") if isinstance(each, dict)]
    unapproved = status == "candidate" or text(row, "commitment") == "draft"
    draft = Draft(
        text=_with_its_limits(statement, row),
        kind=_KINDS.get(text(row, "type").lower(), "fact"),
        anchors=[path for anchor in anchors if (path := text(anchor, "path"))],
        valid_from=moment(temporal, "valid_from"),
        valid_until=last_moment(temporal, "valid_until"),
        origin=origin("PLUR", file, *(text(row, n) for n in ("id", "pack", "scope"))),
        recorded_at=recorded_at,
        hold="It had not been approved in PLUR." if unapproved else None,
    )
    return [ImportEntry(where, draft, remark)]


def _with_its_limits(statement: str, row: Row) -> str:
    """Without its exceptions a statement would claim more than it did."""
    exceptions = list(filter(None, map(as_text, items(row, "contraindications"))))
    return f"{statement}\nDoes not apply: {'; '.join(exceptions)}" if exceptions else statement
