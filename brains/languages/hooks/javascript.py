"""JavaScript and TypeScript: what a name is, going by the value that it is bound to."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from brains.languages.definitions import BLOCK, Captured, text_of

_FUNCTIONS = {"arrow_function", "function_expression", "generator_function"}
_CASTS = {"parenthesized_expression", "as_expression", "satisfies_expression"}
_PATH = re.compile(r"[\w$]+(\.[\w$]+)*")
_EXPORTS = re.compile(r"^(module\.exports|exports|window|globalThis)(\.|$)")
# Calls whose callback is, in effect, the body of a module.
_MODULE_CALLS = {"define", "$", "jQuery", "$(document).ready"}
# Calls that take a function and give one back, to be called by the name that it is bound to.
_WRAPS_A_FUNCTION = re.compile(
    r"(\w+\.)?(use\w*(Callback|Event|Fn)\w*|\w*([dD]ebounce|[tT]hrottle|[mM]emoize)\w*|once|memo"
    r"|forwardRef|observer|action|cache|with[A-Z]\w*)"
)
_CALLS = {"call_expression", "new_expression"}
_FLOW = re.compile(rb"@(no)?flow\b|^(import|export|opaque) type(of)? ", re.MULTILINE)


def repaired(language: str, source: bytes) -> tuple[str, bytes]:
    """TypeScript's grammar reads most of Flow."""
    return "tsx" if language == "javascript" and _FLOW.search(source) else language, source


def binding(captured: Captured, value: Node) -> list[Captured]:
    """A function or a class if the value is one. An object's members are searched."""
    value = _bare(value)
    if value.type in _FUNCTIONS or value.type == "class":
        kind = "class" if value.type == "class" else "function"
        return [captured._replace(kind=kind, scope=value.child_by_field_name("body"))]
    if value.type not in _CALLS:
        return [captured._replace(scope=value) if value.type == "object" else captured]
    passed = list(_passed(value))
    callee = text_of(value.child_by_field_name("function"))
    if passed and passed[0].type in _FUNCTIONS and _WRAPS_A_FUNCTION.fullmatch(callee):
        return binding(captured, passed[0])
    return [captured, *(_searched(captured.name, each) for each in passed)]


def _passed(call: Node) -> Iterator[Node]:
    """The objects and functions among a call's arguments, and among those of calls there."""
    pending = [call]
    while pending:
        node = _bare(pending.pop())
        if node.type == "object" or node.type in _FUNCTIONS:
            yield node
        elif node.type in _CALLS and (arguments := node.child_by_field_name("arguments")):
            pending += reversed(arguments.named_children)


def _searched(name: str, value: Node) -> Captured:
    """No symbol, but what an object holds, or a function defines or returns, is one of `name`."""
    inside = _bare(value.child_by_field_name("body") or value)
    return Captured(name, scope=inside, is_body=inside.type != "object")


def variable(captured: Captured, value: Node) -> list[Captured]:
    """A binding, unless it is an import."""
    is_import = text_of(value.child_by_field_name("function")) == "require"
    return [] if is_import else binding(captured, value)


def assignment(captured: Captured, value: Node) -> Iterator[Captured]:
    """An export, a method on a prototype, or any function, class or object that gets a name."""
    # exports = module.exports = ...
    while value.type == "assignment_expression" and (right := value.child_by_field_name("right")):
        value = right
    if not _PATH.fullmatch(captured.name):
        return
    name, exported = _EXPORTS.subn("", captured.name)
    bound, *inside = binding(captured._replace(name=re.sub(r"\.prototype\b", "", name)), value)
    yield from (each for each in inside if not each.is_body or (exported and name))
    if not name:
        yield bound._replace(name=_own_name(value) or ("" if value.type == "object" else "default"))
    elif ".prototype." in name and bound.kind == "function":
        yield bound._replace(kind="method")
    elif name.endswith(".prototype"):
        yield bound._replace(kind="")
    elif exported or bound.scope or bound.name.isupper():
        yield bound


def default_export(_: Captured, value: Node) -> list[Captured]:
    """`export default` of a function or a class, or of an object that holds some."""
    bound, *_inside = binding(Captured(_own_name(value) or "default"), value)  # `call` has those
    return [bound if bound.kind else Captured(scope=bound.scope)]


def call(_: Captured, node: Node) -> Iterator[Captured]:
    """A function called at once, or handed to a loader, wraps a script. Others are callbacks."""
    callee, arguments = map(node.child_by_field_name, ("function", "arguments"))
    if not callee or not arguments:
        return
    callee = _bare(callee)
    if text_of(callee.child_by_field_name("property")) in ("call", "apply"):
        callee = _bare(callee.child_by_field_name("object") or callee)
    wraps_script = callee.type in _FUNCTIONS or text_of(callee) in _MODULE_CALLS
    for part in (callee, *arguments.named_children):
        if part.type in _FUNCTIONS:
            yield Captured("", "" if wraps_script else BLOCK, part.child_by_field_name("body"))
    yield from (Captured(scope=part) for part in _passed(node) if part.type == "object")


def end_of(node: Node) -> int:
    """With no semicolon of its own, a statement's node takes in the comments after it, and the
    semicolon that guards the next statement, as in `;[a, b] = pair`."""
    while count := node.child_count:
        last = node.child(count - 1)
        if last and last.type in (";", "comment"):
            code = [kid for kid in node.children if kid.type != "comment"] or [last]
            last = code.pop()
            if code and last.type == ";" and last.start_point.row > code[-1].end_point.row:
                last = code[-1]
        assert last is not None
        node = last
    return node.end_byte


def _bare(node: Node) -> Node:
    while node.type in _CASTS and node.named_child_count:
        node = node.named_children[0]
    return node


def _own_name(value: Node) -> str:
    return text_of(value.child_by_field_name("name"))
