"""PowerPoint presentations, by slide."""

from collections.abc import Iterator

import pptx
from pptx.oxml.ns import qn
from pptx.shapes.base import BaseShape
from pptx.shapes.graphfrm import GraphicFrame
from pptx.shapes.group import GroupShape
from pptx.slide import Slide

from brains.files.parsed import Parsed
from brains.readers.chunks import ConvertedText, by_sections, converting, printable, table
from brains.readers.office import package


def read_pptx(data: bytes) -> Parsed:
    """A slide can be cited by its number, or by its title, which survives a reordering."""
    draft = ConvertedText()
    numbered, titled = [], []
    with converting("a PowerPoint presentation"):
        for number, slide in enumerate(pptx.Presentation(package(data)).slides, 1):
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
    if isinstance(shape, GroupShape):
        for member in shape.shapes:
            yield from _shape_texts(member)
    elif isinstance(shape, GraphicFrame) and shape.has_table:
        yield table((cell.text for cell in row.cells) for row in shape.table.rows)
    elif isinstance(shape, GraphicFrame) and shape.has_chart:
        # Titles, labels and values, taken from the XML: python-pptx knows only some kinds of chart.
        yield table([(part.text or "" for part in shape.chart.element.iter(qn("a:t"), qn("c:v")))])
    elif (frame := getattr(shape, "text_frame", None)) is not None:
        yield frame.text
