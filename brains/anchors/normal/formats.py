"""Reading JSON, TOML and YAML into plain values, and finding the line of one."""

import json
import re
import tomllib
from functools import lru_cache
from typing import Any

import yaml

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


class _Loader(yaml.SafeLoader):
    """Keeps keys as they are written (`on` is not `true`), and tags that it does not know."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        self.flatten_mapping(node)
        return {
            key.value if isinstance(key, yaml.ScalarNode) else yaml.serialize(key): (
                self.construct_object(value, deep)
            )
            for key, value in node.value
        }

    def construct_tagged(self, node: yaml.Node) -> object:
        if isinstance(node, yaml.MappingNode):
            return {node.tag: self.construct_mapping(node)}
        if isinstance(node, yaml.SequenceNode):
            return {node.tag: self.construct_sequence(node)}
        return {node.tag: node.value}


_Loader.add_multi_constructor("", lambda loader, _, node: loader.construct_tagged(node))
_Loader.add_constructor("tag:yaml.org,2002:set", _Loader.construct_tagged)


@lru_cache(maxsize=8)
def load(format_name: str, file_name: str, text: str) -> object:
    """A file's data, which callers share and must not change. Several YAML documents are a list."""
    text = text.removeprefix("\ufeff")
    try:
        if format_name == "YAML":
            documents = list(yaml.load_all(text, _Loader))
            data = documents[0] if len(documents) == 1 else documents
        else:
            data = tomllib.loads(text) if format_name == "TOML" else json.loads(_strict_json(text))
        _check_size(data)
    except (ValueError, KeyError, AttributeError, RecursionError, yaml.YAMLError) as error:
        raise InvalidInput(
            f"{file_name} cannot be read as {format_name}: {' '.join(str(error).split())}",
            hint="Mend the file, or cite its lines instead of a key.",
        ) from error
    return data


def line_of(format_name: str, text: str, path: Path) -> int | None:
    """The line of a key, or of the nearest key around it that has a line of its own."""
    if format_name == "TOML":
        return _toml_line(text, path)
    try:
        # JSON is YAML too, but for its tabs.
        as_yaml = text if format_name == "YAML" else _strict_json(text).replace("\t", " ")
        return _yaml_line(list(yaml.compose_all(as_yaml, _Loader)), path)
    except yaml.YAMLError:
        return None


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


def _yaml_line(documents: list[yaml.Node], path: Path) -> int | None:
    node = documents[0] if len(documents) == 1 else yaml.SequenceNode("", documents)
    line = None
    for name in path:
        if isinstance(node, yaml.MappingNode):
            found = [(key, value) for key, value in node.value if key.value == name]
        elif isinstance(node, yaml.SequenceNode):
            found = [(item, item) for at, item in enumerate(node.value) if str(at) == name]
        else:
            found = []
        if not found:
            break
        key, node = found[-1]
        line = key.start_mark.line + 1
    return line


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
