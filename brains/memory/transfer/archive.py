"""Gardener's own JSON Lines: a header, then one line for each memory and each refusal.

The names in a line are those of `_NAMES`, whatever the attributes are called. A version may gain
names that a reader can do without. Any other change makes a new version.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from brains.anchors.capture import MAX_ANCHORS
from brains.anchors.evidence import Evidence
from brains.claims.engine import MAX_CLAIMS
from brains.claims.model import Claim
from brains.errors import InvalidInput
from brains.ledger.tables import GATE_CHECKS
from brains.memory import codec
from brains.memory.model import (
    MAX_TEXT_CHARACTERS,
    Citation,
    Judgement,
    MemoryLink,
    Proposal,
    Record,
    Refusal,
    Revision,
    check_text,
    in_utc,
)
from brains.memory.transfer.model import ImportEntry, SourceRow, Unusable

NAME = "gardener-export"
VERSION = 1

_NAMES: dict[type, codec.Names] = {
    Record: codec.RECORD
    | codec.names("revisions", "revisit_on", "proposal", "confirmed_by", "doubted_by", "links"),
    Revision: codec.REVISION | codec.names("judgements", "citations", "claims"),
    Judgement: codec.names("judge", "verdict", "reason"),
    Citation: codec.names("evidence", "waived"),
    Evidence: codec.EVIDENCE,
    Claim: codec.CLAIM,
    Proposal: codec.names("verb", "id", "revision"),
    MemoryLink: codec.LINK,
    Refusal: codec.REFUSAL,
}
# The names that hold objects, or lists of them.
_NESTED: dict[str, type] = {
    "revisions": Revision,
    "judgements": Judgement,
    "citations": Citation,
    "evidence": Evidence,
    "revisit_on": Evidence,
    "claims": Claim,
    "proposal": Proposal,
    "links": MemoryLink,
}
_VALIDATORS: dict[type, TypeAdapter[Any]] = {kind: TypeAdapter(kind) for kind in (Record, Refusal)}
_ID = re.compile(r"[\w-]{1,64}", re.ASCII)
_DIGEST = re.compile(r"[0-9a-f]{64}")


def write(
    records: Iterable[Record], refusals: Iterable[Refusal], *, now: datetime, complete: bool
) -> str:
    header = {"format": NAME, "version": VERSION, "exported_at": now.isoformat()}
    lines = [
        {"type": "header", **header, "complete": complete},
        *({"type": "memory"} | _encoded(record) for record in records),
        *({"type": "refusal"} | _encoded(refusal) for refusal in refusals),
    ]
    text = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)
    # Many readers of JSON Lines would end a line at one of these.
    return re.sub("[\x85\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", text)


def _encoded(value: Any) -> Any:
    if names := _NAMES.get(type(value)):
        return {name: _encoded(each) for name, each in codec.stored(value, names).items()}
    if isinstance(value, frozenset):
        return sorted(map(_encoded, value), key=lambda each: json.dumps(each, ensure_ascii=False))
    if isinstance(value, tuple):
        return list(map(_encoded, value))
    return to_jsonable_python(value) if isinstance(value, datetime) else value


def check_version(header: SourceRow) -> None:
    if header.get("format") == NAME and str(header.get("version")) != str(VERSION):
        raise InvalidInput(
            f"The export is of version {header.get('version')}, and this Gardener reads {VERSION}.",
            "Upgrade Gardener.",
        )


def read_line(_file: str, where: str, row: SourceRow) -> list[ImportEntry]:
    if row.get("format") == NAME:
        return []
    check_text("The line", "".join(_strings(row)), limit=2**31)
    if row.get("type") == "memory":
        return [ImportEntry(where, _checked_record(_decoded(row, Record)))]
    if row.get("type") == "refusal":
        return [ImportEntry(where, _checked_refusal(_decoded(row, Refusal)))]
    return [ImportEntry(where, Unusable("Its `type` is neither `memory` nor `refusal`."))]


def _decoded(row: SourceRow, kind: type) -> Any:
    of_no_ledger = {"project_id": "", "updated_at": row.get("recorded_at")}
    try:
        return _VALIDATORS[kind].validate_python(_by_attribute(row, kind) | of_no_ledger)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InvalidInput(f"`{'.'.join(_path(fault['loc'], kind))}`: {fault['msg']}.") from None


def _by_attribute(value: Any, kind: type | None) -> Any:
    """What has the wrong shape is passed on as it is, for the validator to describe."""
    if kind and isinstance(value, list):
        return [_by_attribute(each, kind) for each in value]
    if kind and isinstance(value, dict):
        return {
            attribute: _by_attribute(value[name], _NESTED.get(name))
            for name, attribute in _NAMES[kind].items()
            if name in value
        }
    return value


def _path(attributes: Iterable[str | int], kind: type) -> Iterator[str]:
    """The way to a value, by the names in the file."""
    for step in map(str, attributes):
        name = next((name for name, held in _NAMES[kind].items() if held == step), step)
        kind = _NESTED.get(name, kind)
        yield name


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)


# A file can be edited, so nothing that the store takes for granted is taken on trust.


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise InvalidInput(otherwise)


def _checked_refusal(refusal: Refusal) -> Refusal:
    _require(_ID.fullmatch(refusal.id) and _ID.fullmatch(refusal.memory_id), "An id is malformed.")
    _require(_DIGEST.fullmatch(refusal.digest), "Its `digest` is malformed.")
    _check_times(refusal)
    return refusal


def _checked_record(record: Record) -> Record:
    named = [record.id, record.supersedes, record.superseded_by]
    _require(all(_ID.fullmatch(id) for id in named if id is not None), "An id is malformed.")
    _require(0 <= record.authority <= 10, "Its `authority` is not from 0 to 10.")
    numbers = [revision.number for revision in record.revisions]
    _require(numbers == list(range(1, len(numbers) + 1)), "Its revisions are not numbered from 1.")
    _require(record.standing(), "It has no revision that stands.")
    _check_times(record)
    for revision in record.revisions:
        _check_revision(revision)
        # The claims of a text that was edited in the file are taken anew.
        claims = (claim for claims in revision.claims or () for claim in claims)
        if not all(revision.text.startswith(c.quote, at) for c in claims for at in c.starts):
            record = record.with_revision(replace(revision, claims=None))
    if record.revisit_on:
        _check_evidence(record.revisit_on)
    return record


def _check_revision(revision: Revision) -> None:
    check_text("Its text", revision.text, 2 * MAX_TEXT_CHARACTERS)  # redaction can lengthen one
    _require(revision.text or _DIGEST.fullmatch(revision.digest), "A `digest` is malformed.")
    _require(
        revision.corrects in (None, *range(1, revision.number)),
        "`corrects` names no earlier revision.",
    )
    checks = tuple(judgement.judge for judgement in revision.judgements)
    _require(checks == GATE_CHECKS, f"A revision needs these judgements: {', '.join(GATE_CHECKS)}.")
    _require(len(revision.citations) <= MAX_ANCHORS, f"It has more than {MAX_ANCHORS} anchors.")
    _check_times(revision)
    for citation in revision.citations:
        _require(citation.evidence, "An anchor has no evidence.")
        for evidence in citation.evidence:
            _check_evidence(evidence)
    for claims in revision.claims or ():
        _require(len(claims) <= 2 * MAX_CLAIMS, "It has too many claims.")
        for claim in claims:
            _check_claim(claim)


def _check_claim(claim: Claim) -> None:
    _require(claim.starts, "A claim is malformed.")
    _require(claim.stated or claim.kind != "path" or claim.test == "glob", "A claim is malformed.")
    places = [claim.within, claim.place, *(place for place, _ in claim.digests)]
    outside = any(_is_outside(place.path) for place in places if place)
    _require(not outside, "A claim's path leads outside its root.")
    _require(re.fullmatch(r"[0-9a-f]*", claim.commit or ""), "A claim's commit is malformed.")


def _is_outside(path: str) -> bool:
    return path.startswith("/") or ".." in path.split("/")


def _check_evidence(evidence: Evidence) -> None:
    outside = _is_outside(evidence.path)
    _require(evidence.path and not outside, "An anchor's path leads outside its root.")
    _require(re.fullmatch(r"[0-9a-f]*", evidence.commit or ""), "An anchor's commit is malformed.")


def _check_times(value: Record | Revision | Refusal) -> None:
    for name, moment in codec.stored(value, _NAMES[type(value)]).items():
        if isinstance(moment, datetime):
            _require(moment.tzinfo, f"`{name}` has no time zone.")
            in_utc(moment)
