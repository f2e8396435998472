"""The references and imports in a syntax tree, as found by the second half of its query file.

That half follows the line `; References`, and is tried on every node. The captures are:

    @reference        A name. Where it is being defined, bound or imported, it is left out.
    @reference.call   A node that ends with the name of what is called or constructed.
    @qualifier        What the next name is a member of.
    @member           A name that is a member of something unknown.
    @ignore           A node whose names refer to nothing, such as a label.
    @local            A parameter or variable, which hides its name in the `@local.scope` around.
    @local.data       The same, where a call by that name still means a function.
    @local.type       Its declared type.
    @local.value      Its value, after which it is in force. A constructor there gives its type.
    @import           A statement whose names are no references.
    @import.module    The module. Several are joined, by `(#set! separator "::")` or else a dot,
                      and `(#set! strip "REGEX")` removes text.
    @import.name      What is taken from it. `(#set! name "*")` gives it where no node does.
    @import.path      The module and the name in one.
    @import.alias     The name that it gets here, which `(#set! alias "default")` can give too.
    @import.export    The file passes it on to its own importers.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache, partial
from itertools import accumulate, filterfalse
from typing import NamedTuple

from tree_sitter import Node, Query, QueryCursor

from brains.files.parsed import ImportedName, Reference
from brains.files.text import character_offsets
from brains.languages.definitions import Definition, query_text, text_of
from brains.languages.table import grammar_of

UNKNOWN = "?"

_SELF = frozenset({"self", "cls", "this"})
_LONGEST_QUALIFIER = 200  # in bytes; bounds the work on long chains of calls
_PATH = r"(?:[^\W\d]|[$@])[\w$]*(?:\.[\w$]+)*"
_JOINT = re.compile(r"[?!]+\.\s*|::|\??->|\\|\s+(?:\??\.|\??->)\s*|\.\s+")
_TYPE = re.compile(
    rf"(?:[\s:*&?'\".]|(?:mut|const) )*({_PATH})(?:<.*>)?(?:[\s?'\"*&]|\| ?n\w+)*", re.I
)
_RESULT = re.compile(
    rf"\(?(?:new |await |try |&)*\.?({_PATH})(?:<[^()]*>)?\s*"
    r"(?:\((?:[^()]++|\([^()]*+\))*+\)|\{(?:[^{}]++|\{[^{}]*+\})*+\})\)?\??"
)
_IS_PATH = re.compile(_PATH).fullmatch
_LAST_PART = re.compile(r"(?:(.*)(?:\.|::|\\))?(.*)", re.DOTALL)

_Captures = dict[str, list[Node]]


class _Local(NamedTuple):
    in_force_from: int
    stands_for: str  # as a qualifier
    hides_calls: bool


class _Scope(NamedTuple):
    end: int
    names: dict[str, list[_Local]]


def usages(
    language: str, root: Node, source: bytes, defined: Sequence[Definition]
) -> tuple[tuple[Reference, ...], tuple[ImportedName, ...]]:
    """The references and the imports below `root`, in the order of the source."""
    query = _compiled(language)
    # Not the tree's rows: a repair may have joined lines.
    line_at = partial(bisect_right, [0, *accumulate(map(len, source.splitlines(keepends=True)))])
    nodes: _Captures = defaultdict(list)
    bindings: dict[int, _Captures] = {}
    imports: dict[tuple[int, str], ImportedName] = {}
    names = nodes["reference"]
    for pattern, captures in QueryCursor(query).matches(root):
        if "reference" in captures and len(captures) == 1:  # most of them, so first
            names += captures["reference"]
        elif local := captures.get("local") or captures.get("local.data"):
            bindings.setdefault(local[0].start_byte, {}).update(captures)
        elif "import.module" in captures or "import.path" in captures or "import.name" in captures:
            each = _import(captures, query.pattern_settings(pattern), line_at)
            imports[each.offset, each.name] = each
            nodes["import"] += captures.get("import", ())
        else:
            for capture, captured in captures.items():
                nodes[capture] += captured
    references = _references(nodes, bindings, source, defined, line_at)
    imported = [imports[key] for key in sorted(imports)]
    if not source.isascii():
        at = character_offsets(source, [r.offset for r in references] + [at for at, _ in imports])
        references = [Reference(*each[:-1], at[each.offset]) for each in references]
        imported = [each._replace(offset=at[each.offset]) for each in imported]
    return tuple(references), tuple(imported)


@cache
def _compiled(language: str) -> Query:
    return Query(grammar_of(language), query_text(language, references=True))


def _import(
    captures: _Captures, settings: dict[str, str | None], line_at: Callable[[int], int]
) -> ImportedName:
    def part(role: str) -> str:
        texts = (text_of(node).strip("'\"`<>") for node in captures.get(f"import.{role}", ()))
        return (settings.get("separator") or ".").join(texts) or settings.get(role) or ""

    module, name = re.sub(settings.get("strip") or "$", "", part("module")), part("name")
    if split := _LAST_PART.fullmatch(part("path")) if "import.path" in captures else None:
        module = (settings.get("separator") or ".").join(filter(None, (module, split[1])))
        name = split[2]
    roles = ("import.name", "import.path", "import.alias", "import.module")
    node = next(captures[role][-1] for role in roles if role in captures)
    line, exported = line_at(node.start_byte), "import.export" in captures
    return ImportedName(module, name, part("alias"), exported, line, node.start_byte)


def _references(
    nodes: _Captures,
    bindings: dict[int, _Captures],
    source: bytes,
    defined: Sequence[Definition],
    line_at: Callable[[int], int],
) -> list[Reference]:
    """With offsets in bytes."""
    members = {node.start_byte: node for node in nodes["member"]}
    names = {node.start_byte: node for node in nodes["reference"]} | members
    starts = sorted(names)
    qualifiers: dict[int, Node | None] = dict.fromkeys(members)
    for node in nodes["qualifier"]:
        if (at := bisect_left(starts, node.end_byte)) < len(starts):
            qualifiers[starts[at]] = node
    left_out: set[int] = set()
    for first, last in (node.byte_range for node in nodes["import"] + nodes["ignore"]):
        left_out.update(starts[bisect_left(starts, first) : bisect_left(starts, last)])
    left_out.update(_defining_names(defined, names, starts, source))
    scopes = _Scopes(nodes["local.scope"])
    for start in sorted(bindings.keys() - left_out):
        scopes.bind(start, bindings[start])
    left_out.update(bindings)
    called = {node.end_byte for node in nodes["reference.call"]}
    found = []
    for start in filterfalse(left_out.__contains__, starts):
        end = names[start].end_byte
        name, qualifier = source[start:end].decode(), ""
        if start in qualifiers:
            qualifier = _qualifier(qualifiers[start], source, scopes)
        elif name in _SELF or (
            (local := scopes.find(name, start)) and (local.hides_calls or end not in called)
        ):
            continue
        elif "." in name:  # one token in Elixir
            qualifier, _, name = name.rpartition(".")
        if name:
            kind = "call" if end in called else "reference"
            found.append(Reference(name, qualifier, kind, line_at(start), start))
    return found


def _defining_names(
    defined: Sequence[Definition], names: dict[int, Node], starts: list[int], source: bytes
) -> Iterator[int]:
    """Where each definition has its own name. If the query did not say, that is its first use."""
    for definition in defined:
        if definition.name_end:
            last = starts[bisect_left(starts, definition.name_end) - 1] if starts else None
            if last is not None and names[last].end_byte == definition.name_end:
                yield last
            continue
        name = definition.name.rpartition(".")[2].encode()
        for at in range(bisect_left(starts, definition.start_byte), len(starts)):
            if starts[at] >= definition.end_byte or definition.kind == "block":
                break
            if source[starts[at] : names[starts[at]].end_byte] == name:
                yield starts[at]
                break


def _qualifier(node: Node | None, source: bytes, scopes: "_Scopes") -> str:
    if node is None:
        return UNKNOWN
    start, end = node.byte_range
    if end - start > _LONGEST_QUALIFIER:
        return UNKNOWN
    return scopes.expand(_as_qualifier(source[start:end]), start)


@lru_cache(4096)
def _as_qualifier(expression: bytes) -> str:
    text = expression.decode()
    if text.isidentifier():
        return text
    text = _JOINT.sub(".", text).strip(".!?")
    return text if _IS_PATH(text) else _result_of(text)


def _result_of(expression: str) -> str:
    """`Cart()` for `new Cart(a)`, `&Cart{a}` and the like."""
    found = _RESULT.fullmatch(expression)
    return f"{found[1]}()" if found else UNKNOWN


class _Scopes:
    """The local names of each function or block, by byte offset."""

    def __init__(self, nodes: list[Node]) -> None:
        self._starts = [0]
        self._open: list[tuple[_Scope, ...]] = [()]  # from each of those on, the innermost first
        self._bound: set[str] = set()
        for start, end in sorted((node.start_byte, -node.end_byte) for node in nodes):
            around = tuple(scope for scope in self._open[-1][:50] if scope.end > start)
            self._starts.append(start)
            self._open.append((_Scope(-end, {}), *around))

    def _begun(self, at: int) -> tuple[_Scope, ...]:
        """The scopes around an offset, after any that have just ended."""
        return self._open[bisect_right(self._starts, at) - 1]

    def bind(self, at: int, captures: _Captures) -> None:
        if (scope := next((each for each in self._begun(at) if each.end > at), None)) is None:
            return
        name = text_of((captures.get("local") or captures["local.data"])[0])
        (value,) = captures.get("local.value", [None])
        stands_for = UNKNOWN
        if declared := captures.get("local.type"):
            found = _TYPE.fullmatch(_JOINT.sub(".", text_of(declared[0])))
            stands_for = f"{found[1]}()" if found else UNKNOWN
        elif value and (text := text_of(value)).endswith((")", "}", "?")):
            callee, bracket, arguments = re.split(r"([({]|$)", text, maxsplit=1)
            stands_for = self.expand(_result_of(_JOINT.sub(".", callee) + bracket + arguments), at)
        local = _Local(value.end_byte if value else 0, stands_for, "local" in captures)
        scope.names.setdefault(name, []).append(local)
        self._bound.add(name)

    def find(self, name: str, at: int) -> _Local | None:
        """The last binding of a name before an offset."""
        for end, names in self._begun(at) if name in self._bound else ():
            if name in names and end > at:
                for local in reversed(names[name]):
                    if local.in_force_from <= at:
                        return local
        return None

    def expand(self, qualifier: str, at: int) -> str:
        """With what is known of a local variable in place of its name."""
        if qualifier in _SELF:  # most of them, so first
            return qualifier
        first = qualifier.partition(".")[0].removesuffix("()")
        if first.lstrip("$") in _SELF:
            return qualifier.lstrip("$")
        if not (local := self.find(first, at)):
            return UNKNOWN if first.startswith("$") and first != "$" else qualifier
        expanded = local.stands_for + qualifier.removeprefix(first)
        return UNKNOWN if local.stands_for == UNKNOWN or len(expanded) > 200 else expanded
