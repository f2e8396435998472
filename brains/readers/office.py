"""Word, PowerPoint and Excel files. Each library is imported when a file first needs it."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import datetime, time
from decimal import ROUND_HALF_UP, Decimal, localcontext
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
_M = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
_MATH_SIGNS = {"num": "", "den": "/", "sup": "^", "sub": "_", "lim": "_"}
_MARGINS = {
    "footnotes": "Footnotes",
    "endnotes": "Endnotes",
    "comments": "Comments",
    "header": "Page header",
    "footer": "Page footer",
}
_INLINE = (_TEXT, _PARAGRAPH, f"{_M}oMath", *_CHARACTERS)
_HEADING_STYLE = re.compile(r"heading ([1-9])|title", re.IGNORECASE)
_BODY_LEVEL = 10

_FORMAT_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|[^;]')
_FORMAT_SECTION = re.compile(rf"(?:{_FORMAT_TOKEN.pattern})+")  # for above, below and at zero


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
    return "".join(map(_inline_text, _outermost(block, *_INLINE)))


def _inline_text(part: Element) -> str:
    if part.tag == _PARAGRAPH:  # in a text box
        return f"\n{_block_text(part)}\n"
    if part.tag == f"{_M}oMath":
        return _equation(part)
    return _CHARACTERS.get(part.tag) or part.text or ""


def _equation(part: Element) -> str:
    """On one line, so that a half is `1/2` and not `12`."""
    tag = part.tag.removeprefix(_M)
    if part.tag in _UNSEEN or tag in ("t", _TEXT):
        return "" if part.tag in _UNSEEN else part.text or ""

    def sign(name: str, default: str) -> str:
        found = part.find(f"{_M}{tag}Pr/{_M}{name}")
        return default if found is None else str(found.get(f"{_M}val", ""))

    inner = [text for text in map(_equation, part) if text]
    if tag == "d":
        return sign("begChr", "(") + sign("sepChr", "|").join(inner) + sign("endChr", ")")
    if tag == "nary":
        return f"{sign('chr', '∫')}{''.join(inner[:-1])} {''.join(inner[-1:])}"
    if tag == "rad":
        return f"{''.join(inner[:-1])}√({''.join(inner[-1:])})"
    text = (" " if tag in ("func", "m", "mr", "eqArr") else "").join(inner)
    if text and tag in _MATH_SIGNS:
        return _MATH_SIGNS[tag] + (text if text.isalnum() else f"({text})")
    return text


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
                rows = _table(
                    (_shown(cell.value, cell.number_format) for cell in row)
                    for row in sheet.iter_rows()
                )
                sheets.append(draft.add(f"{sheet.title}\n{rows}", sheet.title))
    return by_sections(draft.text(), sheets)


def _shown(value: object, number_format: str | None) -> str:
    """A cell as Excel shows it, but for dates: their order depends on the reader's country."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and (shown := _formatted(value, number_format or "")):
        return shown
    if isinstance(value, datetime) and value.time() == time.min:
        return value.date().isoformat()
    if isinstance(value, float):
        return f"{value:.15g}"  # Excel's precision, which hides the noise of binary fractions
    return "" if value is None else str(value)


def _formatted(value: float, number_format: str) -> str | None:
    """None for General, and for formats with conditions, fractions or exponents."""
    sections = _FORMAT_SECTION.findall(number_format)
    own = 1 if value < 0 else 2 if value == 0 else 0
    section = sections[own if own < len(sections) else 0] if sections else ""
    tokens = _FORMAT_TOKEN.findall(section)
    places = [at for at, token in enumerate(tokens) if token in ("0", "#", "?")]
    if not places or {"E", "e", "/"} & set(tokens) or re.search(r"\[[<>=]", number_format):
        return None
    point = tokens.index(".") if "." in tokens else places[-1] + 1
    whole, decimals = [at for at in places if at < point], [at for at in places if at > point]
    commas = [at for at, token in enumerate(tokens) if token == ","]
    thousands = sum(at > places[-1] for at in commas)  # a comma after the digits divides
    number = abs(Decimal(f"{value:.15g}")).scaleb(2 * tokens.count("%") - 3 * thousands)
    with localcontext(rounding=ROUND_HALF_UP):
        digits, _, fraction = f"{number:.{len(decimals)}f}".partition(".")
    digits = digits.lstrip("0").zfill(sum(tokens[at] == "0" for at in whole))
    fraction = fraction.rstrip("0").ljust(sum(tokens[at] == "0" for at in decimals), "0")
    if digits and len(commas) > thousands:
        digits = f"{int(digits):,}"
    shown = list(map(_format_literal, tokens))
    for at, digit in zip(decimals, fraction, strict=False):
        shown[at] = digit
    for at in reversed(whole[1:]):
        shown[at], digits = digits[-1:], digits[:-1]
    first = whole[0] if whole else point
    shown[first] = digits + shown[first]
    return ("-" if value < 0 and len(sections) < 2 else "") + "".join(shown).strip()


def _format_literal(token: str) -> str:
    """What a part of a number format shows besides digits. Colours and padding show nothing."""
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    return "" if token[0] in "0#?,_*[" else token.removeprefix("\\").strip('"')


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
