"""The knowledge graph of the MCP reference memory server: entities and relations."""

from brains.memory.model import Draft
from brains.memory.transfer import fields
from brains.memory.transfer.model import Entry, Unusable

_TOOL = "MCP memory server"


def read_node(file: str, where: str, row: fields.Row) -> list[Entry]:
    if "relationType" in row or row.get("type") == "relation":
        return [Entry(where, _relation(file, row))]
    name, kind = fields.text(row, "name"), fields.text(row, "entityType")
    if not name:
        return [Entry(where, Unusable("It is neither a named entity nor a relation."))]
    origin = fields.origin(_TOOL, file, f"{kind} {name}".strip())
    observations = list(map(fields.as_text, fields.items(row, "observations")))
    if not observations:
        return [Entry(where, Unusable("The entity has no observations."))]
    return [
        Entry(f"{where}, observation {number}", _observation(name, observation, origin))
        for number, observation in enumerate(observations, 1)
    ]


def _observation(name: str, observation: str, origin: str) -> Draft | Unusable:
    if not observation:
        return Unusable("It is empty, or not text.")
    named = observation.casefold().startswith(f"{name.casefold()} ")
    return Draft(observation if named else f"{name}: {observation}", origin=origin)


def _relation(file: str, row: fields.Row) -> Draft | Unusable:
    source, verb, target = (fields.text(row, name) for name in ("from", "relationType", "to"))
    if not (source and verb and target):
        return Unusable("A relation needs `from`, `relationType` and `to`.")
    return Draft(f"{source} {verb.replace('_', ' ')} {target}", origin=fields.origin(_TOOL, file))
