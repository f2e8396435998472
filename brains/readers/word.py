"""Word documents, by heading.

python-docx opens the package. Its paragraphs leave out tracked insertions, content controls and
text boxes, so the text is taken from the XML.
"""

import re
from collections.abc import Iterator
from typing import Any

import docx
from docx.document import Document
from docx.oxml import parse_xml
from docx.oxml.ns import qn

from brains.files.parsed import Parsed
from brains.readers.chunks import ConvertedText, Heading, by_headings, converting, table
from brains.readers.office import package

Element = Any  # python-docx's own subclasses of lxml's

_PARAGRAPH, _TABLE, _ROW, _CELL, _TEXT, _VALUE = map(
    qn, ("w:p", "w:tbl", "w:tr", "w:tc", "w:t", "w:val")
)
_CHARACTERS = {qn("w:tab"): "\t", qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:noBreakHyphen"): "-"}
_UNSEEN = {
    *map(qn, ("w:del", "w:moveFrom", "w:pPr")),
    "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback",  # a second copy
}
_MARGINS = {
    "footnotes": "Footnotes",
    "endnotes": "Endnotes",
    "comments": "Comments",
    "header": "Page header",
    "footer": "Page footer",
}
_HEADING_STYLE = re.compile(r"heading ([1-9])|title", re.IGNORECASE)
_BODY_LEVEL = 10


def read_docx(data: bytes) -> Parsed:
    draft = ConvertedText()
    headings = []
    with converting("a Word document"):
        document = docx.Document(package(data))
        levels = _style_levels(document)
        for block in _outermost(document.element.body, _PARAGRAPH, _TABLE):
            text = _block_text(block)
            added = draft.add(text, text)
            if added.end > added.start and (level := _level(block, levels)) < _BODY_LEVEL:
                headings.append(Heading(added.start, level, added.title))
        for title, text in _margins(document):
            headings.append(Heading(draft.add(text).start, 0, title))
    return by_headings(draft.text(), headings)


def _outermost(parent: Element, *tags: str) -> Iterator[Element]:
    for child in parent:
        if child.tag in tags:
            yield child
        elif child.tag not in _UNSEEN:
            yield from _outermost(child, *tags)


def _block_text(block: Element) -> str:
    if block.tag == _TABLE:
        return table(map(_text_within, _outermost(row, _CELL)) for row in _outermost(block, _ROW))
    return "".join(map(_inline_text, _outermost(block, _TEXT, _PARAGRAPH, *_CHARACTERS)))


def _inline_text(part: Element) -> str:
    if part.tag == _PARAGRAPH:  # in a text box
        return f"\n{_block_text(part)}\n"
    return _CHARACTERS.get(part.tag) or part.text or ""


def _text_within(parent: Element) -> str:
    return "\n".join(map(_block_text, _outermost(parent, _PARAGRAPH, _TABLE)))


def _setting(element: Element, *path: str) -> str | None:
    found = element.find("/".join(map(qn, path)))
    return None if found is None else str(found.get(_VALUE))


def _outline_level(element: Element) -> int | None:
    level = _setting(element, "w:pPr", "w:outlineLvl")
    return int(level) + 1 if level and level.isdecimal() else None


def _style_levels(document: Document) -> dict[str | None, int]:
    """The heading styles, by id. Ids are translated; the names of built-in styles are not."""
    styles = {s.get(qn("w:styleId")): s for s in _outermost(document.styles.element, qn("w:style"))}
    levels: dict[str | None, int] = {}
    for style_id, style in styles.items():
        for _ in styles:  # up the styles that it is based on, which may form a circle
            if built_in := _HEADING_STYLE.fullmatch(_setting(style, "w:name") or ""):
                levels[style_id] = int(built_in[1] or 0)
            elif level := _outline_level(style):
                levels[style_id] = level
            if style_id in levels or (style := styles.get(_setting(style, "w:basedOn"))) is None:
                break
    return levels


def _level(block: Element, levels: dict[str | None, int]) -> int:
    return _outline_level(block) or levels.get(_setting(block, "w:pPr", "w:pStyle"), _BODY_LEVEL)


def _margins(document: Document) -> Iterator[tuple[str, str]]:
    for kind, title in _MARGINS.items():
        texts = (
            _text_within(parse_xml(link.target_part.blob)).strip()
            for link in document.part.rels.values()
            if link.reltype.endswith(f"/relationships/{kind}") and not link.is_external
        )
        if text := "\n".join(filter(None, dict.fromkeys(texts))):
            yield title, text
