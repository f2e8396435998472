"""What git says of a checkout's symbols: which differ from a revision, and who last changed one."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from brains.anchors.checkouts import GitRevision, Readings
from brains.anchors.comparing import Span, view_of
from brains.anchors.references import NotParsed
from brains.claims.code import Code, CodeToken, significant
from brains.errors import InvalidInput
from brains.files.checkout import SourceFile
from brains.files.git import git, git_line
from brains.files.parsed import Symbol
from brains.files.roots import FileKey, Root
from brains.files.text import decode
from brains.index.snapshot import IndexCheckout

MOST_FILES = 300  # that are compared symbol by symbol

_COMMITS = 3
_INDEX_ENTRY = re.compile(
    rb"\d+ (?P<blob>\w+) \d\t(?P<path>[^\0]*)\0.*\n  mtime: (?P<s>\d+):(?P<ns>\d+)\n.*\n.*\n"
    rb"  size: (?P<size>\d+).*\n"
)


@dataclass(frozen=True, slots=True)
class SymbolChange:
    """`symbol` is None for a change to a file as a whole, or outside its definitions."""

    root: str
    path: str
    symbol: str | None
    change: Literal["added", "edited", "moved", "removed"]


@dataclass(frozen=True, slots=True)
class Commit:
    commit: str
    date: datetime
    subject: str


def changes_since(checkout: IndexCheckout, since: str) -> tuple[list[SymbolChange], int]:
    """What differs from a revision, formatting aside, and how many files were not compared."""
    commits = {root: _commit(root, since) for root in checkout.roots}
    if not any(commits.values()):
        raise InvalidInput(
            f"Git knows no revision {since!r} here.", "Give a commit, a branch or a tag, or HEAD."
        )
    changes: list[SymbolChange] = []
    left_out = 0
    for root, commit in commits.items():
        if commit:
            revision = GitRevision(root, commit, Readings(checkout.parser))
            keys = _differing(checkout, revision)
            left_out += max(0, len(keys) - MOST_FILES)
            changes += _compared(checkout, revision, keys[:MOST_FILES])
    return changes, left_out


def last_commits(root: Root, path: str, file: SourceFile | None, name: str | None) -> list[Commit]:
    """The last commits that changed a symbol of `file`, or else a whole file or folder."""
    scope = ["--", path or "."]
    if file and name:
        committed = git(root.path, "cat-file", "blob", f"HEAD:./{path}")
        if committed is not None and decode(committed) != file.text:
            old = GitRevision(root, "HEAD", Readings(file.parser), [path]).file(file.key)
            file = old if isinstance(old, SourceFile) else None
        symbols = file.symbols if file and committed is not None else ()
        scope = [f"-L{s.start_line},{s.end_line}:{path}" for s in symbols if s.name == name]
    options = (f"-{_COMMITS}", "-s", "--no-textconv", "--no-ext-diff", "--format=%H %cI %s")
    listed = git(root.path, "log", *options, *scope) if scope else None
    rows = re.findall(r"(?m)^(\w{40,}) (\S+) (.*)", (listed or b"").decode(errors="replace"))
    return [Commit(id, datetime.fromisoformat(date), subject) for id, date, subject in rows]


def _commit(root: Root, revision: str) -> str | None:
    if not revision.isprintable():
        return None
    asked = f"{revision}^{{commit}}"
    return git_line(root.path, "rev-parse", "--verify", "--quiet", "--end-of-options", asked)


def _differing(checkout: IndexCheckout, revision: GitRevision) -> list[FileKey]:
    """The files that may differ. `git diff` would tell, but it runs the repository's filters."""
    [root] = revision.roots
    files = {
        key: record for key, record in checkout.snapshot.files.items() if key.root == root.name
    }
    same = set()
    for entry in _INDEX_ENTRY.finditer(git(root.path, "ls-files", "-s", "--debug", "-z") or b""):
        key = FileKey(root.name, os.fsdecode(entry["path"]))
        seen = int(entry["size"]), int(entry["s"]) * 10**9 + int(entry["ns"])
        stat = files[key].stat if key in files else None
        if stat and seen == (stat.size, stat.mtime_ns):
            digest = revision.digest(key)
            if digest == entry["blob"].decode() or (digest and not isinstance(digest, str)):
                same.add(key)
        elif stat is None and os.path.lexists(root.path / key.path):  # Gardener ignores it
            same.add(key)
    return sorted({*files, *revision.paths()} - same)


