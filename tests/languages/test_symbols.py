from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from brains.languages.table import LANGUAGES, is_source_code, language_of
from brains.readers.code import read_code
from tests.support.readings import chunk_with, reading, spans, text_of

# A fixture is a source file, and below it the kind and name of each of its symbols, in order.
SAMPLES = {
    file.stem: file.read_text("utf-8").split("--- symbols ---\n")
    for file in sorted(Path(__file__).with_name("fixtures").glob("*.txt"))
}


@pytest.mark.parametrize("path", SAMPLES)
def test_symbols(path):
    source, expected = SAMPLES[path]
    assert [f"{s.kind} {s.name}" for s in reading(path, source).symbols] == expected.splitlines()


def test_every_language_has_a_fixture():
    assert set(map(language_of, SAMPLES)) == set(LANGUAGES)


def test_the_manual_lists_every_file_of_the_table():
    manual = (Path(__file__).parents[2] / "docs/files.md").read_text("utf-8").lower()
    files = [file for row in LANGUAGES.values() for file in row.files.split()]
    assert len(set(files)) == len(files) > 0
    assert [file for file in files if f"`{file}`" not in manual] == []


@pytest.mark.parametrize(
    ("path", "language", "is_code"),
    [
        ("src/A.PY", "python", True),
        ("app/Gemfile", "ruby", True),
        ("Cart.kt", "kotlin", True),
        ("cart.dart", None, True),
        ("a.py/py", None, False),
        ("a.gemfile", None, False),
        ("notes.md", None, False),
    ],
)
def test_a_files_name_gives_its_language(path, language, is_code):
    assert (language_of(path), is_source_code(path)) == (language, is_code)


@pytest.mark.parametrize(
    ("first_line", "body", "names"),
    [
        ("#!/usr/bin/env python3.12", "def run(): pass", ["run"]),
        ("#! /bin/bash -eu", "run() { :; }", ["run"]),
        ("#!/usr/bin/env -S NO_COLOR=1 deno run", "function run(): void {}", ["run"]),
        ("#!/usr/bin/php", "<?php function run() {}", ["run"]),
        ("#!/usr/bin/perl", "sub run {}", []),
    ],
)
def test_a_script_with_no_extension_is_known_by_its_first_line(first_line, body, names):
    parsed = reading("bin/tool", f"{first_line}\n{body}\n")
    assert [symbol.name for symbol in parsed.symbols] == names
    assert chunk_with(parsed, body)


@pytest.mark.parametrize("receiver", ["c Cart", "c *Cart", "(Cart)", "c (*Cart)", "c *(Cart[T])"])
def test_a_go_method_belongs_to_its_receivers_type(receiver):
    (method,) = reading("a.go", f"func ({receiver}) Add() {{}}").symbols
    assert method.name == "Cart.Add"


@pytest.mark.parametrize(
    ("path", "name", "begins"),
    [
        ("a.py", "Cart", "@dataclass\nclass Cart"),
        ("a.js", "twice", "export const"),
        ("a.ts", "Cart", "@Injectable()\nexport abstract"),
        ("a.ts", "Cart.add", "@Log()"),
        ("a.ts", "VERSION", "declare const"),
        ("a.go", "Limit", "const Limit = 3"),
        ("a.go", "ID", "ID = string"),
        ("a.rs", "Cart", "#[derive(Debug)]"),
        ("A.java", "Cart", "@Entity"),
        ("a.cpp", "Cart", "template <typename T>\nclass"),
        ("A.cs", "Cart.Dump", "[Obsolete]"),
    ],
)
def test_a_span_takes_in_what_leads_up_to_the_definition(path, name, begins):
    assert text_of(reading(path, SAMPLES[path][0]), name).startswith(begins)


@pytest.mark.parametrize(
    ("language", "definition", "rest"),
    [
        ("ruby", "A = <<~X # note\n  a\nX", "\n# Next.\nB = 1\n"),
        ("ruby", "A = join(<<-X, <<-Y) if b\n  a\nX\n  b\nY", "\n"),
        ("ruby", "def a() = <<~X\n  a\nX", "\n"),
        ("ruby", "A = 1 << 2", "\n# Next.\nB = <<X\nX\n"),
        ("typescript", "export const a = () => 1", " // note\n\n// Next.\n;[1].forEach(a)\n"),
        ("typescript", "function a() {}", " // note\nlet b\n"),
        ("typescript", "let a = 1;", " // note\n"),
    ],
)
def test_a_span_ends_where_the_definition_does(language, definition, rest):
    first = read_code(language, definition + rest).symbols[0]
    assert (first.start, first.end) == (0, len(definition))


