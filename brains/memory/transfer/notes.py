"""The reader of Markdown notes, for import and for watched note files alike.

A file is one memory if its tool keeps one in each. Any other is split where its parts stand alone,
and each part keeps the title and headings that give it its meaning. Parse workers import this.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby
from textwrap import dedent
from typing import NamedTuple, get_args

from brains.errors import InvalidInput
from brains.files.notes import SHARED_FOLDER
from brains.memory.model import MAX_TEXT_CHARACTERS, Draft, Kind
from brains.memory.transfer.model import SourceRow, Unusable
from brains.memory.transfer.values import (
    as_text,
    field_of,
    items_of,
    last_moment_of,
    moment_of,
    origin,
    parse_yaml,
    part_of,
    recorded_date,
)
from brains.readers.prose import markdown_blocks

BAD_FRONT_MATTER = "The front matter is not valid YAML, and was left out."

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(?=[\w#\"'-])(.*?)^(?:---|\.\.\.)[ \t]*$", re.S | re.M)
_PLAIN_FIELD = re.compile(r"^(name|description|globs):[ \t]*([^\s\"'>|\[].*)$", re.M)
_CONFLICT = re.compile(r"^<{7}(?: .*)?$(?s:.*?)(?:^>{7}(?: .*)?$|\Z)|^>{7} .*", re.M)
_HEADING = re.compile(r"^#{1,6} ", re.M)
_BULLET = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+")
_EXPLANATION = re.compile(r"[*_]*(?:why|how to apply|reason|rationale|example)[*_]*:", re.I)
_LABELLED = re.compile(r"\*\*[^*\n]{1,30}(?::\*\*|\*\*:)")
_ONLY_A_LINK = re.compile(r"!?\[[^\]]*\]\([^)]*\)|!?\[\[[^\]]*\]\]")
_INDEX_ENTRY = re.compile(r"(?:See )?\**\[[^\]]*\]\([^):]*\.md\).*")
# Basic Memory's two kinds of list item
_OBSERVATION = re.compile(r"\[(?![xX]\])([A-Za-z][\w -]{1,30})\] +(?=\S)")
_RELATION = re.compile(r"([a-z][a-z_ ]{0,30}) \[\[([^\]\n]+)\]\]")
_CLAUDE_TYPES = ("user", "feedback", "project", "reference")

_LONGEST_JOINED = 1500


class ReadNote(NamedTuple):
    """One memory of a file, or a part of it that gives none."""

    line: int
    content: Draft | Unusable
    remark: str | None = None  # what of the front matter could not be read
    broken: bool = False  # it may be meant as a memory, but cannot be read
    alone: bool = False  # it is the whole file
    bare: str | None = None  # its text without the title and headings


@dataclass(slots=True)
class _Passage:
    """Lines that make sense only together. `end` is one past the last, counted from 0."""

    kind: str  # that of its first block
    headings: tuple[str, ...]
    start: int
    end: int


def read_notes(path: str, text: str, modified_at: datetime | None = None) -> list[ReadNote]:
    """The notes of a file, whose lines end in `\\n`. `path` is only a label."""
    conflicts = list(_conflicts(text))
    front, body, remark = _split(text)
    body_start = len(text.split("\n")) - len(body.lstrip("\n").split("\n"))
    failures = [
        ReadNote(each.start + 1, Unusable("It has merge conflict markers."), broken=True)
        for each in conflicts
    ]
    if conflicts and conflicts[0].start < body_start:  # in the front matter, which all share
        return failures
    try:
        template, undated = _template(front, modified_at)
    except InvalidInput as error:
        return [ReadNote(1, Unusable(error.message), broken=True)]

    remark, title = remark or undated, _title(path, front)
    if _holds_one_memory(path, front):
        whole = "\n".join(filter(None, [title, body.strip()]))
        if failures or not whole:
            return failures
        if len(whole) <= MAX_TEXT_CHARACTERS:
            draft = replace(template, text=whole, origin=origin("notes", path))
            return [ReadNote(body_start + 1, draft, remark, alone=True, bare=body.strip())]

    lines = body.split("\n")
    for conflict in conflicts:
        _mask(lines, conflict)
    notes = [
        ReadNote(
            passage.start + 1,
            _content(path, title, passage, lines, template),
            remark,
            bare=_text_of(passage, lines),
        )
        for passage in _passages(lines)
        if not any(each.start < passage.end and passage.start < each.stop for each in conflicts)
    ]
    return sorted([*notes, *failures], key=lambda note: note.line)


def _conflicts(text: str) -> Iterator[range]:
    """The lines in doubt. Where a heading is, so is the meaning of all up to the next one."""
    for found in _CONFLICT.finditer(text):
        end = found.end()
        if _HEADING.search(found[0]):
            following = _HEADING.search(text, end)
            end = following.start() - 1 if following else len(text)
        yield range(text.count("\n", 0, found.start()), text.count("\n", 0, end) + 1)


def _mask(lines: list[str], conflict: range) -> None:
    """Markers would parse as headings and quotes, and change what the lines around them are."""
    first = next((lines[at] for at in conflict[1:] if lines[at].strip()), "")
    opening = _BULLET.match(first) or _HEADING.match(first)
    for at in conflict:
        lines[at] = f"{opening[0] if opening else ''}…"


def _split(note: str) -> tuple[SourceRow, str, str | None]:
    """The front matter, the body with its line numbers intact, and what could not be read."""
    match = _FRONT_MATTER.match(note)
    if not match:
        return {}, note, None
    body = "\n" * match[0].count("\n") + note[match.end() :]
    # Cursor and Claude Code write these values unquoted, whatever they hold: `globs: *.ts`.
    plain = {name: value.strip() for name, value in _PLAIN_FIELD.findall(match[1])}
    quoted = _PLAIN_FIELD.sub(r"\1: x", match[1])
    for source, known in ((match[1], {}), (quoted, plain)):
        try:
            front: object = next(iter(parse_yaml(source)), {})
        except InvalidInput:
            continue
        # Prose between two rules is not front matter.
        return (front | known, body, None) if isinstance(front, dict) else ({}, note, None)
    return {}, body, BAD_FRONT_MATTER


def _template(front: SourceRow, modified_at: datetime | None) -> tuple[Draft, str | None]:
    recorded_at, undated = recorded_date(front, "created", "created_at", "date")
    draft = Draft(
        text="",
        kind=_kind(field_of(front, "kind", "type")) or "fact",
        anchors=list(filter(None, map(as_text, items_of(front, "anchors")))),
        valid_from=moment_of(front, "valid_from"),
        valid_until=last_moment_of(front, "valid_until", "expires"),
        recorded_at=recorded_at or modified_at,
    )
    return draft, undated


def _kind(word: str) -> Kind | None:
    return next((kind for kind in get_args(Kind) if kind == word.lower()), None)


def _holds_one_memory(path: str, front: SourceRow) -> bool:
    """As a file of `gardener share` does, or one of Claude Code's memory folder."""
    stated = field_of(front, "type") or field_of(part_of(front, "metadata"), "type")
    is_claudes = stated in _CLAUDE_TYPES and bool(field_of(front, "name", "description"))
    return is_claudes or f"/{SHARED_FOLDER}/" in f"/{path}"


