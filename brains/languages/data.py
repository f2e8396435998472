"""JSON, TOML and YAML as data: values by dotted key, whatever their layout and order of keys."""

import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePosixPath

from brains.errors import InvalidInput
from brains.languages.tokens import Form

Path = tuple[str, ...]

_JSON_STRING = r'"(?:\\.|[^"\\])*"'
_JSON_COMMENT = re.compile(rf"({_JSON_STRING})|//.*|/\*[\s\S]*?\*/")
_JSON_LAST_COMMA = re.compile(rf"({_JSON_STRING})|,(?=\s*[\]}}])")
_TOML_NAME = r"""(?:[\w-]+|"[^"\n]*"|'[^'\n]*')"""
_TOML_LINE = re.compile(
    rf"""^[ \t]*(?P<table>\[\[?)?[ \t]*(?P<key>{_TOML_NAME}(?:[ \t]*\.[ \t]*{_TOML_NAME})*)"""
    r"""[ \t]*(?(table)\]+[ \t]*(?:#|$)|=)|"{3}[\s\S]*?"{3}|'{3}[\s\S]*?'{3}""",
    re.MULTILINE,
)
# A few lines of YAML aliases can stand for billions of values, or for themselves.
_MOST_VALUES = 1_000_000
_DEEPEST = 200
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
    pending = [("", load(file_name, text))]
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
    data = load(file_name, text)
    for key in (dotted_key, _BRACKETED_INDEX.sub(r".\1", dotted_key).removeprefix(".")):
        for path, value in _matches(data, key):
            canonical = _canonical(value)
            line = _line_of(_format(file_name) or "", text, path)
            return Value(canonical, form_of_value(canonical), line)
    return None


def whole(file_name: str, text: str) -> Form:
    """The form of all of a file's data. Raises `InvalidInput` if the file does not parse."""
    return form_of_value(_canonical(load(file_name, text)))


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


def load(file_name: str, text: str) -> object:
    """A file's data, which callers share and must not change."""
    format_name = _format(file_name) or "JSON"
    data, error = _data_or_error(format_name, text.removeprefix("\ufeff"))
    if error is not None:
        raise InvalidInput(
            f"{file_name} cannot be read as {format_name}: {error}",
            hint="Fix the file, or cite its lines instead of a key.",
        )
    return data


@lru_cache(maxsize=2)
def _data_or_error(format_name: str, text: str) -> tuple[object, str | None]:
    """An error is kept too, since it can take as long to find as the data."""
    try:
        if format_name == "YAML":
            from brains.languages import yaml_format

            data = yaml_format.load(text)
        else:
            data = tomllib.loads(text) if format_name == "TOML" else json.loads(_strict_json(text))
        _check_size(data)
    except (ValueError, RecursionError) as error:
        return None, " ".join(str(error).split())
    return data, None


def _line_of(format_name: str, text: str, path: Path) -> int | None:
    """The line of a key, or of the nearest key around it that has a line of its own."""
    if format_name == "TOML":
        return _toml_line(text, path)
    from brains.languages import yaml_format

    # JSON is YAML too, but for its tabs.
    as_yaml = text if format_name == "YAML" else _strict_json(text).replace("\t", " ")
    return yaml_format.line_of(as_yaml, path)


def _strict_json(text: str) -> str:
    """Blank the comments and last commas that tsconfig.json and the like allow."""
    for extra in (_JSON_COMMENT, _JSON_LAST_COMMA):
        text = extra.sub(lambda match: match[1] or re.sub(".", " ", match[0]), text)
    return text


def _check_size(data: object) -> None:
    level, count = [data], 0
    for _ in range(_DEEPEST):
        containers = [item for item in level if isinstance(item, dict | list | tuple)]
        count += sum(map(len, containers))
        if not containers:
            return
        if count > _MOST_VALUES:
            raise ValueError(f"it holds over {_MOST_VALUES:,} values")
        level = [
            item
            for each in containers
            for item in (each.values() if isinstance(each, dict) else each)
        ]
    raise ValueError(f"it is nested over {_DEEPEST} deep")


def _toml_line(text: str, path: Path) -> int | None:
    table: Path = ()
    last_index: dict[Path, int] = {}  # of each array of tables
    nearest = None
    for match in _TOML_LINE.finditer(text):
        if not match["key"]:
            continue
        names = [name.strip("'\"") for name in re.findall(_TOML_NAME, match["key"])]
        here: Path = () if match["table"] else table
        for at, name in enumerate(names, 1):
            here += (name,)
            if match["table"] == "[[" and at == len(names):
                last_index[here] = last_index.get(here, -1) + 1
            if here in last_index:
                here += (str(last_index[here]),)
        if match["table"]:
            table = here
        if here[: len(path)] == path or path[: len(here)] == here:
            nearest = text.count("\n", 0, match.start()) + 1
            if len(here) >= len(path):
                break
    return nearest
