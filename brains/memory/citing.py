"""Taking the evidence for a write. All of it may parse files and run git."""

import re
from collections.abc import Sequence
from datetime import datetime

from brains.anchors.capture import capture, recapture
from brains.anchors.evidence import Evidence, Place, Verdict
from brains.errors import InvalidInput
from brains.memory.freshness import Assessment
from brains.memory.limits import in_utc
from brains.memory.model import Citation, Scope
from brains.memory.viewpoint import Viewpoint

_LIKE_A_DATE = re.compile(r"\d{4}-\d\d?-\d\d?(?:[T ][\d:.+Z-]+)?", re.IGNORECASE)


def cite(view: Viewpoint, scope: Scope, text: str, refs: Sequence[str]) -> list[Citation]:
    # A global memory that only names `setup.py` means any project's, not this one's.
    if scope == "global" and not refs:
        return []
    return [Citation((evidence,)) for evidence in capture(view.witness, text, refs)]


def as_it_is_now(view: Viewpoint, assessed: Assessment) -> list[Citation]:
    """For each anchor, the evidence that the text holds in this checkout."""
    citations = []
    for evidence, verdict in zip(assessed.evidence, assessed.verdicts, strict=True):
        if verdict.freshness == "fresh":
            citations.append(Citation((evidence,)))
        elif verdict.freshness in ("missing", "unanchored"):
            citations.append(Citation((evidence,), waived=True))
        else:
            citations.append(Citation((recapture(view.witness, evidence, verdict),)))
    return citations


def present_refs(assessed: Assessment) -> list[str]:
    """The anchors that the author gave, rewritten to where their code is now, if anywhere."""
    pairs = zip(assessed.evidence, assessed.verdicts, strict=True)
    return [
        _ref(evidence, verdict) for evidence, verdict in pairs if evidence.given and verdict.path
    ]


def revisit(view: Viewpoint, when: str | None) -> tuple[datetime | None, Evidence | None]:
    if not when:
        return None, None
    if not _LIKE_A_DATE.fullmatch(when.strip()):
        return None, capture(view.witness, "", [when])[0]
    try:
        return in_utc(datetime.fromisoformat(when.strip())), None
    except ValueError:
        raise InvalidInput(f"{when!r} is not a date.", "Write it as 2030-01-31.") from None


def _ref(evidence: Evidence, verdict: Verdict) -> str:
    assert verdict.path is not None
    file = str(Place(verdict.root, verdict.path))
    if evidence.form == "range" and verdict.start_line:
        return f"{file}:{verdict.start_line}-{verdict.end_line}"
    if verdict.symbol is None:
        return file
    return f"{file}{'#' if evidence.form == 'heading' else '::'}{verdict.symbol}"
