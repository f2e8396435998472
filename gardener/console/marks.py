"""Cutting text into pieces that a template can mark. No markup is made here, so none can leak."""

import re
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from brains.memory.model import Memory

# What could hide or reorder words before a reviewer's eyes. Joiners belong to many scripts.
_UNSEEN = (
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2060-\u2069\ufeff"
    "\U000e0000-\U000e007f]"
)
_WORD = re.compile(r"\d+(?:\.\d+)+|\w+")


class Piece(NamedTuple):
    text: str
    kind: Literal["plain", "marked", "unseen"]


class MarkedLine(NamedTuple):
    kind: Literal["same", "removed", "added", "gap"]
    text: str
    marked: Collection[str] = ()


def pieces(text: str, marked: Collection[str] = ()) -> Iterator[Piece]:
    """A word is marked only where it stands whole: `30` is not in `300` or `1.30`."""
    words = "|".join(map(_whole, sorted(filter(None, marked), key=len, reverse=True))) or "(?!)"
    end = 0
    for found in re.finditer(f"(?P<unseen>{_UNSEEN})|{words}", text):
        yield Piece(text[end : found.start()], "plain")
        unseen = found["unseen"]
        yield Piece(f"U+{ord(unseen):04X}", "unseen") if unseen else Piece(found[0], "marked")
        end = found.end()
    yield Piece(text[end:], "plain")


def spans(text: str) -> list[str]:
    """Prose and, at the odd places, what stands between backticks."""
    return re.split(r"(?<!`)`([^`\n]+)`(?!`)", text)


def lines(diff: str, lost: Collection[str]) -> list[MarkedLine]:
    """A unified diff. Removed lines mark the lost facts, and edited lines their new words."""
    rows = diff.split("\n")
    before = "\n".join(row[1:] for row in rows if row.startswith((" ", "-")))
    shown = []
    for row in rows:
        sign, text = row[:1], row[1:]
        if sign == "-":
            shown.append(MarkedLine("removed", text, lost))
        elif sign == "+":
            new = new_words(text, before)
            shown.append(
                MarkedLine("added", text, new if 2 * len(new) <= len(_WORD.findall(text)) else ())
            )
        elif sign == " ":
            shown.append(MarkedLine("same", text))
        elif shown:  # the next hunk's numbers count from the cited code, not from the file's start
            shown.append(MarkedLine("gap", "" if sign == "@" else row))
    return shown


def refuted_words(memory: Memory) -> list[str]:
    """The words of a text that the code no longer bears out."""
    return [*(claim.quote for claim in memory.claims if claim.holds is False), *memory.lost]


def new_words(text: str, other: str) -> set[str]:
    return set(_WORD.findall(text)) - set(_WORD.findall(other))


def _whole(word: str) -> str:
    number = word[0].isdigit()
    before, after = (r"(?<![\w.])", r"(?!\.?\d)") if number else (r"(?<!\w)", r"(?!\w)")
    return before + re.escape(word) + after
