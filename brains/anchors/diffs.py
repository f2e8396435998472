"""A short diff from cited code to what it is now."""

from difflib import unified_diff
from textwrap import dedent

from brains.anchors.capture import target_of
from brains.anchors.comparing import (
    SEPARATOR,
    text_of,
    view_of,
)
from brains.anchors.evidence import STALE, CodeChange, Evidence, Verdict
from brains.files.checkout import Checkout, SourceFile

_LINES = 40
_WIDTH = 200


def difference(checkout: Checkout, evidence: Evidence, verdict: Verdict) -> CodeChange:
    if evidence.form == "mention" or verdict.freshness not in STALE:
        return CodeChange("")
    target = target_of(checkout, evidence, verdict)
    file = checkout.file(target.key) if target else None
    now = text_of(view_of(file).masked, target) if target and isinstance(file, SourceFile) else ""
    lines = list(unified_diff(_lines(evidence.text), _lines(now), n=2, lineterm=""))[2:]
    shown = [line[:_WIDTH] for line in lines[:_LINES]]
    if len(lines) > _LINES:
        shown.append(f"… {len(lines) - _LINES} more lines")
    signs = [line[0] for line in lines]
    return CodeChange("\n".join(shown), added=signs.count("+"), removed=signs.count("-"))


def _lines(text: str) -> list[str]:
    return dedent(text.replace(SEPARATOR, "\n")).split("\n") if text else []
