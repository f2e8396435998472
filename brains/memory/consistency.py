"""How a text stands to those that are already held: the same, nearly the same, or contrary."""

import re
from collections.abc import Iterable, Iterator, Sequence

from brains.anchors.evidence import Evidence
from brains.memory.checks.contradiction import contradiction, subjects
from brains.memory.index import IndexKey, MemoryIndex
from brains.memory.model import LIVE, Citation, Record, Revision, ScopeKey
from brains.memory.relevance import content_terms, likeness

_CANDIDATES = 16  # from each scope
_NEAR_DUPLICATE = 0.75  # the share of their terms that two texts have in common


def repeated(index: MemoryIndex, new: Record) -> Record | None:
    """The memory that already says this about the same code.

    Imported text also repeats what has since been corrected or has ended, so that importing a
    file again never brings it back.
    """
    imported = new.origin is not None
    repeats = [
        record
        for record in index.with_text(new.latest.digest)
        if record.scope_key == new.scope_key
        and not record.proposal
        and (imported or _lasts_as(record, new))
        and (record.status in LIVE or record.servable or _rejected_alike(record, new))
        and any(
            _says_the_same(revision, new.latest)
            for revision in (record.revisions if imported else record.standing())
        )
    ]
    return min(repeats, key=lambda record: record.status != "active", default=None)


def repeated_proposal(index: MemoryIndex, new: Record) -> Record | None:
    assert new.proposal is not None
    return next(
        (
            record
            for record in index.proposals_for(new.proposal.id)
            if record.status in LIVE
            and (record.proposal, record.owner) == (new.proposal, new.owner)
            and record.latest.digest == new.latest.digest
            and record.latest.citations == new.latest.citations
        ),
        None,
    )


def corrected_as_wrong(index: MemoryIndex, new: Record) -> bool:
    """Whether this very text was retired by a correction that still stands."""
    digest = new.latest.digest
    return any(
        record.scope_key in _scope_keys(new)
        and record.status == "active"
        and all(revision.digest != digest for revision in record.standing())
        for record in index.with_text(digest)
    )


def contradicted(index: MemoryIndex, new: Record) -> list[Record]:
    """Active memories that cannot be true along with this one."""
    text = new.latest.text
    about = subjects(text)
    return [
        record
        for record in _candidates(index, new, _scope_keys(new))
        if _overlap_in_time(record, new)
        and not about.isdisjoint(subjects(record.latest.text))
        and contradiction(text, record.latest.text)
    ]


def alike(index: MemoryIndex, new: Record) -> list[Record]:
    """The active memories of its scope whose words are most like its own."""
    return list(_candidates(index, new, [new.scope_key]))


def near_duplicates(index: MemoryIndex, record: Record) -> list[Record]:
    text, cited = record.latest.text, _given(record.latest)
    terms = content_terms(text)
    linked = {link.other_id for link in record.links}
    return [
        other
        for other in _candidates(index, record, [record.scope_key])
        if other.id not in linked
        and likeness(terms, content_terms(other.latest.text)) >= _NEAR_DUPLICATE
        and _numbers(text) == _numbers(other.latest.text)
        and (not cited or not (theirs := _given(other.latest)) or _same_code(cited, theirs))
        and _overlap_in_time(record, other)
        and not contradiction(text, other.latest.text)
    ]


def _candidates(
    index: MemoryIndex, record: Record, scope_keys: Iterable[ScopeKey]
) -> Iterator[Record]:
    terms = content_terms(record.latest.text)
    seen = {record.id, record.supersedes, record.proposal and record.proposal.id}
    for scope_key in scope_keys:
        if scope := index.scopes.get(IndexKey(scope_key, current=True)):
            for entry in scope.most_like(terms, _CANDIDATES):
                if entry.id not in seen:
                    seen.add(entry.id)
                    yield index.records[entry.id]


def _scope_keys(record: Record) -> list[ScopeKey]:
    """Those whose memories its author is served beside it."""
    return [ScopeKey(), ScopeKey(record.project_id), ScopeKey(record.project_id, record.owner)]


def _lasts_as(record: Record, new: Record) -> bool:
    if record.served_until or (record.valid_until and record.valid_until <= new.updated_at):
        return record.status == new.status == "rejected"
    dates = (new.valid_from, new.valid_until)
    return dates in ((None, None), (record.valid_from, record.valid_until))


def _rejected_alike(record: Record, new: Record) -> bool:
    return record.status == new.status == "rejected" and record.owner == new.owner


def _says_the_same(known: Revision, new: Revision) -> bool:
    return known.digest == new.digest and _same_code(_given(known), _given(new))


def _given(revision: Revision) -> list[Citation]:
    """Anchors that were found in the text follow from the text, so they tell nothing apart."""
    return [citation for citation in revision.citations if citation.evidence[0].given]


def _same_code(ours: Sequence[Citation], theirs: Sequence[Citation]) -> bool:
    names, others = (
        [{name for each in citation.evidence for name in _names(each)} for citation in citations]
        for citations in (ours, theirs)
    )
    return all(any(name & other for other in others) for name in names) and all(
        any(name & other for name in names) for other in others
    )


def _names(evidence: Evidence) -> tuple[object, ...]:
    lines = (evidence.start_line, evidence.end_line) if evidence.form == "range" else None
    return evidence.ref, (evidence.place, lines)


def _overlap_in_time(one: Record, other: Record) -> bool:
    return not any(
        first.valid_until and second.valid_from and first.valid_until <= second.valid_from
        for first, second in ((one, other), (other, one))
    )


def _numbers(text: str) -> set[str]:
    return set(re.findall(r"\d+", text))
