"""Memories as lines for an agent. They state facts, since clients distrust injected orders."""

import re
import unicodedata
from collections import Counter

from brains.anchors.evidence import STALE
from brains.markers import memory_label
from brains.memory.model import Anchor, Memory
from brains.recall.answer import Hit

_ANCHORS_NAMED = 4
_JOINERS = "\u200c\u200d"  # invisible, but some scripts are spelled with them
_GAP = r"[\W_]{0,8}"
# Gardener's own tag, and the one that Claude Code wraps a hook's output in.
_TAG = re.compile(f"<(?={_GAP}(?:{_GAP.join('gardenermemory')}|system-reminder))", re.IGNORECASE)
_LABEL_START = re.compile(r"\[(?=[^\s\[\]|]{1,64}\s+r\d+\s*\|)")


def without_tags(text: str) -> str:
    return _TAG.sub("‹", text)


def inert(text: str) -> str:
    """Anyone's text on one line, where it can pass for no tag and no label."""
    line = " ⏎ ".join(" ".join(each.split()) for each in text.splitlines() if each.strip())
    if not line.isprintable():
        line = "".join(
            char
            for char in line
            if char in _JOINERS or unicodedata.category(char) not in ("Cc", "Cf", "Cs")
        )
    return _LABEL_START.sub("(", without_tags(line))


def shortened(text: str, characters: int) -> str:
    return text if len(text) <= characters else f"{text[: characters - 1]}…"


def label(memory: Memory | Hit) -> str:
    author = re.sub(r"[|\[\]]", "_", inert(memory.author or ""))
    return memory_label(str(memory.id), memory.revision or 0, author, str(memory.freshness))


def memory_line(memory: Memory | Hit) -> str:
    """`[m_3f9a1c2b7d r1 | claude | fresh] constraint: The text. (cites src/a.py::f)`"""
    kind = "" if memory.kind == "fact" else f"{memory.kind}: "
    anchors = memory.anchors or ()
    remarks = [f"cites {_some([_cited(each) for each in anchors])}"] if anchors else []
    if memory.conflicts:
        remarks.append(f"conflicts with {_some(list(memory.conflicts))}")
    said = f"{kind}{memory.text}" + (f" ({'; '.join(remarks)})" if remarks else "")
    return f"{label(memory)} {inert(said)}"


def what_changed(memory: Memory) -> str:
    stale = [anchor for anchor in memory.anchors if anchor.freshness in STALE]
    return inert(_some([f"{citation(each)} {_fate(each)}" for each in stale], "; "))


def alerts_line(counts: Counter[str]) -> str | None:
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in sorted(counts.items()))
    return f"Open alerts: {kinds}. `gardener alerts` lists them." if counts else None


def citation(anchor: Anchor) -> str:
    """As it was written, less an absolute path, which would lead into its author's checkout."""
    ref = anchor.ref
    if ref.startswith("/") and anchor.path:
        _, unmoved, part = ref.rpartition(f"/{anchor.path}")
        ref = anchor.path + (part if unmoved else f"::{anchor.symbol}" if anchor.symbol else "")
    return shortened(ref, 200)


def _cited(anchor: Anchor) -> str:
    if anchor.freshness == "fresh":
        return citation(anchor)
    return f"{citation(anchor)}, which {_fate(anchor)}"


def _fate(anchor: Anchor) -> str:
    if anchor.freshness == "moved":
        return anchor.reason or "moved"
    verbs = {"missing": "is gone", "unknown": "cannot be checked now"}
    fate = verbs.get(anchor.freshness, "changed")
    fate += f" ({anchor.reason})" if anchor.reason not in (None, "edited") else ""
    if anchor.lost:
        fate += f" and lost {_some([shortened(fact, 60) for fact in anchor.lost])}"
    if anchor.diff and anchor.freshness == "changed":
        fate += f": {_edits(anchor.diff)}"
    return fate + (f", in commit {anchor.commit[:10]}" if anchor.commit else "")


def _edits(diff: str) -> str:
    edits = []
    for sign, verb in (("-", "removed"), ("+", "added")):
        if lines := [line[1:].strip() for line in diff.split("\n") if line.startswith(sign)]:
            edits.append(f"{verb} `{shortened(' ⏎ '.join(lines), 160)}`")
    return ", ".join(edits)


def _some(items: list[str], separator: str = ", ") -> str:
    more = len(items) - _ANCHORS_NAMED
    return separator.join(items[:_ANCHORS_NAMED]) + (f" and {more} more" if more > 0 else "")
