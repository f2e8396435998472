import io
import json
import zipfile
from datetime import date

import docx
import openpyxl
import pptx
import pytest
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from brains.files.parsed import Skipped, Unreadable
from tests.support.readings import chunk_with, reading, spans, text_of


def saved(document):
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def pdf(*pages, trailer=""):
    """A PDF with these lines on its pages."""
    kids = " ".join(f"{3 + 2 * n} 0 R" for n in range(len(pages)))
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    for lines in pages:
        drawn = "BT /F 10 Tf 12 TL 50 700 Td " + " ".join(f"({line})'" for line in lines) + " ET"
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Resources{font}"
            f"/Contents {len(objects) + 2} 0 R>>",
            f"<</Length {len(drawn)}>>stream\n{drawn}\nendstream",
        ]
    body = "".join(f"{n} 0 obj\n{content}\nendobj\n" for n, content in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R{trailer}>>\n%%EOF".encode()


def test_pdf_by_page_with_wrapped_sentences_whole():
    wrapped = [
        "Refunds are paid within thirty days of the written",
        "request to the depart-",
        "ment.",
    ]
    parsed = reading("a.pdf", pdf(["Cover"], [], wrapped))
    assert [symbol.name for symbol in parsed.symbols] == ["Page 1", "Page 3"]
    assert chunk_with(parsed, "the written request to the department.").symbol == "Page 3"


def test_a_scan_is_skipped_as_such():
    for path, content in [("a.pdf", pdf([])), ("a.docx", saved(docx.Document()))]:
        with pytest.raises(Skipped, match="no text layer"):
            reading(path, content)


def test_encrypted_files_say_so():
    lock = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'ab' * 32}>/U<{'cd' * 32}>>>/ID[<01><01>]"
    with pytest.raises(Unreadable, match=r"^encrypted"):
        reading("a.pdf", pdf(["Secret"], trailer=lock))
    office = bytes.fromhex("d0cf11e0a1b11ae1") + "EncryptedPackage".encode("utf-16-le")
    for path in ("a.docx", "a.pptx", "a.xlsx"):
        with pytest.raises(Unreadable, match=r"^encrypted;"):
            reading(path, office)


@pytest.mark.parametrize("path", ["a.pdf", "a.docx", "a.pptx", "a.xlsx", "a.ipynb"])
@pytest.mark.parametrize("content", [b"PK\x03\x04 cut short", b"[1]"])
def test_damaged_files_say_so(path, content):
    with pytest.raises(Unreadable, match=r"^damaged"):
        reading(path, content)


def test_word_by_heading_with_all_that_a_reader_sees():
    document = docx.Document()
    document.styles.add_style("Clause", WD_STYLE_TYPE.PARAGRAPH).base_style = document.styles[
        "Heading 2"
    ]
    document.add_heading("Refunds", 1)
    paragraph = document.add_paragraph("Paid in ")
    for change in (
        "<w:del {}><w:r><w:delText>ninety</w:delText></w:r></w:del>",
        "<w:ins {}><w:r><w:t>thirty</w:t></w:r></w:ins>",
    ):
        paragraph._p.append(parse_xml(change.format(nsdecls("w"))))
    paragraph.add_run(" days").bold = True
    document.add_paragraph("Fees", "Clause")
    table = document.add_table(2, 2)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "Price list"
    table.cell(1, 0).text, table.cell(1, 1).text = "Express", "5 €"
    document.add_heading("", 1)
    document.add_heading("Shipping", 1)
    document.sections[0].footer.paragraphs[0].text = "Confidential"

    parsed = reading("a.docx", saved(document))
    assert text_of(parsed, "Refunds") == (
        "Refunds\n\nPaid in thirty days\n\nFees\n\nPrice list\nExpress | 5 €"
    )
    assert chunk_with(parsed, "Express").symbol == "Fees"
    assert chunk_with(parsed, "Confidential").symbol == "Page footer"


def test_slides_by_number_and_title():
    deck = pptx.Presentation()
    deck.slides.add_slide(deck.slide_layouts[6])
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text = "Road\vmap"
    slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "grouped"
    slide.shapes.add_table(1, 1, 0, 0, 9, 9).table.cell(0, 0).text = "tabled"
    chart = CategoryChartData()
    chart.categories = ["charted"]
    chart.add_series("sales", [1])
    slide.shapes.add_chart(XL_CHART_TYPE.PIE, 0, 0, 9, 9, chart)
    slide.notes_slide.notes_text_frame.text = "spoken"

    parsed = reading("a.pptx", saved(deck))
    for phrase in ("grouped", "tabled", "charted", "spoken"):
        assert chunk_with(parsed, phrase).symbol == "Slide 2"
    assert text_of(parsed, "Road map") == text_of(parsed, "Slide 2")


