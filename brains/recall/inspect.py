"""`inspect`: a symbol, a file or a change, with its callers, tests, memories and commits."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from string import ascii_lowercase
from typing import Any

from brains.context import Context
from brains.errors import InvalidInput, NotFound, TooLarge, Unavailable
from brains.files.checkout import SourceFile
from brains.files.paths import key_of
from brains.files.roots import FileKey, Place
from brains.graph.changes import Commit, SymbolChange, changes_since, last_commits
from brains.graph.references import MOST_FILES, Graph, Use, ordered
from brains.graph.resolver import Defined, Module
from brains.index.snapshot import Role, role_of
from brains.languages.file_types import may_have_symbols
from brains.languages.table import is_source_code
from brains.memory.model import Memory
from brains.memory.search import anchored_to, search
from brains.recall.answer import MAX_HITS, MAX_PATH_CHARACTERS, Note
from brains.recall.recall import index_notes

DEFAULT_LIMIT = 50

_SYMBOLS_FOLLOWED = 60  # of those that changed
_SIGNATURE_CHARACTERS = 200


@dataclass(frozen=True, slots=True)
class Inquiry:
    """The arguments of `inspect`. Every interface builds its own from these fields."""

    target: str | None = field(
        default=None, metadata={"description": "A symbol, path::symbol, a file or a folder"}
    )
    since: str | None = field(
        default=None, metadata={"description": "Or a git revision, for what changed since"}
    )
    limit: int = field(default=DEFAULT_LIMIT, metadata={"description": "For each list"})

    def __post_init__(self) -> None:
        given = [each for each in (self.target, self.since) if each and each.strip()]
        if len(given) != 1:
            raise InvalidInput("Give either `target` or `since`.")
        if len(given[0]) > MAX_PATH_CHARACTERS:
            raise TooLarge(f"That is longer than {MAX_PATH_CHARACTERS:,} characters.")
        if not 1 <= self.limit <= MAX_HITS:
            raise InvalidInput(f"`limit` must be from 1 to {MAX_HITS:,}.")


@dataclass(frozen=True, slots=True)
class SymbolOutline:
    root: str
    path: str
    symbol: str
    kind: str
    start_line: int
    end_line: int
    signature: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Inspection:
    """The field names are those of the HTTP interface."""

    definitions: Sequence[SymbolOutline] = ()
    outline: Sequence[SymbolOutline] = ()
    changed: Sequence[SymbolChange] = ()
    callers: Sequence[Use] = ()
    callees: Sequence[Use] = ()
    tests: Sequence[Use] = ()
    memories: Sequence[Memory] = ()
    commits: Sequence[Commit] = ()
    up_to_date: bool = True
    omitted: int = 0
    notes: Sequence[str] = ()


async def inspect(context: Context, inquiry: Inquiry) -> Inspection:
    """Without the ledger it still answers, and says that memory is unavailable."""
    # A brain that is off answers from its last ingest, as a recall does.
    graph = Graph(context.citable)
    if inquiry.since and inquiry.since.strip():
        found, place = await asyncio.to_thread(_of_changes, graph, inquiry.since.strip()), None
    else:
        found, place = await asyncio.to_thread(_of_target, graph, (inquiry.target or "").strip())
    notes = [*index_notes(context), *found.notes, *_search_notes(graph)]
    commits = asyncio.ensure_future(asyncio.to_thread(_commits, graph, place))
    try:
        memories = await _memories(context, place, found.changed)
    except Unavailable as error:
        memories = []
        notes.append(Note("memory_unavailable", f"Memory is unavailable. {error.message}"))
    found = replace(found, memories=memories, commits=await commits, notes=notes)
    return _within(replace(found, up_to_date=context.up_to_date), inquiry.limit)


def _of_target(graph: Graph, target: str) -> tuple[Inspection, Place | None]:
    roots = graph.checkout.roots
    whole = key_of(roots, target)
    if whole and (files := _files_at(graph, whole)):
        return _of_files(graph, whole, files), Place.of(roots, whole)
    found = _definitions(graph, target)
    if len(found) > 1:
        note = f"{target} could be any of these {len(found)}. Ask again with path::symbol."
        return Inspection(
            definitions=list(map(_outlined, found)), notes=[Note("ambiguous", note)]
        ), None
    [(module, symbol)] = found
    callers = graph.callers(found[0])
    inside = [each for each in module.symbols if each.name.startswith(f"{symbol.name}.")]
    return Inspection(
        definitions=[
            _outlined(Defined(module, s)) for s in module.symbols if s.name == symbol.name
        ],
        outline=[_outlined(Defined(module, each)) for each in inside],
        callers=callers,
        callees=graph.callees(found[0]),
        tests=graph.tests(callers),
    ), Place.of(roots, module.key, symbol.name)


def _files_at(graph: Graph, key: FileKey) -> list[FileKey]:
    if key in graph.checkout.snapshot.files:
        return [key]
    return list(graph.paths.files_in(FileKey(key.root, f"{key.path}/".removeprefix("./"))))


def _of_files(graph: Graph, key: FileKey, files: list[FileKey]) -> Inspection:
    """A folder's outline has only what stands at the top of each file."""
    is_a_file, notes = files == [key], []
    if not is_a_file:
        files = [each for each in files if may_have_symbols(each.path)]
    if len(files) > MOST_FILES:
        notes.append(Note("cut", f"The outline is of {MOST_FILES} of {len(files):,} files."))
    if is_a_file and is_source_code(key.path) and not may_have_symbols(key.path):
        notes.append(Note("no_grammar", "Gardener knows no symbols in this file's language."))
    outline = [
        _outlined(Defined(module, symbol))
        for module in filter(None, map(graph.module, files[:MOST_FILES]))
        for symbol in module.symbols
        if is_a_file or symbol.name.rpartition(".")[0] not in module.named
    ]
    importers = graph.importers(*key)
    tests = [use for use in importers if use.in_tests]
    return Inspection(outline=outline, callers=importers, tests=tests, notes=notes)


