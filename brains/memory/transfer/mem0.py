"""mem0's memories and graph relations, as `get_all` and its exports give them."""

from brains.memory.model import Draft
from brains.memory.transfer import fields
from brains.memory.transfer.model import Entry, Unusable

_OWNERS = ("user_id", "agent_id", "app_id", "run_id")


def read_memory(file: str, where: str, row: fields.Row) -> list[Entry]:
    text = fields.text(row, "memory", "content", "text") or _relation(row)
    if not text:
        return [Entry(where, Unusable("It has no `memory`."))]
    if fields.text(row, "state").lower() in ("deleted", "archived") or row.get("deleted_at"):
        return [Entry(where, Unusable("It was deleted or archived in mem0."))]
    recorded_at, remark = fields.recorded(row, "created_at", "updated_at")
    owners = (f"{name} {owner}" for name in _OWNERS if (owner := fields.text(row, name)))
    draft = Draft(
        text=text,
        valid_until=fields.last_moment(row, "expiration_date"),
        origin=fields.origin("mem0", file, fields.text(row, "id"), *owners),
        recorded_at=recorded_at,
    )
    return [Entry(where, draft, remark)]


def _relation(row: fields.Row) -> str:
    parts = (
        fields.text(row, "source"),
        fields.text(row, "relationship", "relation").replace("_", " "),
        fields.text(row, "target", "destination"),
    )
    return " ".join(parts) if all(parts) else ""