@pytest.mark.parametrize(
    ("language", "source", "names"),
    [
        ("cpp", "typedef struct A<int,\n  long> { int b; } C;", ["C", "A", "C.b"]),
        ("cpp", "struct A { operator unsigned\n  int(); };", ["A", "A.operator unsigned int"]),
        ("javascript", "class A { [b +\n  c]() {} d() {} }", ["A", "A.d"]),
    ],
)
def test_no_name_holds_a_line_break(language, source, names):
    assert [symbol.name for symbol in read_code(language, source).symbols] == names


def outline(parsed):
    return [(c.symbol, c.defines, c.start_line, c.end_line) for c in parsed.chunks]


def test_a_chunk_for_each_definition_and_for_what_lies_between():
    source = """\
import os
A = 1
B = 2

# About the cart.
class Cart:
    total = 0

    # About adding.
    def add(self):
        def inner():
            pass

    size = 1
TABLE = [
"""
    assert outline(reading("a.py", source + "    0,\n" * 8 + "]\nmain()\n")) == [
        (None, False, 1, 3),
        ("Cart", True, 5, 7),
        ("Cart.add", True, 9, 12),
        ("Cart", False, 14, 14),
        ("TABLE", True, 15, 24),
        (None, False, 25, 25),
    ]


def test_block_comments_lead_their_method_and_closing_braces_follow_it():
    source = "class A {\n  int x; /* of x */\n  /**\n  Adds.\n  */\n  void add() {\n  }\n}\n"
    assert outline(reading("A.java", source)) == [("A", True, 1, 2), ("A.add", True, 3, 8)]


@pytest.mark.parametrize(
    ("path", "opens", "closes"), [("a.js", "it('a', () => {", "});"), ("a.rb", "it 'a' do", "end")]
)
def test_handlers_and_test_cases_get_chunks_but_no_symbols(path, opens, closes):
    case = f"{opens}\n" + "  step()\n" * 8 + f"{closes}\n"
    parsed = reading(path, f"{opens}\n{case}{case}{closes}\n")
    assert outline(parsed) == [(None, False, 1, 1), (None, False, 2, 11), (None, False, 12, 22)]
    assert parsed.symbols == ()


def test_a_long_function_is_split_and_defined_where_its_name_is():
    parsed = reading("a.py", "# note\n" * 100 + "def long():\n" + "    step()\n" * 200)
    assert {chunk.symbol for chunk in parsed.chunks} == {"long"}
    assert [c for c in parsed.chunks if c.defines] == [chunk_with(parsed, "def long")]
    assert len(parsed.chunks) == 4


def test_offsets_count_characters_and_only_newlines_count_as_lines():
    parsed = reading(
        "a.py", 's = "日本😀\u2028\x85"; t = "é"\n\x0c\ndef größe():\n    return "ß"\n'
    )
    assert text_of(parsed, "t") == 't = "é"'
    assert text_of(parsed, "größe") == 'def größe():\n    return "ß"'
    assert spans(parsed)[-1] == ("größe", 3, 4)


def test_definitions_around_broken_syntax_are_still_found():
    parsed = reading("a.py", "def before():\n    pass\n\nx = = 1\n\ndef after():\n    pass\n")
    assert {"before", "after"} <= {symbol.name for symbol in parsed.symbols}


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.js", "if (a) {\n" * 3000 + "function found() {}\n" + "}\n" * 3000),
        ("a.c", "int\n" + "*\n" * 3000 + "found(void) {}\n"),
        ("A.java", "class found {\n" * 3000 + "}\n" * 3000),
    ],
    ids=["blocks", "declarators", "classes"],
)
def test_deep_nesting(path, source):
    assert reading(path, source).symbols[0].name == "found"


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(sorted(SAMPLES)), st.data())
def test_whatever_an_edit_breaks_no_line_is_lost_or_shared(path, data):
    source = SAMPLES[path][0]
    start = data.draw(st.integers(0, len(source)))
    removed = data.draw(st.integers(0, 80))
    typed = data.draw(st.text("{}()<>\"'/*#é; \n", max_size=4))
    parsed = reading(path, source[:start] + typed + source[start + removed :])
    assert all(a.end_line < b.start_line for a, b in pairwise(parsed.chunks))
    assert all(symbol.name and symbol.start < symbol.end for symbol in parsed.symbols)
