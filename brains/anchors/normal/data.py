"""JSON, TOML and YAML as data: values by dotted key, whatever their layout and order of keys."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from brains.anchors.normal import formats
from brains.anchors.normal.form import Form
from brains.anchors.normal.formats import Path

_FORMATS = {".json": "JSON", ".jsonc": "JSON", ".toml": "TOML", ".yaml": "YAML", ".yml": "YAML"}
_BRACKETED_INDEX = re.compile(r"\[(\d+)\]")


@dataclass(frozen=True)
class Value:
    """What a key holds. `text` is JSON with its keys in order; `form` is `form_of_value(text)`."""

    text: str
    form: Form
    line: int | None


def is_data(file_name: str) -> bool:
    return _format(file_name) is not None


def is_json(file_name: str) -> bool:
    return _format(file_name) == "JSON"


def keys(file_name: str, text: str) -> list[str]:
    """Every dotted key, outer ones first. Raises `InvalidInput` if the file does not parse."""
    found = []
    pending = [("", _load(file_name, text))]
    while pending:
        prefix, value = pending.pop()
        for name, item in _items(value):
            key = prefix + (f'"{name}"' if "." in name else name)
            found.append(key)
            pending.append((key + ".", item))
    return found


def value_at(file_name: str, text: str, dotted_key: str) -> Value | None:
    """The value of a key, or None. Raises `InvalidInput` if the file does not parse.

    An item of a list is `steps.0` or `steps[0]`. A name with dots in it may be quoted, and must be
    only where the key could be read in two ways.
    """
    data = _load(file_name, text)
    for key in (dotted_key, _BRACKETED_INDEX.sub(r".\1", dotted_key).removeprefix(".")):
        for path, value in _matches(data, key):
            canonical = _canonical(value)
            line = formats.line_of(_format(file_name) or "", text, path)
            return Value(canonical, form_of_value(canonical), line)
    return None


def whole(file_name: str, text: str) -> Form:
    """The form of all of a file's data. Raises `InvalidInput` if the file does not parse."""
    return form_of_value(_canonical(_load(file_name, text)))


def form_of_value(canonical: str) -> Form:
    """The form of a `Value.text`."""
    tokens = re.findall(r'"(?:\\.|[^"\\])*"|[^\s,"]+', canonical)
    return Form(tuple(_readable(token) for token in tokens))


def _readable(token: str) -> str:
    """Without escapes, so that the words of a string are found as they are written."""
    try:
        return '"' + str(json.loads(token)) if token.startswith('"') else token
    except ValueError:
        return token


def _format(file_name: str) -> str | None:
    return _FORMATS.get(PurePosixPath(file_name).suffix.lower())


def _load(file_name: str, text: str) -> object:
    return formats.load(_format(file_name) or "JSON", file_name, text)


def _canonical(value: object) -> str:
    return json.dumps(value, indent=2, sort_keys=True, ensure_ascii=False, default=_tagged)


def _tagged(value: object) -> dict[str, str]:
    """A date, or another value that JSON lacks, is not the string that spells it."""
    return {f"!{type(value).__name__}": str(value)}


def _items(value: object) -> list[tuple[str, object]]:
    if isinstance(value, dict):
        return list(value.items())
    return [(str(at), item) for at, item in enumerate(value)] if isinstance(value, list) else []


def _matches(data: object, key: str) -> Iterator[tuple[Path, object]]:
    """Each way to read a key as a path, shorter names first."""
    pending: list[tuple[Path, object, str]] = [((), data, key + ".")]
    while pending:
        path, value, rest = pending.pop()
        if not rest:
            yield path, value
        steps = [
            ((*path, name), item, rest.removeprefix(spelling))
            for name, item in _items(value)
            for spelling in (f"{name}.", f'"{name}".', f"'{name}'.")
            if rest.startswith(spelling)
        ]
        pending += sorted(steps, key=lambda step: len(step[2]))
