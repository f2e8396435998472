"""The answer of `inspect` as compact text, for agents and for people. Commands import this."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

_Json = Mapping[str, Any]


def inspection_lines(answer: _Json, first_root: str) -> Iterator[str]:
    """A line for each item, grouped by file. The memories and the notes are the caller's to add."""
    tests = {tuple(use.values()) for use in answer["tests"]}
    callers = [use for use in answer["callers"] if tuple(use.values()) not in tests]
    for title, items, line in (
        ("Defined", answer["definitions"], _definition),
        ("Outline", answer["outline"], _definition),
        (
            "Changed",
            answer["changed"],
            lambda each: f"{each['change']} {each['symbol'] or 'the file'}",
        ),
        ("Used by", callers, _use),
        ("Uses", answer["callees"], _use),
        ("Tests", answer["tests"], _use),
    ):
        if items:
            yield f"{title}:"
            yield from _by_file(items, line, first_root)
    if not any(answer[name] for name in ("definitions", "outline", "changed", "callers")):
        yield "No symbol or change was found."
    if len(answer["definitions"]) == 1 and not answer["callers"]:
        yield "No reference to it was found."
    if any(not use["certain"] for use in [*callers, *answer["callees"], *answer["tests"]]):
        yield "A line that ends in ? is only a match of names."
    if answer["commits"]:
        yield "Last changed:"
    for each in answer["commits"]:
        yield f"  {each['commit'][:7]} {str(each['date'])[:10]} {each['subject']}"


def _by_file(
    items: Sequence[_Json], line: Callable[[_Json], str], first_root: str
) -> Iterator[str]:
    files = list(dict.fromkeys(map(_file, items)))
    place = {file: at for at, file in enumerate(files)}
    for (root, path), inside in groupby(sorted(items, key=lambda e: place[_file(e)]), _file):
        yield path if root == first_root else f"@{root}/{path}"
        yield from (f"  {line(each)}" for each in inside)


def _file(item: _Json) -> tuple[str, str]:
    return item["root"], item["path"]


def _definition(each: _Json) -> str:
    owner, dot, _ = each["symbol"].rpartition(".")
    name = owner + dot + each["signature"] if each["signature"] else each["symbol"]
    return f"{each['start_line']}-{each['end_line']} {each['kind']} {name}"


def _use(each: _Json) -> str:
    words = each["line"], each["kind"], each["symbol"], None if each["certain"] else "?"
    return " ".join(str(word) for word in words if word)
