"""Excel workbooks, by sheet. Each row is a line, and none is taken for a header."""

from contextlib import closing
from datetime import datetime, time

import openpyxl

from brains.files.parsed import Parsed
from brains.readers.chunks import ConvertedText, by_sections, converting, table
from brains.readers.office import package


def read_xlsx(data: bytes) -> Parsed:
    draft = ConvertedText()
    sheets = []
    with converting("an Excel workbook"):
        book = openpyxl.load_workbook(package(data), read_only=True, data_only=True)
        with closing(book):
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some programs record a size that cuts the sheet short
                rows = table(map(_shown, row) for row in sheet.iter_rows(values_only=True))
                sheets.append(draft.add(f"{sheet.title}\n{rows}", sheet.title))
    return by_sections(draft.text(), sheets)


def _shown(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time.min:
        return value.date().isoformat()
    if isinstance(value, float):
        return f"{value:.15g}"  # Excel's precision, which hides the noise of binary fractions
    return "" if value is None else str(value)
