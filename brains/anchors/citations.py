"""The citations in a text's own words. Only what resolves to exactly one place counts."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from brains.anchors import references, wording
from brains.anchors.comparing import Span, spans, text_of, view_of, vocabulary
from brains.anchors.references import Target
from brains.anchors.wording import Term, is_code_like, quoted, terms, words
from brains.errors import GardenerError
from brains.files.checkout import Checkout, SourceFile
from brains.files.parsed import Symbol
from brains.files.paths import key_of
from brains.files.roots import FileKey
from brains.languages.table import language_of

_MOST_TERMS = 200
_MOST_FILES = 24  # a name that more files define is not looked up
_NOT_THE_PRODUCT = re.compile(
    r"(?:^|/)(?:tests?|__tests__|specs?|testdata|fixtures|examples?|samples?|docs?|vendor"
    r"|third_party|benchmarks?|scripts?)/|[._](?:test|spec)\.\w+$|(?:^|/)test_"
)


class Mention(NamedTuple):
    """`path` is how the text gives the file, if it does."""

    ref: str
    target: Target
    path: str | None = None


def citations(
    checkout: Checkout,
    text: str,
    given: Sequence[FileKey] = (),
    folder: str = "",
    *,
    wary: bool = False,
) -> list[Mention]:
    """`given` are files cited beside the text, and `folder` is where a file with the text lies.

    If `wary`, a name without its file must look like code, and be no test's or example's.
    """
    found = terms(text)[:_MOST_TERMS]
    by_path = [c for t in found if t.kind != "name" and (c := _path(checkout, t, folder))]
    paths = {c.ref for c in by_path}
    files = dict.fromkeys(given) | {c.target.key: c.path for c in by_path}
    by_name = [
        citation
        for term in found
        if term.kind == "name" and term.text not in paths
        if (citation := _name(checkout, term, files, wary))
    ]
    closer = {c.target.key for c in [*by_path, *by_name] if c.target.form != "mention"}
    kept = [c for c in by_path if c.target.form != "mention" or c.target.key not in closer]
    return list({c.target: c for c in [*kept, *by_name]}.values())


def _path(checkout: Checkout, term: Term, folder: str) -> Mention | None:
    ref = references.parse(term.text)
    key = _key(checkout, term._replace(text=ref.path), folder)
    if key is None:
        return None
    if ref != references.Ref(ref.path) and isinstance(file := checkout.file(key), SourceFile):
        try:
            return Mention(term.text, references.inside(file, ref), ref.path)
        except GardenerError:
            pass  # the file is still mentioned
    return Mention(term.text, Target("mention", key), ref.path)


def spellings(checkout: Checkout, term: Term, folder: str) -> list[FileKey]:
    """Where a path may point: below the text's own folder, or below the root."""
    paths = [posixpath.join(folder, term.text), term.text]
    if term.text.startswith("@"):  # how Claude Code and Cursor include a file
        paths += [posixpath.join(folder, term.text[1:]), term.text[1:]]
    if term.text.startswith("/") and "." in posixpath.basename(term.text):  # not a URL's route
        paths.append(term.text.lstrip("/"))
    if term.kind == "link":
        paths = [term.text.lstrip("/") if term.text.startswith("/") else paths[0], term.text]
    keys = (key_of(checkout.roots, path) for path in dict.fromkeys(paths))
    return [key for key in keys if key and key.path != "."]


def _key(checkout: Checkout, term: Term, folder: str) -> FileKey | None:
    for key in spellings(checkout, term, folder):
        if references.exists(checkout, key) and not term.text.endswith("/"):
            return key
        as_folder = FileKey(key.root, key.path + "/")
        if "/" in term.text and references.file_in(checkout, as_folder):
            return as_folder
    ending = [] if term.kind == "link" else ending_in(checkout, term.text)
    below = [key for key in ending if key.path.startswith(f"{folder}/")]
    return _only(below or ending)


