"""From a reference as people write it to the one thing that it names."""

import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import NamedTuple, TypeVar

from brains.anchors import parsing
from brains.anchors.evidence import AnchorForm
from brains.errors import InvalidInput, Unavailable
from brains.files.checkout import Checkout, Parser, SourceFile, Unchecked
from brains.files.parsed import Symbol, Unreadable
from brains.files.paths import key_of
from brains.files.roots import FileKey, Place
from brains.languages import data
from brains.languages.file_types import file_type, language_in, source_of

T = TypeVar("T")

_LINES = re.compile(r"(?P<path>.+?)(?::|#L)(?P<first>\d{1,9})(?:[-–]L?(?P<last>\d{1,9}))?")
_FORMS = "Cite src/a.py, src/a.py::Class.method, src/a.py:10-20 or docs/a.md#Heading."


@dataclass(frozen=True, slots=True)
class Target:
    """Something in a checkout that can be cited. A folder's path ends in "/"."""

    form: AnchorForm
    key: FileKey
    symbol: str | None = None
    lines: tuple[int, int] | None = None


class Ref(NamedTuple):
    """A reference taken apart. At most one of the last three is set."""

    path: str
    symbol: str | None = None
    heading: str | None = None
    lines: tuple[int, int] | None = None


def parse(ref: str) -> Ref:
    path, named, symbol = ref.partition("::")
    if named and "#" not in path:
        return Ref(path, symbol=symbol.strip())
    if (lines := _LINES.fullmatch(ref)) and "#" not in lines["path"]:
        return Ref(lines["path"], lines=(int(lines["first"]), int(lines["last"] or lines["first"])))
    path, titled, heading = ref.partition("#")
    return Ref(path, heading=heading.strip()) if titled else Ref(ref)


def resolve(checkout: Checkout, ref: str) -> Target:
    """Raises `InvalidInput` with the nearest candidates, or `Unavailable` if it cannot be told."""
    ref = ref.strip()
    whole = key_of(checkout.roots, ref)
    is_file = whole and isinstance(checkout.digest(whole), str)  # a name may hold ":" or "#"
    parts = Ref(ref) if is_file else parse(ref)
    if not parts.path:
        raise InvalidInput(f"The anchor {ref!r} names no file.", _FORMS)
    key = key_of(checkout.roots, parts.path)
    if key is None:
        raise InvalidInput(f"The anchor {ref!r} is outside this brain's roots.", _FORMS)
    if checkout.digest(key) is None and parts == Ref(ref):
        folder = FileKey(key.root, key.path + "/")
        if file_in(checkout, folder):
            return Target("mention", folder)
    return inside(readable(checkout, key), parts)


def files_in(checkout: Checkout, folder: FileKey) -> Iterable[FileKey]:
    root, prefix = folder
    return (key for key in checkout.paths() if key.path.startswith(prefix) and key.root == root)


def exists(checkout: Checkout, key: FileKey) -> bool:
    """Whether the file is known to be there."""
    digest = checkout.digest(key)
    return digest.exists if isinstance(digest, Unchecked) else digest is not None


def file_in(checkout: Checkout, folder: FileKey) -> FileKey | None:
    """A file that shows the folder to exist; if none is known to, one that may."""
    doubtful = None
    for key in files_in(checkout, folder):
        if exists(checkout, key):
            return key
        doubtful = doubtful or key
    return doubtful


def readable(checkout: Checkout, key: FileKey) -> SourceFile:
    """The file, or the error that says why it cannot be cited."""
    file = checkout.file(key)
    if isinstance(file, SourceFile):
        return file
    shown = Place.of(checkout.roots, key)
    if isinstance(file, Unchecked):
        raise Unavailable(
            f"{shown} cannot be cited now: {file.reason}.", "`gardener files` shows its state."
        )
    if not checkout.settled:
        raise Unavailable(f"{shown} has not been read yet, if it exists.", "Try again shortly.")
    name = posixpath.basename(key.path)
    alike = checkout.named(name) or _similarly_named(checkout, name)
    paths = [str(Place.of(checkout.roots, other)) for other in alike]
    raise _refusal(f"There is no file {shown} in this brain.", _nearest(str(shown), paths, 0))


class NotParsed(Unavailable):
    """A file that ran past the parser's limits or crashed it, or for which no worker was had."""

    def __init__(self, path: str, cause: str) -> None:
        self.reason = f"{path} could not be parsed: {cause}"
        super().__init__(
            f"{self.reason}.", "Name the file in the text, without citing its content."
        )


