"""Ignore files, read as git reads them."""

import codecs
import errno
import os
import re
import warnings
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from brains.sources.text import decode

GITIGNORE = ".gitignore"
GARDENERIGNORE = ".gardenerignore"

_LARGEST_BYTES = 4 * 1024 * 1024

# pathspec does not know these.
_CHARACTER_CLASSES = {
    "[:alnum:]": "a-zA-Z0-9",
    "[:alpha:]": "a-zA-Z",
    "[:blank:]": " \t",
    "[:digit:]": "0-9",
    "[:lower:]": "a-z",
    "[:space:]": " \t\r\n",
    "[:upper:]": "A-Z",
    "[:xdigit:]": "0-9a-fA-F",
}

# How pathspec writes `/**`, and a `*` with the text up to the next `*` of the same name.
_ANY_FOLDERS = "(?:/.+)?"
_STAR_BEFORE_A_STAR = re.compile(r"\[\^/\]\*((?:\[\^/\](?![*+])|[^/])*?)(?=\[\^/\]\*)")


class _Pattern(NamedTuple):
    regex: re.Pattern[str]
    ignores: bool
    folders_only: bool
    by_name: bool
    """It has no slash, so it is held against the last part of a path."""


class Patterns:
    """The lines of one ignore file. They speak of a path itself, never of the folders above it."""

    def __init__(self, content: bytes, fold_case: bool) -> None:
        self._flags = re.DOTALL | (re.IGNORECASE if fold_case else 0)
        lines = _bytewise(content.removeprefix(codecs.BOM_UTF8)).split("\n")
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # about `[[`
            patterns = [pattern for line in lines if (pattern := _parse(line, self._flags))]
            # Most paths match no line, and two searches are enough to show that.
            self._any_name = self._union(each for each in patterns if each.by_name)
            self._any_path = self._union(each for each in patterns if not each.by_name)
        self._last_first = patterns[::-1]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Patterns) and self._last_first == other._last_first

    def ignores(self, path: str, is_folder: bool) -> bool | None:
        """What the last line that matches says, or None if none does."""
        if not path.isascii():
            path = _bytewise(os.fsencode(path))
        name = path.rpartition("/")[2]
        if self._any_name.fullmatch(name) or self._any_path.fullmatch(path):
            for regex, ignores, folders_only, by_name in self._last_first:
                if (is_folder or not folders_only) and regex.fullmatch(name if by_name else path):
                    return ignores
        return None

    def _union(self, patterns: Iterable[_Pattern]) -> re.Pattern[str]:
        return re.compile("|".join(each.regex.pattern for each in patterns), self._flags)


def patterns_in(file: Path, fold_case: bool) -> Patterns:
    """Raises OSError for a file that cannot be read: what it hides may be secret."""
    with file.open("rb") as opened:
        size = os.fstat(opened.fileno()).st_size
        if size > _LARGEST_BYTES:
            raise OSError(errno.EFBIG, "larger than 4 MiB", str(file))
        return _compiled(file.name, opened.read(size), fold_case)


@lru_cache(maxsize=1024)
def _compiled(file_name: str, content: bytes, fold_case: bool) -> Patterns:
    """Git's files are bytes, as they are to git. Our own is text, however it was saved."""
    return Patterns(decode(content).encode() if file_name == GARDENERIGNORE else content, fold_case)


class Layer(NamedTuple):
    """Patterns, and the way from a path below the root to a path below their own folder."""

    patterns: Patterns
    cut: int = 0
    lead: str = ""


def is_ignored(layers: Sequence[Layer], path: str, is_folder: bool) -> bool:
    """The first layer with an opinion decides, so the deepest comes first."""
    for patterns, cut, lead in layers:
        verdict = patterns.ignores(lead + path[cut:], is_folder)
        if verdict is not None:
            return verdict
    return False


def _bytewise(raw: bytes) -> str:
    """One character for each byte, since that is what `?` stands for."""
    return raw.decode("ascii", "surrogateescape")


def _parse(line: str, flags: int) -> _Pattern | None:
    """None for a comment, an empty line or a malformed one, all of which git passes over."""
    line = re.sub(r"(?<!\\) +$", "", line.removesuffix("\r"))
    glob = line.removeprefix("!").removesuffix("/")
    if not glob.strip("/") or line.startswith("#"):
        return None
    by_name = "/" not in glob
    glob = "/" + glob.removeprefix("/")
    if glob.endswith("/**"):
        glob += "/*"
    for name, members in _CHARACTER_CLASSES.items():
        glob = glob.replace(name, members)
    try:
        source, _ = GitIgnoreSpecPattern.pattern_to_regex(glob)
        if source is None:
            return None
        # pathspec writes "anything" as a search for one character, and names a group in each line.
        source = ".+" if source == "." else re.sub(r"\(\?P<\w+>", "(?:", source)
        regex = re.compile(_without_backtracking(source), flags)
    except (ValueError, re.error):
        return None
    return _Pattern(regex, not line.startswith("!"), line.endswith("/"), by_name)


def _without_backtracking(source: str) -> str:
    """What lies between two wildcards may as well match where it first can.

    Left to try every split, a line of a dozen stars would hold the interpreter for years.
    """
    first, *rest = _STAR_BEFORE_A_STAR.sub(r"(?>[^/]*?\1)", source).split(_ANY_FOLDERS)
    between = "".join(f"(?>(?:/[^/]+)*?{part}(?=/))" for part in rest[:-1])
    return f"{first}{between}{_ANY_FOLDERS}{rest[-1]}" if rest else first