def _title(path: str, front: SourceRow) -> str:
    """What the front matter says the file is about, and where it applies."""
    title = " ".join(field_of(front, "title", "description", "name").split())
    globs = ", ".join(filter(None, map(as_text, items_of(front, "globs"))))
    return f"{title} (for {globs})".strip() if globs and path.lower().endswith(".mdc") else title


def _passages(lines: list[str]) -> Iterator[_Passage]:
    open_passage: _Passage | None = None
    for block in _blocks(lines):
        if open_passage and _continues(open_passage, block, lines):
            open_passage.end = block.end
            continue
        if open_passage:
            yield open_passage
        open_passage = block if block.kind not in ("heading_open", "hr") else None
    if open_passage:
        yield open_passage


def _blocks(lines: list[str]) -> Iterator[_Passage]:
    """The top-level blocks. A list is its items, unless it is of steps or a line leads into it."""
    # Pasted text has no-break spaces after its bullets, and Markdown takes those for letters.
    tokens = markdown_blocks("\n".join(lines).replace("\xa0", " "))
    tops = [at for at, token in enumerate(tokens) if token.level == 0 and token.map]
    headings: dict[str, str] = {}  # by tag, from "h1" down
    lead_in = ""
    for at, following in zip(tops, [*tops[1:], len(tokens)], strict=False):
        token = tokens[at]
        inline = tokens[at + 1].content if token.type in ("heading_open", "paragraph_open") else ""
        if token.type == "heading_open":
            headings = {tag: text for tag, text in headings.items() if tag < token.tag}
            headings[token.tag] = inline
        above = tuple(headings.values())
        block, *items = (
            _Passage(each.type, above, *each.map)
            for each in tokens[at:following]
            if each.map and (each is token or (each.level, each.type) == (1, "list_item_open"))
        )
        texts = [_text_of(item, lines) for item in items]
        if token.type == "bullet_list_open" and not lead_in:
            yield from items
        elif sum(map(len, texts)) > _LONGEST_JOINED:
            yield from (
                replace(item, headings=(*above, *filter(None, [lead_in[-200:]]))) for item in items
            )
        else:
            yield block
        leads_in = token.type == "paragraph_open" and (
            inline.rstrip("*_ ").endswith(":") or re.fullmatch(r"\*\*[^*\n]+\*\*", inline)
        )
        lead_in = inline if leads_in else ""


