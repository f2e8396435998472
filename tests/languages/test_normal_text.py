"""Prose, data and other text."""

import pytest

from brains.errors import InvalidInput
from brains.languages import data
from brains.languages.forms import Document


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.md", "# A\nOne two\nthree.\n", "# A\n\nOne\ntwo three.  \n\n"),
        ("a.md", "> one two\n\n* a\n  b\n* c", "> one\n> two\n\n- a b\n\n- c"),
        ("a.md", "| a | b |\n| --- | --- |", "| a     | b |\n| ----- | --- |"),
        ("a.md", "日本語の文章", "日本語\nの文章"),
        ("README", "one two", "one\ntwo"),
        ("a.rst", "Title\n~~~~~\n\none two", "Title\n~~~~~\n\none\ntwo"),
        ("Makefile", "a:\n\tb\n", "a:  \n\n\tb"),
        ("a.json", '{"a": 1, "b": ["\\u00e9"]}', '{\n// Why.\n"b": ["é",],\n\t"a": 1}'),
        ("a.toml", "[a]\nb = 'c'\nd = 1_000", 'a = {d = 1000, b = "c"}  # why'),
        ("a.yml", "a: [1, 'b']\nc: &x {d: ~}\ne: *x", "e: {d: null}\nc:\n  d:\na:\n- 1\n- b"),
    ],
)
def test_layout_is_no_change(name, before, after):
    assert Document(name, before).form() == Document(name, after).form()


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.md", "Do retry.", "Do not retry."),
        ("a.md", "```\nif a:\n  b\n  c\n```", "```\nif a:\n  b\nc\n```"),
        ("Makefile", "a:\n\tb", "a:\nb"),
        ("requirements.txt", "a\nb", "a b"),
        ("a.json", '{"a": 1}', '{"a": "1"}'),
        ("a.json", '{"a": 1}', '{"a": true}'),
        ("a.json", '{"a": "http://b"}', '{"a": "http://c"}'),
        ("a.json", "[1, 2]", "[2, 1]"),
        ("a.toml", "a = 1", "a = 1.0"),
        ("a.toml", "a = 2020-01-01", "a = '2020-01-01'"),
        ("a.yml", "a: !Ref b", "a: !Sub b"),
        ("a.yml", "a:\n  b: 1\n  c: 2", "a:\n  b: 1\nc: 2"),
        ("a.yml", "a: {{ b }}\n{{ end }}", "a: {{ c }}\n{{ end }}"),
    ],
)
def test_an_edit_is_a_change(name, before, after):
    assert Document(name, before).form() != Document(name, after).form()


TOML = """\
[project]
readme = '''
version = "not this one"
'''
version = "1.2"
[[job]]
name = "a"
[[job]]
name = "b"
[tool."x.y"]
limit = 0x10
"""
YAML = "on:\n  push: {}\nsteps:\n  - run: a\n  - run: b\napp.io/name: c\n"
JSON = '{\n\t// Why.\n\t"a": {"b": 1},\n\t"a.b": 2,\n\t"c": [\n3,\n4,\n],\n}'


@pytest.mark.parametrize(
    ("name", "text", "key", "value", "line"),
    [
        ("a.toml", TOML, "project.version", '"1.2"', 5),
        ("a.toml", TOML, "job.1.name", '"b"', 9),
        ("a.toml", TOML, "tool.x.y.limit", "16", 11),
        ("a.toml", TOML, 'tool."x.y".limit', "16", 11),
        ("a.yml", YAML, "on.push", "{}", 2),
        ("a.yml", YAML, "steps[1].run", '"b"', 5),
        ("a.yml", YAML, "app.io/name", '"c"', 6),
        ("a.yml", "a: 1\n---\na: 2\n", "1.a", "2", 3),
        ("a.json", JSON, "a.b", "1", 3),
        ("a.json", JSON, '"a.b"', "2", 4),
        ("a.json", JSON, "c.1", "4", 7),
    ],
)
def test_a_value_is_found_by_its_key(name, text, key, value, line):
    found = data.value_at(name, text, key)
    assert (found.text, found.line) == (value, line)
    assert found.form == data.form_of_value(found.text)
    assert data.value_at(name, text, key + ".absent") is None


def test_every_listed_key_resolves():
    keys = data.keys("a.json", JSON)
    assert sorted(keys) == ['"a.b"', "a", "a.b", "c", "c.0", "c.1"]
    assert all(data.value_at("a.json", JSON, key) for key in keys)


ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(
    f"a{n}: &a{n} [{f'*a{n - 1}, ' * 10}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '{"a": '),
        ("a.json", "[" * 5000),
        ("a.toml", "a = "),
        ("a.yml", "a: [b"),
        ("a.yml", "a: &a [*a]"),
        ("a.yml", ALIAS_BOMB),
    ],
    ids=range(6),
)
def test_unreadable_data_is_named_and_broken(name, text):
    with pytest.raises(InvalidInput, match=f"{name} cannot be read"):
        data.keys(name, text)
    assert Document(name, text).broken()