def test_sheets_with_a_title_above_the_table_and_a_wrong_recorded_size():
    book = openpyxl.Workbook()
    sheet = book.create_sheet("Q1.Costs")
    for row in (
        ["Costs"],
        [],
        ["Item", "Due", "Sum"],
        ["Rent\nMarch", date(2026, 3, 1), 0.1 + 0.2],
    ):
        sheet.append(row)
    shrunk = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(saved(book))) as source, zipfile.ZipFile(shrunk, "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(b'ref="A1:C4"', b'ref="A1:A1"'))
    assert text_of(reading("a.xlsx", shrunk.getvalue()), "Q1.Costs") == (
        "Q1.Costs\nCosts\nItem | Due | Sum\nRent March | 2026-03-01 | 0.3"
    )


def test_cells_are_read_as_they_are_shown():
    cells = [
        (0.15, "0%", "15%"),
        (0.12345, "0.00%", "12.35%"),
        (1200.5, '"$"#,##0.00', "$1,200.50"),
        (-1200.5, '"$"#,##0.00', "-$1,200.50"),
        (-3, "#,##0_);[Red](#,##0)", "(3)"),
        (1200.5, '_("$"* #,##0.00_);_("$"* (#,##0.00);_("$"* "-"??_);_(@_)', "$1,200.50"),
        (0, '_("$"* #,##0.00_);_("$"* (#,##0.00);_("$"* "-"??_);_(@_)', "$-"),
        (9.5, "#,##0.00\\ [$€-407]", "9.50 €"),
        (501, "00000", "00501"),
        (5551234567, "(000) 000-0000", "(555) 123-4567"),
        (2_500_000, '0.0,,"M"', "2.5M"),
        (0.5, "0.##", "0.5"),
        (12345.6, "0.00E+00", "12345.6"),
        (0.75, "# ?/?", "0.75"),
        (7, "@", "7"),
        (True, "General", "TRUE"),
    ]
    book = openpyxl.Workbook()
    for row, (value, number_format, _) in enumerate(cells, 1):
        book.active.cell(row, 1, value).number_format = number_format
    assert reading("a.xlsx", saved(book)).text.split("\n")[1:] == [shown for *_, shown in cells]


def test_a_word_equation_is_read_on_one_line():
    def run(text):
        return f"<m:r><m:t>{text}</m:t></m:r>"

    document = docx.Document()
    equation = (
        f"{run('E=')}<m:f><m:num>{run(1)}</m:num><m:den>{run('n+1')}</m:den></m:f>"
        f"<m:sSup><m:e><m:d><m:e>{run('mv')}</m:e></m:d></m:e><m:sup>{run(2)}</m:sup></m:sSup>"
        f"<m:rad><m:deg/><m:e>{run('x')}</m:e></m:rad>"
    )
    document.add_paragraph("Energy: ")
    *_, paragraph = document.element.body.iter("{*}p")
    paragraph.append(parse_xml(f"<m:oMath {nsdecls('m')}>{equation}</m:oMath>"))
    assert reading("a.docx", saved(document)).text == "Energy: E=1/(n+1)(mv)^2√(x)"


def test_an_empty_cell_does_not_shift_the_values_after_it():
    book = openpyxl.Workbook()
    for row in ([None, "a", "b", "c"], [None, 1, None, 3], [None, None, 0]):
        book.active.append(row)
    assert reading("a.xlsx", saved(book)).text == "Sheet\na | b | c\n1 |  | 3\n | 0"


def test_notebook_by_cell_with_text_outputs_and_no_pictures():
    outputs = [
        {"text": ["\x1b[1maccuracy\x1b[0m 0.9\ud800\n"]},
        {"data": {"image/png": "QUJD" * 100, "text/plain": "<Figure>"}},
        {"ename": "KeyError", "evalue": "'age'"},
    ]
    cells = [
        {"cell_type": "markdown", "source": ["# Training\r\n", "Notes"]},
        {"cell_type": "code", "source": []},
        {"cell_type": "code", "source": "# comment\nfit()", "outputs": outputs},
    ]
    parsed = reading("a.ipynb", json.dumps({"cells": cells}))
    assert spans(parsed) == [("Training", 1, 8), ("Cell 1", 1, 2), ("Cell 3", 4, 8)]
    assert text_of(parsed, "Cell 3") == "# comment\nfit()\naccuracy 0.9\n<Figure>\nKeyError: 'age'"
    assert chunk_with(parsed, "fit()").symbol == "Cell 3"


PAGE = """\
<html><head><style>p { color: red }</style>
<script>var hidden = "{{ x }}";</script></head>
<body><h1
  id="a">Caf&eacute; <em>guide</em><a href="#a">¶</a></h1>
<!-- a
comment --><p>A <b>bo</b>ld&nbsp;claim&#10;by AT&T: <code>{% tag %}</code></p>
<h2>Prices</h2><table><tr><td>Tea</td><td>3</td></tr></table>
"""


def test_a_page_gives_its_visible_text_on_true_lines():
    parsed = reading("a.html", PAGE)
    assert parsed.text.split("\n")[5] == "A bold claim by AT&T: {% tag %}"
    assert "hidden" not in parsed.text
    assert "color" not in parsed.text
    assert spans(parsed) == [("Café guide", 3, 7), ("Prices", 7, 7)]
    assert chunk_with(parsed, "Tea | 3").symbol == "Prices"


def test_a_page_on_one_line_still_has_sections():
    parsed = reading("a.html", "<h1>One</h1><p>first</p><h1>Two</h1><p>second</p>")
    assert [text_of(parsed, name) for name in ("One", "Two")] == ["One first", "Two second"]


@pytest.mark.parametrize(
    "source",
    [
        '{% extends "base.html" %}\n<h1 class="title">Cart</h1>\n',
        '<p>See</p>\n<a href="{{ url }}">this</a>\n',
        '<title>App</title>\n<div id="root"></div>\n<script src="main.js"></script>\n',
        '<h1>Sign in</h1>\n<form id="login"><input name="user"></form>\n',
    ],
)
def test_templates_and_apps_keep_their_markup(source):
    assert reading("index.html", source).text == source


def test_a_page_that_is_cut_short_keeps_its_text():
    for ending in ("", "<a " * 20_000):
        assert reading("a.html", f"<p>Ask R&D{ending}").text.strip() == "Ask R&D"


def test_a_long_page_may_mention_template_tags_and_a_template_has_sections():
    page = reading("a.html", "<h1>Prompts</h1><p>Write {{x}}. " + "More words. " * 100 + "</p>")
    assert page.text.startswith("Prompts Write {{x}}.")
    template = reading("a.html", "{% load a %}\n <h1>Cart</h1>{{ total }}")
    assert text_of(template, "Cart") == "<h1>Cart</h1>{{ total }}"


def test_xml_is_verbatim_with_titled_elements_as_sections(tmp_path):
    (tmp_path / "outside").write_text("leaked")
    source = f"""\
<!DOCTYPE book [<!ENTITY outside SYSTEM "{(tmp_path / "outside").as_uri()}">]>
<book lang="é">
  <sec>
    <title>The <i>first</i> part&outside;</title>
    <sec><title>Inner</title><p>deep</p></sec>
  </sec>
</book>
"""
    parsed = reading("a.xml", source)
    assert parsed.text == source
    assert spans(parsed) == [("The first part", 3, 6), ("Inner", 5, 5)]
    assert chunk_with(parsed, "deep").symbol == "Inner"


def test_json_is_verbatim_and_sizeable_members_name_their_chunks():
    source = json.dumps({"id": 1, "orders": ["tea"] * 50, "a": "x", "b": "y"}, indent=2)
    parsed = reading("data.json", source)
    assert parsed.text == source
    assert [(c.symbol, c.start_line) for c in parsed.chunks] == [
        (None, 1),
        ("orders", 3),
        (None, 55),
    ]


@pytest.mark.parametrize(
    ("path", "source"), [("a.json", '{"a": [1, // tea'), ("a.xml", "<a>tea</b>")]
)
def test_malformed_json_and_xml_are_still_searchable(path, source):
    assert chunk_with(reading(path, source), "tea").start_line == 1


def test_bibtex_by_entry():
    source = '@string{j = "J"}\n\n@Article{kay:72,\n  title = {A}\n}\n@book( lee.99 , year=1999)\n'
    assert spans(reading("a.bib", source)) == [("kay:72", 3, 5), ("lee.99", 6, 6)]