def _continues(passage: _Passage, block: _Passage, lines: list[str]) -> bool:
    if passage.kind == "html_block":
        return False
    if block.kind == "paragraph_open":
        is_short = sum(map(len, lines[passage.start : block.end])) <= _LONGEST_JOINED
        # Fields such as "**Status:** not started" say nothing without the one that names the thing.
        is_a_field = _LABELLED.match(lines[block.start]) and passage.kind == "paragraph_open"
        return bool(_EXPLANATION.match(lines[block.start]) or (is_a_field and is_short))
    is_led_into = _text_of(passage, lines).rstrip("*_").endswith(":")
    if block.kind in ("table_open", "blockquote_open"):
        return is_led_into
    return block.kind in ("fence", "code_block") or block.kind.endswith("list_open")


def _text_of(passage: _Passage, lines: list[str]) -> str:
    first, *rest = (line.rstrip() for line in lines[passage.start : passage.end])
    if passage.kind == "list_item_open" and (bullet := _BULLET.match(first)):
        first = first[bullet.end() :]
        rest = dedent("\n".join(rest)).split("\n")
    return "\n".join([first, *rest]).strip()


def _content(
    path: str, title: str, passage: _Passage, lines: list[str], template: Draft
) -> Draft | Unusable:
    text, kind = _text_of(passage, lines), template.kind
    if passage.kind == "html_block" or _ONLY_A_LINK.fullmatch(text):
        return Unusable("It is only a link, a comment or markup.")
    if posixpath.basename(path) == "MEMORY.md" and _INDEX_ENTRY.fullmatch(text):
        return Unusable("It is an entry of the folder's index.")
    if passage.kind == "paragraph_open" and "\n" not in text and text.rstrip("*_").endswith(":"):
        return Unusable("It only leads into what follows.")

    headings = [each.strip("*_: ") for each in (title, *passage.headings)]
    if passage.kind == "list_item_open":
        observation, relation = _OBSERVATION.match(text), _RELATION.match(text)
        if observation or relation:
            headings = [each for each in headings if each not in ("Observations", "Relations")]
        if observation and (stated := _kind(observation[1])):
            text, kind = text[observation.end() :], stated
        elif relation:
            text = f"{relation[1].replace('_', ' ')} {relation[2]}{text[relation.end() :]}"
    context = " > ".join(next(same) for _, same in groupby(filter(None, headings), str.casefold))
    if context:
        is_prose = passage.kind in ("paragraph_open", "list_item_open")
        text = f"{context}: {text}" if is_prose else f"{context}:\n{text}"
    source = origin("notes", path, passage.headings[-1][:200] if passage.headings else "")
    return replace(template, text=text, kind=kind, origin=source)