def parsed(parser: Parser, question: Callable[..., T], path: str, text: str, *args: object) -> T:
    """As `Parser.run`, with one error for every way in which that can fail."""
    try:
        return parser.run(question, path, text, *args)
    except (Unreadable, Unavailable) as failure:
        raise NotParsed(path, str(failure).removesuffix(".")) from failure


def _similarly_named(checkout: Checkout, name: str) -> list[FileKey]:
    names = {posixpath.basename(key.path) for key in checkout.paths()}
    return [key for near in _nearest(name, names) for key in checkout.named(near)]


def inside(file: SourceFile, ref: Ref) -> Target:
    """The part of `file` that `ref` names."""
    if ref.lines:
        return _range(file, *ref.lines)
    name = ref.heading if ref.symbol is None else ref.symbol
    if name is None:
        return Target("file", file.key)
    if data.is_data(file.key.path):
        return _key(file, name)
    if not file.symbols and _has_no_grammar(file):
        raise InvalidInput(
            f"Gardener has no grammar for the language of {file.key.path}, so it finds no symbols.",
            f"Cite its lines, as {file.key.path}:10-20, or the whole file.",
        )
    found = symbols_called(file.symbols, name) or sections_called(file.symbols, name)
    names = sorted({symbol.name for symbol in found})
    if len(names) == 1:
        return Target("heading" if found[0].kind == "section" else "symbol", file.key, names[0])
    if names:
        message = f"{name!r} could be any of {len(names)} things in {file.key.path}."
    else:
        message = f"There is no {name!r} in {file.key.path}."
    by_short_name = {symbol.short_name: symbol.name for symbol in file.symbols}
    spellings = by_short_name | {symbol.name: symbol.name for symbol in file.symbols}
    near = names[:5] or dict.fromkeys(spellings[close] for close in _nearest(name, spellings, 0.3))
    joint = "::" if ref.heading is None else "#"
    raise _refusal(message, [f"{file.key.path}{joint}{other}" for other in near])


def _has_no_grammar(file: SourceFile) -> bool:
    path = file.key.path
    return source_of(file_type(path)) == "code" and not language_in(path, file.text)


def symbols_called(symbols: Sequence[Symbol], name: str) -> list[Symbol]:
    """The definitions with this name, or failing that, those whose qualified name ends in it."""
    dotted = re.sub(r"::|#", ".", name.removesuffix("()"))
    exact = [symbol for symbol in symbols if symbol.name in (name, dotted)]
    return exact or [s for s in symbols if s.kind != "section" and s.name.endswith(f".{dotted}")]


def sections_called(symbols: Sequence[Symbol], heading: str) -> list[Symbol]:
    """The sections with this heading, in any case or as the fragment of a link."""
    wanted = _letters(heading)
    return [s for s in symbols if s.kind == "section" and wanted and _letters(s.name) == wanted]


def _letters(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).casefold()


def _range(file: SourceFile, first: int, last: int) -> Target:
    lines = file.text.removesuffix("\n").split("\n")
    if not 1 <= first <= last <= len(lines):
        raise InvalidInput(
            f"{file.key.path} has no lines {first}-{last}.", f"Its lines are 1-{len(lines)}."
        )
    filled = [number for number in range(first, last + 1) if lines[number - 1].strip()]
    if not filled:
        raise InvalidInput(f"Lines {first}-{last} of {file.key.path} are blank.", _FORMS)
    return Target("range", file.key, lines=(filled[0], filled[-1]))


def _key(file: SourceFile, name: str) -> Target:
    path = file.key.path
    if parsed(file.parser, parsing.value_at, path, file.text, name):
        return Target("key", file.key, name)
    near = parsed(file.parser, parsing.keys_like, path, file.text, name)
    raise _refusal(f"There is no key {name!r} in {path}.", [f"{path}::{key}" for key in near])


def _nearest(wanted: str, known: Iterable[str], likeness: float = 0.6) -> list[str]:
    return get_close_matches(wanted[:200], list(known), n=3, cutoff=likeness)


def _refusal(message: str, candidates: Sequence[str]) -> InvalidInput:
    return InvalidInput(message, f"Nearest: {', '.join(candidates)}" if candidates else _FORMS)
