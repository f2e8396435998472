"""Jupyter notebooks, by cell."""

import json
import re
from collections.abc import Iterator
from typing import Any

from brains.files.parsed import Parsed
from brains.readers.chunks import (
    ConvertedText,
    Heading,
    by_sections,
    converting,
    printable,
    sections_under,
)
from brains.readers.prose import markdown_headings

_MAX_OUTPUT_CHARS = 2000  # for each cell: a training log would drown its code
_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_INLINE_PICTURE = re.compile(r"(?<=;base64,)[A-Za-z0-9+/=]{100,}")


def read_notebook(text: str) -> Parsed:
    """A part can be cited by its cell's number, or by a heading in a Markdown cell."""
    draft = ConvertedText()
    cells = []
    headings: list[Heading] = []
    with converting("a Jupyter notebook"):
        for number, cell in enumerate(_cells(json.loads(text)) if text.strip() else (), 1):
            source = _joined(cell.get("source") or cell.get("input"))
            source = printable(_INLINE_PICTURE.sub("", source)).lstrip("\n")
            output = _COLOUR.sub("", "\n".join(_outputs(cell)))[:_MAX_OUTPUT_CHARS]
            added = draft.add(f"{source}\n{output}", f"Cell {number}")
            cells.append(added)
            if cell.get("cell_type") == "markdown":
                found = markdown_headings(source)
                headings += (h._replace(start=added.start + h.start) for h in found)
    text = draft.text()
    return by_sections(text, cells, also=sections_under(headings, len(text)))


def _cells(notebook: dict[str, Any]) -> list[dict[str, Any]]:
    sheets = notebook.get("worksheets", [notebook])  # formats before 4 have worksheets
    return [cell for sheet in sheets for cell in sheet["cells"]]


def _outputs(cell: dict[str, Any]) -> Iterator[str]:
    for output in cell.get("outputs") or ():
        if "ename" in output:
            yield f"{output['ename']}: {output.get('evalue', '')}"
        else:
            yield _joined(output.get("text") or output.get("data", {}).get("text/plain")).rstrip()


def _joined(text: str | list[str] | None) -> str:
    return "".join(text or "")
