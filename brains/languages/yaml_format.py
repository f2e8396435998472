"""YAML, apart from the other formats so that it is imported only when it is needed."""

from typing import Any

import yaml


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


def load(text: str) -> object:
    """Several documents are a list. Raises `ValueError` if the text is not YAML."""
    try:
        documents = list(yaml.load_all(text, _Loader))
    except (yaml.YAMLError, KeyError, AttributeError) as error:  # the last two: `!!bool maybe`
        raise ValueError(str(error)) from error
    return documents[0] if len(documents) == 1 else documents


def line_of(text: str, path: tuple[str, ...]) -> int | None:
    try:
        documents = list(yaml.compose_all(text, _Loader))
    except yaml.YAMLError:
        return None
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