def _compared(
    checkout: IndexCheckout, revision: GitRevision, keys: list[FileKey]
) -> Iterator[SymbolChange]:
    added: list[tuple[SourceFile, Symbol]] = []
    removed: dict[str, list[tuple[SourceFile, Symbol]]] = defaultdict(list)
    for key in keys:
        old, new = revision.file(key), checkout.file(key)
        before, after = _symbols(old), _symbols(new)
        if isinstance(old, SourceFile) and isinstance(new, SourceFile) and old.text != new.text:
            for name in sorted(before.keys() & after.keys(), key=lambda name: after[name][0].start):
                if _is_edited(old, before[name], new, after[name]):
                    yield SymbolChange(*key, name, "edited")
            if _own_tokens(old, None) != _own_tokens(new, None):
                yield SymbolChange(*key, None, "edited")
        elif (old is None) != (new is None) and not before and not after:
            yield SymbolChange(*key, None, "removed" if old else "added")
        if isinstance(new, SourceFile) and (old is None or isinstance(old, SourceFile)):
            added += [(new, each[0]) for name, each in after.items() if name not in before]
        if isinstance(old, SourceFile) and (new is None or isinstance(new, SourceFile)):
            for name in before.keys() - after.keys():
                removed[name].append((old, before[name][0]))
    for file, symbol in added:
        was = removed[symbol.name]
        source = next((each for each in was if _same(each[0], [each[1]], file, [symbol])), None)
        if source:
            was.remove(source)
        yield SymbolChange(*file.key, symbol.name, "moved" if source else "added")
    gone = (SymbolChange(*f.key, s.name, "removed") for each in removed.values() for f, s in each)
    yield from sorted(gone, key=lambda change: (change.path, change.symbol))


def _symbols(file: object) -> dict[str, list[Symbol]]:
    named = defaultdict(list)
    for symbol in file.symbols if isinstance(file, SourceFile) else ():
        if symbol.kind != "section":
            named[symbol.name].append(symbol)
    return named


def _is_edited(old: SourceFile, was: list[Symbol], new: SourceFile, now: list[Symbol]) -> bool:
    """A class is not edited by an edit of its method."""
    if _same(old, was, new, now):
        return False
    is_a_container = now[0].kind in ("class", "type", "module")
    return not is_a_container or _own_tokens(old, was[0]) != _own_tokens(new, now[0])


def _same(old: SourceFile, was: list[Symbol], new: SourceFile, now: list[Symbol]) -> bool:
    if [old.text[s.start : s.end] for s in was] == [new.text[s.start : s.end] for s in now]:
        return True
    try:
        before = [view_of(old).form(Span(s.start, s.end)).digest for s in was]
        return before == [view_of(new).form(Span(s.start, s.end)).digest for s in now]
    except NotParsed:
        return False


def _own_tokens(file: SourceFile, outer: Symbol | None) -> list[str]:
    """Those of a definition, or of a file, that are in no definition inside it."""
    code = Code(file)
    start, end = (outer.start, outer.end) if outer else (0, len(file.text))
    tokens: list[CodeToken] = []
    for inner in sorted(file.symbols, key=lambda symbol: symbol.start) if code.is_source else ():
        if inner != outer and start <= inner.start and inner.end <= end:
            tokens += significant(code.tokens(start, inner.start))
            start = inner.end
    return [token.text for token in [*tokens, *significant(code.tokens(start, end))]]
