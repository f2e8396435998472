from tests.support.readings import chunk_with, reading, spans


def test_markdown_sections_last_until_a_heading_as_high():
    parsed = reading(
        "a.md",
        """\
---
title: Front
# comment
---
# Guide

```sh
# not a heading
```

### The `run_all` [option](a.md) {#run} ##
deep

Setext
------
> # quoted

    # indented
# Last
""",
    )
    assert spans(parsed) == [
        ("Guide", 5, 18),
        ("The run_all option", 11, 12),
        ("Setext", 14, 18),
        ("Last", 19, 19),
    ]
    assert [(c.symbol, c.defines, c.start_line) for c in parsed.chunks] == [
        (None, False, 1),
        ("Guide", True, 5),
        ("The run_all option", True, 11),
        ("Setext", True, 14),
        ("Last", True, 19),
    ]


def test_front_matter_that_is_never_closed_hides_nothing():
    assert spans(reading("a.md", "---\ntitle: x\n\n# Guide\n")) == [("Guide", 4, 4)]


def test_each_piece_of_a_long_section_names_it():
    parsed = reading("a.md", "# Long\n\n" + "A paragraph.\n\n" * 100)
    assert [(c.symbol, c.defines) for c in parsed.chunks] == [("Long", n == 0) for n in range(3)]


RST = """\
=======
 Guide
=======

Install
=======
``pip`` and :ref:`more`
~~~~~~~~~~~~~~~~~~~~~~~

::

    Quoted
    ======

----------

=====  =====
a      b
=====  =====

Two lines of
a paragraph
-----------

Use
===
end
"""


def test_rst_levels_follow_the_order_of_styles_in_plain_text_too():
    expected = [("Guide", 1, 27), ("Install", 5, 23), ("pip and more", 7, 23), ("Use", 25, 27)]
    assert spans(reading("a.rst", RST)) == spans(reading("a.txt", RST)) == expected


def test_plain_text_tells_hash_headings_from_comments():
    parsed = reading("a.txt", "# Notes\n\n# a comment\nrun()\n\n## Later\n\nmore\n")
    assert spans(parsed) == [("Notes", 1, 8), ("Later", 6, 8)]


def test_asciidoc_passes_over_listings():
    text = "= Guide\n\n== Install ==\n\n----\n== quoted\n....\n----\n\n=== Deep\nhere\n\n== Use\n"
    parsed = reading("a.adoc", text)
    assert spans(parsed) == [
        ("Guide", 1, 13),
        ("Install", 3, 11),
        ("Deep", 10, 11),
        ("Use", 13, 13),
    ]
    assert chunk_with(parsed, "quoted").symbol == "Install"


def test_asciidoc_with_underlined_titles():
    text = "Guide\n=====\n\nInstall\n-------\n\nRun this command\n----\n== quoted\n----\n\n== Use\n"
    assert spans(reading("a.adoc", text)) == [("Guide", 1, 12), ("Install", 4, 10), ("Use", 12, 12)]