def _definitions(graph: Graph, target: str) -> list[Defined]:
    """What a name may mean, the product's own first. Raises `NotFound` with the nearest names."""
    path, _, name = target.rpartition("::")
    key = key_of(graph.checkout.roots, path) if path else None
    files = ([key] if key in graph.paths.keys else graph.paths.ending_in(path)) if key else []
    name = re.sub(r"::|#|->", ".", name if files else target).strip("`").removesuffix("()")
    found = [
        each
        for each in graph.definitions(name.rpartition(".")[2])
        if (not files or each.module.key in files) and _answers_to(name, each)
    ]
    if not found:
        raise NotFound(
            f"There is no symbol, file or folder {target!r}.", _nearest(graph, name, files)
        )
    exact = [each for each in found if each.symbol.name == name]
    found = exact if exact and files else found
    return sorted(found, key=lambda each: (role_of(each.module.key.path), each.id))


def _answers_to(name: str, defined: Defined) -> bool:
    module = re.sub(r"(?:/__init__|/index|/mod)?\.\w+$", "", defined.module.key.path)
    homes = (home.replace("/", ".") for home in (module, module.rpartition("/")[0]))
    return any(f".{home}.{defined.symbol.name}".endswith(f".{name}") for home in homes)


def _nearest(graph: Graph, name: str, files: list[FileKey]) -> str:
    checkout, short = graph.checkout, name.rpartition(".")[2][:60]
    typos = {
        short[:at] + letter + short[at + dropped :]
        for at in range(len(short) + 1)
        for dropped in (0, 1)
        for letter in ["", *ascii_lowercase]
    }
    keys = files or [
        *checkout.resembling(name, 8),
        *(key for each in sorted(typos) for key in checkout.defining(each)[:3]),
    ]
    modules: Iterable[Module] = filter(None, map(graph.module, dict.fromkeys(keys[:30])))
    known = {
        s.short_name: Place.of(checkout.roots, m.key, s.name) for m in modules for s in m.symbols
    }
    near = [str(known[each]) for each in get_close_matches(short, known, n=5, cutoff=0.5)]
    near += [each.path for each in checkout.named(name.rpartition("/")[2])[:5]]
    return f"Nearest: {', '.join(near)}" if near else "`recall` finds code by what it does."