def ending_in(checkout: Checkout, path: str) -> list[FileKey]:
    """The files, or the folders if `path` ends in "/", that this is the end of the path of."""
    tail = f"/{path}"
    if not path.endswith("/"):
        return [key for key in checkout.named(posixpath.basename(path)) if key.path.endswith(tail)]
    holding = (key for key in checkout.paths() if tail in key.path)
    return list({FileKey(key.root, key.path.partition(tail)[0] + tail) for key in holding})


def _only(keys: Sequence[FileKey]) -> FileKey | None:
    return keys[0] if len(keys) == 1 else None


def _name(
    checkout: Checkout, term: Term, files: dict[FileKey, str | None], wary: bool
) -> Mention | None:
    """A symbol in a file that the text names; if it is in backticks, in any file."""
    name = term.text.removesuffix("()").replace("::", ".").replace("#", ".")
    found = _defined(checkout, list(files), name)
    is_a_word = term.text.islower() and not is_code_like(term.text)
    if not found and term.marked and not (wary and is_a_word):
        keys = _homes(checkout, name)
        found = _defined(checkout, keys, name) if len(keys) <= _MOST_FILES else set()
    if len(found) != 1:
        return None
    target = found.pop()
    if wary and target.key not in files and _NOT_THE_PRODUCT.search(target.key.path):
        return None
    return Mention(term.text, target, files.get(target.key))


def defined_in(checkout: Checkout, short_name: str) -> list[FileKey]:
    """The code files that define a name. A document's heading is no definition."""
    return [key for key in checkout.defining(short_name) if language_of(key.path)]


def _homes(checkout: Checkout, name: str) -> Sequence[FileKey]:
    *qualifiers, short = name.split(".")
    keys = defined_in(checkout, short)
    if qualifiers and len(keys) > _MOST_FILES:
        owners = set(checkout.defining(qualifiers[-1]))
        return [key for key in keys if key in owners or qualifiers[-1] in key.path]
    return keys


def _defined(checkout: Checkout, keys: Sequence[FileKey], name: str) -> set[Target]:
    found: set[Target] = set()
    for key in keys:
        file = None if key.path.endswith("/") else checkout.file(key)
        if isinstance(file, SourceFile):
            called = [symbol for symbol in file.symbols if _answers_to(name, key.path, symbol)]
            exact = [symbol for symbol in called if symbol.name == name]
            found.update(Target("symbol", key, symbol.name) for symbol in exact or called)
    return found


def _answers_to(name: str, path: str, symbol: Symbol) -> bool:
    """`name` may be qualified by the symbol's module or package as well as by its class."""
    if symbol.kind == "section" or not name.endswith(symbol.short_name):
        return False
    package, module = posixpath.dirname(path), posixpath.splitext(path)[0]
    homes = (f".{home.replace('/', '.')}.{symbol.name}" for home in (module, package))
    return any(qualified.endswith(f".{name}") for qualified in homes)


def constants(file: SourceFile, target: Target, text: str) -> Iterator[Target]:
    """The constants of its file that cited code uses, and whose value the text states."""
    view = view_of(file)
    places = spans(view, target)
    written = vocabulary(text_of(view, target))
    for symbol in view.symbols:
        if symbol.kind not in ("constant", "variable") or symbol.short_name not in written:
            continue
        if any(start <= symbol.start < end for start, end in places):
            continue
        names = {symbol.short_name, *vocabulary(target.symbol or "")}  # naming one states no value
        source = view.text[symbol.start : symbol.end]
        value = view.form(Span(symbol.start, symbol.end)).words - names - _fragments(source, text)
        if wording.stated(text, value, source) and any(
            symbol.short_name in view.form(span).words for span in places
        ):
            yield Target("symbol", file.key, symbol.name)


def _fragments(source: str, text: str) -> set[str]:
    """The plain words of strings that the text does not give whole: they may agree by chance."""
    whole = {word for piece in quoted(source) if piece in text for word in words(piece)}
    plain = {word for piece in quoted(source) for word in words(piece) if not is_code_like(word)}
    return plain - whole
