"""Spans of a file: their forms, finding them again, and keeping them as excerpts."""

import inspect
import random
import textwrap

import pytest

from brains.languages.forms import Document, form_of
from brains.languages.tokens import words_of


def span(text, part):
    return text.index(part), text.index(part) + len(part)


def found(name, old, part, new):
    form = Document(name, old).form(*span(old, part))
    assert Document(name, old).find(form), "a span is found in its own file"
    return [new[start:end] for start, end in Document(name, new).find(form)]


def test_a_range_that_cuts_a_statement_follows_it_through_formatting():
    old = "def f():\n  if a and b=='é':\n    g(1,2)\n"
    new = '# é\nclass A:\n def f():\n  if (\n a\n and b == "é"\n):\n   g(\n1,\n2,\n)\n   more()\n'
    assert found("a.py", old, "  if a and b=='é':\n    g(1,2)", new) == [
        'if (\n a\n and b == "é"\n):\n   g(\n1,\n2,\n)'
    ]


@pytest.mark.parametrize(
    ("name", "old", "part", "new"),
    [
        ("a.py", "x = 1\ny", "x = 1", "x = 1 + 2\ny"),
        ("a.py", "x = 1\ny", "x = 1", "self.x = 1\ny"),
        ("a.py", "x = a, b\ny", "x = a, b", "x = a, b, c\ny"),
        ("a.py", "f(\n  t=30,\n)", "t=30,", "f(\n  t=30 * 2,\n)"),
        ("a.py", "x = (a\n  and b)", "and b", "x = (a\n  and b.c)"),
        ("a.py", "@a\ndef f(): pass", "@a", "@a(1)\ndef f(): pass"),
        ("a.js", "if (a)\n  b()", "if (a)", "if (a.c)\n  b()"),
        ("a.js", "if (a)\n  b()", "b()", "if (a)\n  await b()"),
        ("a.cs", "class A\n{\n}", "class A", "class A : B\n{\n}"),
        (
            "a.go",
            "func f() {\nswitch {\ncase a:\ng()\n}}",
            "g()",
            "func f() {\nswitch {\ncase a:\ngo g()\n}}",
        ),
        ("a.rb", "if a\n  b\nend", "if a", "if a.c\n  b\nend"),
        ("a.md", "# A\n\nWait 30\n", "Wait 30", "# A\n\nWait 30 minutes\n"),
    ],
)
def test_a_range_is_not_found_inside_something_longer(name, old, part, new):
    assert found(name, old, part, new) == []


def test_an_item_is_found_with_or_without_its_comma():
    assert found("a.py", "f(\n  a,\n  t=30,\n)", "  t=30,", "f(t=30)") == ["t=30"]


def test_imports_are_found_in_another_order():
    old, new = "import a\nimport b\nx\n", "y\nimport b\nimport a\nx\n"
    assert found("a.py", old, "import a\nimport b", new) == ["import b\nimport a"]
    assert found("a.py", old, "import a", new) == ["import a"]


def test_cited_comments_are_compared_by_their_words():
    old, part = "x\n# Never retry\n# twice.\n", "# Never retry\n# twice."
    assert found("a.py", old, part, "# Never\n#  retry twice.\nx") == ["Never\n#  retry twice."]
    assert found("a.py", old, part, "x\n# Always retry\n# twice.\n") == []


def test_a_method_is_the_same_at_another_indentation():
    method = "class A:\n    @b\n    def f(self):\n        return 1\n"
    function = "@b\ndef f(self):\n  return 1\n"
    assert Document("a.py", method).form(method.index("@b")) == Document("a.py", function).form()


@pytest.mark.parametrize(
    ("name", "frame", "part"),
    [
        ("a.py", "class A:\n    {0}\n    {1}\n    {0}\n", 'def f():\n        return """a\nb"""'),
        ("a.py", "{0}\nx = f(\n  {0},\n  {1},\n)\n{0}\n", "a=(1, 2)"),
        ("a.js", "{0}\nclass A {{\n  {0}() {{}}\n  {1}\n}}\n", "get 'f'() { return 1 }"),
        ("a.java", "class A {{\n  int {0};\n  {1}\n}}\n", "A() { this(1); }"),
        ("a.cs", "class A {{\n  int {0};\n  {1}\n}}\n", "public int B { get; set; }"),
        ("a.go", "package p\nconst (\n{0} = 1\n{1}\n)\n", "b = 2"),
        ("a.md", "{0}\n\n```\n{0}\n{1}\n```\n", "  a = 1"),
        ("a.json", '{{"{0}": 1,\n"a": {1}}}', "[1, 2]"),
    ],
)
def test_an_excerpt_keeps_its_form_without_its_neighbours(name, frame, part):
    text = frame.format("neighbour", part)
    document = Document(name, text)
    excerpt = document.excerpt(*span(text, part))
    assert excerpt.text == part
    assert form_of(name, excerpt) == document.form(*span(text, part))
    assert "neighbour" not in excerpt.before + excerpt.after


def test_any_lines_of_real_code_are_found_and_keep_their_form():
    text = inspect.getsource(textwrap)
    document, chance = Document("a.py", text), random.Random(0)
    starts = [at + 1 for at, character in enumerate(text) if character == "\n"]
    for first in chance.sample(range(len(starts) - 8), 60):
        start, end = starts[first], starts[first + chance.randint(3, 8)]
        form = document.form(start, end)
        assert form_of("a.py", document.excerpt(start, end)) == form
        assert any(low < end and high > start for low, high in document.find(form))


def test_only_the_span_of_a_syntax_error_is_broken():
    text = "def good():\n    return 1\n\n\ndef bad():\n    return (1 +\n"
    document = Document("a.py", text)
    assert document.broken()
    assert document.broken(text.index("def bad"))
    assert not document.broken(*span(text, "def good():\n    return 1"))


@pytest.mark.parametrize("name", ["a.py", "a.js", "a.rs", "a.rb", "a.c", "a.go"])
def test_deep_trees_need_no_deep_stack(name):
    def form(last):
        deep = "(" * 1500 + " + ".join(["a"] * 1500) + f" + {last}" + ")" * 1500
        return Document(name, f"x = {deep};").form()

    assert form(1) == form("0x1") != form(2)


@pytest.mark.parametrize("name", ["py", "tsx", "rs", "rb", "cpp", "go", "java", "cs", "md", "yml"])
def test_any_text_has_a_form(name):
    pieces = [*"()[]{}<>,;:|'\"`\\#\n \t=é", "f'", '"""', "<<~E", "=>", "m!", "a", "1", "if", "for"]
    chance = random.Random(0)
    for _ in range(150):
        text = "".join(chance.choices(pieces, k=chance.randint(1, 30)))
        document, start = Document(f"a.{name}", text), chance.randrange(len(text))
        form = document.form(start)
        assert form_of(f"a.{name}", document.excerpt(start)) == form
        assert all(0 <= low <= high <= len(text) for low, high in document.find(form))


def test_words_are_names_numbers_by_value_and_words_of_strings():
    form = Document("a.py", "retry(0x10, 1_000, 2.50, 3.0, b'two\\nwords')  # unsaid").form()
    assert form.words == {"retry", "16", "1000", "2.5", "3", "two", "words"}
    assert words_of("Retry 1,000 times in 3.0s.") == {"Retry", "1000", "times", "in", "3", "s"}
