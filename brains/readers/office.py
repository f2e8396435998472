"""Word, PowerPoint and Excel files. Each library is imported when a file first needs it."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import datetime, time
from typing import TYPE_CHECKING, Any

from brains.files.parsed import Parsed, Unreadable
from brains.readers.chunks import Heading, by_headings, by_sections
from brains.readers.converted import ConvertedText, converting, printable

if TYPE_CHECKING:
    from docx.document import Document
    from pptx.shapes.base import BaseShape
    from pptx.slide import Slide

Element = Any  # python-docx's own subclasses of lxml's

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_ENCRYPTED_STREAM = "EncryptedPackage".encode("utf-16-le")

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"  # Word's XML namespace
_PARAGRAPH, _TABLE, _ROW, _CELL, _TEXT = (_W + tag for tag in ("p", "tbl", "tr", "tc", "t"))
_CHARACTERS = {f"{_W}tab": "\t", f"{_W}br": "\n", f"{_W}cr": "\n", f"{_W}noBreakHyphen": "-"}
_UNSEEN = {
    *(_W + tag for tag in ("del", "moveFrom", "pPr")),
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
    """A Word document, by heading.

    python-docx opens the package. Its paragraphs leave out tracked insertions, content controls and
    text boxes, so the text is taken from the XML.
    """
    import docx

    draft = ConvertedText()
    headings = []
    with converting("a Word document"):
        document = docx.Document(_package(data))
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
        return _table(map(_text_within, _outermost(row, _CELL)) for row in _outermost(block, _ROW))
    return "".join(map(_inline_text, _outermost(block, _TEXT, _PARAGRAPH, *_CHARACTERS)))


def _inline_text(part: Element) -> str:
    if part.tag == _PARAGRAPH:  # in a text box
        return f"\n{_block_text(part)}\n"
    return _CHARACTERS.get(part.tag) or part.text or ""


def _text_within(parent: Element) -> str:
    return "\n".join(map(_block_text, _outermost(parent, _PARAGRAPH, _TABLE)))


def _setting(element: Element, *path: str) -> str | None:
    found = element.find("/".join(_W + tag for tag in path))
    return None if found is None else str(found.get(f"{_W}val"))


def _outline_level(element: Element) -> int | None:
    level = _setting(element, "pPr", "outlineLvl")
    return int(level) + 1 if level and level.isdecimal() else None


def _style_levels(document: Document) -> dict[str | None, int]:
    """The heading styles, by id. Ids are translated; the names of built-in styles are not."""
    styles = {s.get(f"{_W}styleId"): s for s in _outermost(document.styles.element, f"{_W}style")}
    levels: dict[str | None, int] = {}
    for style_id, style in styles.items():
        for _ in styles:  # up the styles that it is based on, which may form a circle
            if built_in := _HEADING_STYLE.fullmatch(_setting(style, "name") or ""):
                levels[style_id] = int(built_in[1] or 0)
            elif level := _outline_level(style):
                levels[style_id] = level
            if style_id in levels or (style := styles.get(_setting(style, "basedOn"))) is None:
                break
    return levels


def _level(block: Element, levels: dict[str | None, int]) -> int:
    return _outline_level(block) or levels.get(_setting(block, "pPr", "pStyle"), _BODY_LEVEL)


def _margins(document: Document) -> Iterator[tuple[str, str]]:
    from docx.oxml import parse_xml

    for kind, title in _MARGINS.items():
        texts = (
            _text_within(parse_xml(link.target_part.blob)).strip()
            for link in document.part.rels.values()
            if link.reltype.endswith(f"/relationships/{kind}") and not link.is_external
        )
        if text := "\n".join(filter(None, dict.fromkeys(texts))):
            yield title, text


def read_pptx(data: bytes) -> Parsed:
    """A presentation, by slide. One is cited by number, or by title, which survives reordering."""
    import pptx

    draft = ConvertedText()
    numbered, titled = [], []
    with converting("a PowerPoint presentation"):
        for number, slide in enumerate(pptx.Presentation(_package(data)).slides, 1):
            added = draft.add("\n".join(filter(None, _slide_texts(slide))), f"Slide {number}")
            numbered.append(added)
            if (title := slide.shapes.title) is not None:
                titled.append(added._replace(title=printable("".join(_shape_texts(title)))))
    return by_sections(draft.text(), numbered, also=titled)


def _slide_texts(slide: Slide) -> Iterator[str]:
    title = slide.shapes.title
    for shape in sorted(slide.shapes, key=lambda shape: shape != title):
        yield from _shape_texts(shape)
    if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame) is not None:
        yield notes.text


def _shape_texts(shape: BaseShape) -> Iterator[str]:
    from pptx.oxml.ns import qn
    from pptx.shapes.graphfrm import GraphicFrame
    from pptx.shapes.group import GroupShape

    if isinstance(shape, GroupShape):
        for member in shape.shapes:
            yield from _shape_texts(member)
    elif isinstance(shape, GraphicFrame) and shape.has_table:
        yield _table((cell.text for cell in row.cells) for row in shape.table.rows)
    elif isinstance(shape, GraphicFrame) and shape.has_chart:
        # Titles, labels and values, taken from the XML: python-pptx knows only some kinds of chart.
        yield _table([(part.text or "" for part in shape.chart.element.iter(qn("a:t"), qn("c:v")))])
    elif (frame := getattr(shape, "text_frame", None)) is not None:
        yield frame.text


def read_xlsx(data: bytes) -> Parsed:
    """A workbook, by sheet. Each row is a line, and none is taken for a header."""
    import openpyxl

    draft = ConvertedText()
    sheets = []
    with converting("an Excel workbook"):
        book = openpyxl.load_workbook(_package(data), read_only=True, data_only=True)
        with closing(book):
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some programs record a size that cuts the sheet short
                rows = _table(map(_shown, row) for row in sheet.iter_rows(values_only=True))
                sheets.append(draft.add(f"{sheet.title}\n{rows}", sheet.title))
    return by_sections(draft.text(), sheets)


def _shown(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time.min:
        return value.date().isoformat()
    if isinstance(value, float):
        return f"{value:.15g}"  # Excel's precision, which hides the noise of binary fractions
    return "" if value is None else str(value)


def _package(data: bytes) -> io.BytesIO:
    """The zip archive that an Office file is, unless it has a password or predates 2007."""
    if not data.startswith(_COMPOUND_FILE):
        return io.BytesIO(data)
    if _ENCRYPTED_STREAM in data:
        raise Unreadable("encrypted; save a copy without the password")
    raise Unreadable("encrypted, or in the format of Office 97-2003; save a plain, current copy")


def _table(rows: Iterable[Iterable[str]]) -> str:
    """A line for each row. An empty cell keeps its place, unless it is in the table's margin."""
    lines = []
    for row in rows:
        cells = [" ".join(cell.split()) for cell in row]
        if filled := [column for column, cell in enumerate(cells) if cell]:
            lines.append((filled[0], " | ".join(cells[filled[0] : filled[-1] + 1])))
    margin = min((first for first, _ in lines), default=0)
    return "\n".join(" | " * (first - margin) + line for first, line in lines)
