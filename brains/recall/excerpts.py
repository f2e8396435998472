"""The lines of a hit that are worth an agent's tokens: those that match, or a class's outline."""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal, NamedTuple

from brains.files.parsed import Symbol
from brains.files.roots import FileKey
from brains.graph.resolver import Defined, Resolver
from brains.index.snapshot import IndexCheckout
from brains.index.terms import query_terms
from brains.recall.answer import Hit
from brains.recall.budget import around_match, match_scores

_ROOMS = (1600, 700, 500)  # bytes for each of the best hits in files; the others get one line
_LINE_BYTES = 160
_ONLY_LINE_BYTES = 90
_NUMBER_BYTES = 6  # what a line's number and its end add to it
_TYPES = ("class", "type", "module")
_FIELDS = ("constant", "variable")


class Line(NamedTuple):
    number: int
    text: str


class DefinitionLines(NamedTuple):
    """Some lines of a definition that ends at `end_line`, in order."""

    form: Literal["shortened", "outline", "line"]
    lines: Sequence[Line]
    end_line: int | None
    more_members: int = 0  # that an outline has no room for


def excerpts(
    checkout: IndexCheckout, query: str, hits: Sequence[Hit], *, brief: bool
) -> list[DefinitionLines | None]:
    """For each hit, what to show in place of its text. None where the text itself is best."""
    terms, rooms, resolver = query_terms(query), iter(_ROOMS), Resolver(checkout)

    def excerpt(hit: Hit) -> DefinitionLines | None:
        if hit.id:
            return None
        room = next(rooms, 0) if brief else _ROOMS[0]
        defined = _defined(resolver, hit)
        members = _members(defined, hit) if defined else []
        if not room:
            return _one_line(hit, terms, members)
        if defined and members:
            outline = _outline(hit, defined, terms, members, room)
            return outline if brief else _with_all_lines(hit, outline)
        is_long = brief and len(hit.text.encode()) > room
        return _matching(hit, defined, terms, room) if is_long else None

    return [*map(excerpt, hits)]


def _defined(resolver: Resolver, hit: Hit) -> Defined | None:
    """The definition that begins in the hit."""
    module = resolver.module(FileKey(hit.root or "", hit.path or "")) if hit.symbol else None
    lines = range(hit.start_line or 0, (hit.end_line or 0) + 1)
    for symbol in module.symbols if module else ():
        if module and symbol.name == hit.symbol and symbol.start_line in lines:
            return Defined(module, symbol)
    return None


def _members(defined: Defined, hit: Hit) -> list[Defined]:
    """Those of a class that come after the hit."""
    module, symbol = defined
    return [
        Defined(module, each)
        for each in (module.symbols if symbol.kind in _TYPES else ())
        if each.start_line > (hit.end_line or 0) and each.name.rpartition(".")[0] == symbol.name
    ]


def _outline(
    hit: Hit, defined: Defined, terms: Collection[int], members: Sequence[Defined], room: int
) -> DefinitionLines:
    """Signatures if all of them fit, or else names: those that match, then the public methods."""
    signatures = [
        Line(each.symbol.start_line, f"  {' '.join(each.heading.split())[:_LINE_BYTES]}")
        for each in members
    ]
    terms = set(terms).difference(query_terms(defined.symbol.name))  # it is named all over its text
    top = _matching(hit, defined, terms, max(room // 4, room - _size(signatures))).lines
    room -= _size(top)
    listed, left_out = signatures, 0
    if _size(signatures) > room:
        first_of_name = {each.symbol.name: each.symbol for each in reversed(members)}
        symbols = sorted(first_of_name.values(), key=_interest)
        names = [Line(each.start_line, f"  {each.short_name}") for each in symbols]
        scores = match_scores([name.text for name in names], terms)
        order = sorted(range(len(names)), key=lambda at: -scores[at])
        listed = _taken((names[at] for at in order), room)
        left_out = len(names) - len(listed)
    end_line = max(each.symbol.end_line for each in members)
    return DefinitionLines("outline", [*top, *listed], end_line, left_out)


def _interest(member: Symbol) -> tuple[bool, bool, int]:
    return member.short_name.startswith("_"), member.kind in _FIELDS, member.start_line


def _with_all_lines(hit: Hit, outline: DefinitionLines) -> DefinitionLines:
    members = [line for line in outline.lines if line.number > (hit.end_line or 0)]
    return outline._replace(lines=[*_lines(hit), *members])


def _matching(
    hit: Hit, defined: Defined | None, terms: Collection[int], room: int
) -> DefinitionLines:
    """The line that names the definition, those that match, and then those that follow them."""
    lines = _lines(hit)
    scores = match_scores([line.text for line in lines], terms)
    named_on = defined and defined.module.text.count("\n", 0, defined.named_at) + 1
    heading = [at for at, line in enumerate(lines) if line.number == named_on]
    best = sorted((at for at, score in enumerate(scores) if score), key=lambda at: -scores[at])
    wanted = heading + best or [0]
    order = wanted + [at + step for step in range(1, len(lines)) for at in wanted[:2]]
    shown = (lines[at] for at in dict.fromkeys(order) if at < len(lines))
    kept = _taken((_cut(line, terms, _LINE_BYTES) for line in shown), room)
    return DefinitionLines("shortened", kept, hit.end_line)


def _one_line(hit: Hit, terms: Collection[int], members: Sequence[Defined]) -> DefinitionLines:
    if members:
        names = ", ".join(dict.fromkeys(each.symbol.short_name for each in members))
        line = Line(members[0].symbol.start_line, names)
        end_line = max(each.symbol.end_line for each in members)
        return DefinitionLines("line", [_cut(line, (), _ONLY_LINE_BYTES)], end_line)
    lines = _lines(hit)
    scores = match_scores([line.text for line in lines], terms)
    number, text = lines[scores.index(max(scores))]
    return DefinitionLines(
        "line", [_cut(Line(number, text.strip()), terms, _ONLY_LINE_BYTES)], hit.end_line
    )


def _lines(hit: Hit) -> list[Line]:
    numbered = enumerate(hit.text.split("\n"), hit.start_line or 1)
    lines = [Line(number, text) for number, text in numbered if text.strip()]
    return lines or [Line(hit.start_line or 1, "")]


def _cut(line: Line, terms: Collection[int], room: int) -> Line:
    if len(line.text.encode()) <= room:
        return line
    part = around_match(line.text, room, terms)
    before, after = not line.text.startswith(part), not line.text.endswith(part)
    return Line(line.number, "…" * before + part + "…" * after)


def _taken(wanted: Iterable[Line], room: int) -> list[Line]:
    """The first of these that the room holds, and at least one, in the order of the file."""
    kept: list[Line] = []
    for line in wanted:
        if (room := room - _size([line])) < 0 and kept:
            break
        kept.append(line)
    return sorted(kept)


def _size(lines: Iterable[Line]) -> int:
    return sum(len(line.text.encode()) + _NUMBER_BYTES for line in lines)