def _of_changes(graph: Graph, since: str) -> Inspection:
    changed, left_out = changes_since(graph.checkout, since)
    notes = [Note("cut", f"{left_out:,} more changed files were not compared.")] * bool(left_out)
    named = [change for change in changed if change.symbol]
    if len(named) > _SYMBOLS_FOLLOWED:
        notes.append(
            Note("cut", f"Callers are those of {_SYMBOLS_FOLLOWED} of the changed symbols.")
        )
    callers: set[Use] = set()
    own_tests = []
    for change in sorted(named, key=lambda each: each.change == "added")[:_SYMBOLS_FOLLOWED]:
        key, name = FileKey(change.root, change.path), change.symbol or ""
        module = graph.module(key)
        if module and (symbol := module.named.get(name)):
            callers.update(graph.callers(Defined(module, symbol)))
            if role_of(key.path) == Role.TEST and symbol.kind in ("function", "method"):
                own_tests.append(Use(*key, name, symbol.start_line, "reference", True))
        else:
            callers.update(graph.left_behind(key, name))
    tests = [*own_tests, *graph.tests(ordered(callers))]
    return Inspection(changed=changed, callers=ordered(callers), tests=tests, notes=notes)


def _outlined(defined: Defined) -> SymbolOutline:
    module, symbol = defined
    signature = " ".join(defined.heading.split()) if symbol.kind != "section" else ""
    return SymbolOutline(
        *module.key,
        symbol.name,
        symbol.kind,
        symbol.start_line,
        symbol.end_line,
        signature[:_SIGNATURE_CHARACTERS],
    )


def _commits(graph: Graph, place: Place | None) -> list[Commit]:
    if place is None:
        return []
    key = place.key(graph.checkout.roots)
    root = next(root for root in graph.checkout.roots if root.name == key.root)
    file = graph.checkout.file(key) if place.symbol else None
    return last_commits(
        root, key.path, file if isinstance(file, SourceFile) else None, place.symbol
    )


async def _memories(
    context: Context, place: Place | None, changed: Sequence[SymbolChange]
) -> list[Memory]:
    """Those about the place, or else those that the changes touch or refute."""
    roots = context.checkout.roots
    if place is None:
        paths = {str(Place.of(roots, FileKey(each.root, each.path))) for each in changed}
        cited = [memory for path in sorted(paths) for memory in await anchored_to(context, path)]
        found = [memory for memory in cited if memory.support in ("refuted", "touched")]
        found.sort(key=lambda memory: memory.support != "refuted")
    else:
        found = await anchored_to(context, str(place._replace(symbol=None)))
    if place and place.symbol:
        short = place.symbol.rpartition(".")[2]
        if not short.isalpha() or not short[1:].islower():  # a plain word says too little
            found += [match.memory for match in await search(context, short)]
        found = [memory for memory in found if _is_about(memory, place.symbol)]
    return list({memory.id: memory for memory in found}.values())


def _is_about(memory: Memory, symbol: str) -> bool:
    cited = (f"{anchor.symbol}." for anchor in memory.anchors if anchor.symbol)
    is_cited = any(each.startswith(f"{symbol}.") or f"{symbol}.".startswith(each) for each in cited)
    return is_cited or bool(re.search(rf"\b{re.escape(symbol.rpartition('.')[2])}\b", memory.text))


def _search_notes(graph: Graph) -> list[Note]:
    notes = [
        Note("cut", f"More than {MOST_FILES} files use the name {name}, and only those were read.")
        for name in sorted(graph.unsearched)
    ]
    if graph.callers_not_followed:
        notes.append(Note("cut", "More tests may reach it through callers that were not followed."))
    return notes


def _within(found: Inspection, limit: int) -> Inspection:
    lists = {
        each.name: getattr(found, each.name)
        for each in fields(found)
        if each.name not in ("up_to_date", "omitted", "notes")
    }
    cut = {name: len(items) - limit for name, items in lists.items() if len(items) > limit}
    said = ", ".join(f"{count:,} of {name}" for name, count in cut.items())
    notes = [*found.notes, *[Note("cut", f"`limit` left out {said}.")] * bool(cut)]
    kept: dict[str, Any] = {name: list(items[:limit]) for name, items in lists.items()}
    return replace(found, **kept, omitted=sum(cut.values()), notes=notes)
