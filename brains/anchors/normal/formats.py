"""Reading JSON, TOML and YAML into plain values, and finding the line of one."""

import json
import re
import tomllib
from functools import lru_cache

from brains.errors import InvalidInput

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


@lru_cache(maxsize=8)
def load(format_name: str, file_name: str, text: str) -> object:
    """A file's data, which callers share and must not change."""
    text = text.removeprefix("\ufeff")
    try:
        if format_name == "YAML":
            from brains.anchors.normal import yaml_format

            data = yaml_format.load(text)
        else:
            data = tomllib.loads(text) if format_name == "TOML" else json.loads(_strict_json(text))
        _check_size(data)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(
            f"{file_name} cannot be read as {format_name}: {' '.join(str(error).split())}",
            hint="Mend the file, or cite its lines instead of a key.",
        ) from error
    return data


def line_of(format_name: str, text: str, path: Path) -> int | None:
    """The line of a key, or of the nearest key around it that has a line of its own."""
    if format_name == "TOML":
        return _toml_line(text, path)
    from brains.anchors.normal import yaml_format

    # JSON is YAML too, but for its tabs.
    as_yaml = text if format_name == "YAML" else _strict_json(text).replace("\t", " ")
    return yaml_format.line_of(as_yaml, path)


def _strict_json(text: str) -> str:
    """Blank the comments and last commas that tsconfig.json and its kin allow."""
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
