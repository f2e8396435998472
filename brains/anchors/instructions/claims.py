"""Which of the facts that cited code has lost were really claimed of it by a line.

A memory is about its anchors. A line of instructions often only names things side by side.
"""

import re

from brains.anchors import facts
from brains.anchors.capture import target_of
from brains.anchors.evidence import Evidence
from brains.anchors.instructions.baselines import Line
from brains.anchors.likeness import vocabulary
from brains.anchors.shapes import text_of
from brains.anchors.verdicts import Verdict
from brains.anchors.views import Span, View, view_of
from brains.anchors.wording import is_code_like, quoted, words
from brains.sources.checkout import Checkout, SourceFile

_VERBS = "is|calls|uses|raises|throws|returns|takes|accepts|wraps|reads|sets|has|defaults"


def broken_claims(
    checkout: Checkout, line: Line, evidence: Evidence, verdict: Verdict
) -> tuple[str, ...]:
    target = target_of(checkout, evidence, verdict)
    file = checkout.file(target.key) if target and verdict.lost else None
    if target is None or not isinstance(file, SourceFile):
        return ()
    view = view_of(file)
    kept = _handed_on(view, text_of(view, target), evidence, line.text)
    # A name that the line cites in its own right answers for itself.
    standing = {word for other in line.cited for word in words(other.evidence.ref)}
    if evidence.form == "symbol":
        standing |= vocabulary(file.text) - set(quoted(evidence.text))
    return tuple(
        fact
        for fact in verdict.lost
        if fact not in kept
        and (
            fact[0].isdigit()
            or _is_tied(fact, evidence, line.text)
            or (_is_exact(fact, line.text, evidence) and fact not in standing)
        )
    )


def _handed_on(view: View, now: str, evidence: Evidence, text: str) -> list[str]:
    """The line's facts that stand in a constant or helper that the code has begun to use."""
    new = vocabulary(now) - vocabulary(evidence.text)
    helpers = [Span(s.start, s.end) for s in view.symbols if s.short_name in new]
    held = {word for span in helpers for word in view.form(span).words}
    return facts.stated(text, held, evidence.text)


def _is_tied(fact: str, evidence: Evidence, text: str) -> bool:
    """Whether it is an argument of the cited name, or follows it and a verb such as "calls"."""
    name = re.escape((evidence.symbol or evidence.ref).rpartition(".")[2])
    argument = r"\([^`]*"
    complement = rf"[^`]*`[^`.;]{{0,20}}\b(?:{_VERBS})\b[^.;]{{0,60}}`"
    return bool(re.search(rf"\b{name}(?:{argument}|{complement})\b{fact}\b", text))


def _is_exact(fact: str, text: str, evidence: Evidence) -> bool:
    """A product's name or an acronym in prose, like FastAPI or DB, does not quote the code."""
    pieces = [piece for piece in quoted(text) if " " not in piece or is_code_like(fact)]
    is_quoted = any(fact in words(piece) for piece in pieces) or fact in quoted(evidence.text)
    return is_quoted or "_" in fact or (fact[0].islower() and is_code_like(fact))
