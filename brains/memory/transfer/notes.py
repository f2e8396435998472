"""Markdown notes: one memory for each paragraph or list item."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from textwrap import dedent
from typing import get_args

from brains.errors import InvalidInput
from brains.memory.model import Draft, Kind
from brains.memory.transfer import other_tools
from brains.memory.transfer.model import ImportEntry, Unusable, Upload

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(?=[\w#\"'-])(.*?)^(?:---|\.\.\.)[ \t]*$", re.S | re.M)
_BULLET = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+")
_EXPLANATION = re.compile(r"[*_]*(?:why|how to apply|reason|rationale|example)[*_]*:", re.I)
_ONLY_A_LINK = re.compile(r"!?\[[^\]]*\]\([^)]*\)|!?\[\[[^\]]*\]\]")


@dataclass(slots=True)
class _Passage:
    """Lines that make sense only together."""

    kind: str  # that of its first block
    heading: str
    start: int
    end: int


def read_note(upload: Upload) -> list[ImportEntry]:
    front, body, remark = _split(upload.text)
    recorded_at, undated = other_tools.recorded(front, "created", "created_at", "date")
    stated = other_tools.text(front, "kind", "type").lower()
    template = Draft(
        text="",
        kind=next((kind for kind in get_args(Kind) if kind == stated), "fact"),
        anchors=list(filter(None, map(other_tools.as_text, other_tools.items(front, "anchors")))),
        valid_from=other_tools.moment(front, "valid_from"),
        valid_until=other_tools.last_moment(front, "valid_until", "expires"),
        recorded_at=recorded_at or upload.modified_at,
    )
    lines = body.split("\n")
    entries = []
    for passage in _passages(body, lines):
        where, text = f"{upload.name}:{passage.start + 1}", _text(passage, lines)
        if passage.kind == "html_block" or _ONLY_A_LINK.fullmatch(text):
            entries.append(ImportEntry(where, Unusable("It is only a link, a comment or markup.")))
        else:
            origin = other_tools.origin("notes", upload.name, passage.heading[:200])
            entries.append(
                ImportEntry(where, replace(template, text=text, origin=origin), remark or undated)
            )
    return entries or [
        ImportEntry(upload.name, Unusable("The note has no paragraph or list item."))
    ]


def _split(note: str) -> tuple[other_tools.Row, str, str | None]:
    """The front matter, the body with its line numbers intact, and what could not be read."""
    match = _FRONT_MATTER.match(note)
    if not match:
        return {}, note, None
    body = "\n" * match[0].count("\n") + note[match.end() :]
    try:
        front: object = next(iter(other_tools.parse_yaml(match[1])), {})
    except InvalidInput:
        return {}, body, "The front matter is not valid YAML, and was left out."
    # Prose between two rules is not front matter.
    return (front, body, None) if isinstance(front, dict) else ({}, note, None)


def _passages(body: str, lines: list[str]) -> Iterator[_Passage]:
    open_passage: _Passage | None = None
    for block in _blocks(body):
        if open_passage and _continues(open_passage, block, lines):
            open_passage.end = block.end
            continue
        if open_passage:
            yield open_passage
        open_passage = block if block.kind not in ("heading_open", "hr") else None
    if open_passage:
        yield open_passage


def _blocks(body: str) -> Iterator[_Passage]:
    """The top-level blocks. A list of bullets is its items, unless a line leads into it."""
    from markdown_it import MarkdownIt

    tokens = MarkdownIt().enable("table").parse(body)
    heading, led_in, itemised = "", False, False
    for number, token in enumerate(tokens):
        if token.map is None:
            continue
        if token.level == 0:
            inline = tokens[number + 1].content if token.nesting == 1 else ""
            heading = inline if token.type == "heading_open" else heading
            itemised = token.type.endswith("list_open") and not led_in
            led_in = token.type == "paragraph_open" and inline.rstrip("*_ ").endswith(":")
        if token.level == (1 if itemised else 0):
            yield _Passage(token.type, heading, *token.map)


def _continues(passage: _Passage, block: _Passage, lines: list[str]) -> bool:
    if passage.kind == "html_block":
        return False
    if block.kind == "paragraph_open":
        return bool(_EXPLANATION.match(lines[block.start]))
    return block.kind in ("fence", "code_block") or block.kind.endswith("list_open")


def _text(passage: _Passage, lines: list[str]) -> str:
    first, *rest = (line.rstrip() for line in lines[passage.start : passage.end])
    if passage.kind == "list_item_open" and (bullet := _BULLET.match(first)):
        first = first[bullet.end() :]
        rest = dedent("\n".join(rest)).split("\n")
    return "\n".join([first, *rest]).strip()
