"""PLUR engrams, from a store's or a pack's engrams.yaml."""

from brains.memory.model import Draft, Kind
from brains.memory.transfer import fields
from brains.memory.transfer.model import Entry, Unusable

# A pack's orders are not this project's constraints: a person can make them so afterwards.
_KINDS: dict[str, Kind] = {
    "architectural": "decision",
    "behavioral": "pattern",
    "procedural": "pattern",
}


def read_engram(file: str, where: str, row: fields.Row) -> list[Entry]:
    statement, status = fields.text(row, "statement"), fields.text(row, "status").lower()
    if not statement:
        return [Entry(where, Unusable("It has no `statement`."))]
    if status == "retired" or fields.items(fields.part(row, "relations"), "superseded_by"):
        return [Entry(where, Unusable("It was retired in PLUR."))]

    temporal = fields.part(row, "temporal")
    recorded_at, remark = fields.recorded(
        {**row, **temporal}, "learned_at", "created_at", "created"
    )
    anchors = [each for each in fields.items(row, "knowledge_anchors") if isinstance(each, dict)]
    unapproved = status == "candidate" or fields.text(row, "commitment") == "draft"
    draft = Draft(
        text=_with_its_limits(statement, row),
        kind=_KINDS.get(fields.text(row, "type").lower(), "fact"),
        anchors=[path for anchor in anchors if (path := fields.text(anchor, "path"))],
        valid_from=fields.moment(temporal, "valid_from"),
        valid_until=fields.last_moment(temporal, "valid_until"),
        origin=fields.origin("PLUR", file, *(fields.text(row, n) for n in ("id", "pack", "scope"))),
        recorded_at=recorded_at,
        hold="It had not been approved in PLUR." if unapproved else None,
    )
    return [Entry(where, draft, remark)]


def _with_its_limits(statement: str, row: fields.Row) -> str:
    """Without its exceptions a statement would claim more than it did."""
    exceptions = list(filter(None, map(fields.as_text, fields.items(row, "contraindications"))))
    return f"{statement}\nDoes not apply: {'; '.join(exceptions)}" if exceptions else statement
