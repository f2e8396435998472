"""Which files instruct agents, which client loads each, and how one is read and corrected."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

from brains.claims.statements import statements
from brains.errors import InvalidInput
from brains.files.checkout import Checkout
from brains.files.roots import FileKey, Root
from brains.files.text import decode, unify_newlines

_MAX_BYTES = 2_000_000

# By the end of a file's path. A pattern has no groups of its own.
_LOADED_BY = {
    r"AGENTS\.(?i:md)": {"codex", "opencode", "cursor", "copilot"},
    r"AGENTS\.override\.md": {"codex"},
    r"CLAUDE\.(?i:md)": {"claude", "opencode", "cursor", "copilot"},
    r"CLAUDE\.local\.md|\.claude/rules/.+\.md": {"claude"},
    r"\.claude/skills/.+/SKILL\.md": {"claude", "opencode", "cursor", "copilot"},
    r"\.agents/skills/.+/SKILL\.md": {"codex", "gemini", "opencode", "cursor", "copilot"},
    r"\.codex/skills/.+/SKILL\.md": {"codex"},
    r"GEMINI\.md": {"gemini", "copilot"},
    r"\.gemini/skills/.+/SKILL\.md": {"gemini"},
    r"\.opencode/skills?/.+/SKILL\.md": {"opencode"},
    r"\.cursorrules|\.cursor/rules/.+\.(?i:mdc?|txt)|\.cursor/skills/.+/SKILL\.md": {"cursor"},
    r"\.github/(?:copilot-instructions|instructions/.+\.instructions|skills/.+/SKILL)\.md": {
        "copilot"
    },
    r"\.clinerules(?:/.+\.(?:md|txt))?": {"cline"},
    r"\.windsurfrules|\.windsurf/rules/.+\.md": {"windsurf"},
}
_BUILT_IN = re.compile("(?:^|/)(?:" + "|".join(f"({name})" for name in _LOADED_BY) + ")$")
_ENDINGS = (".md", ".mdc", ".txt", "rules")  # of all those, and much quicker to test
# A client passes over the first of these files where the second stands beside it.
_OVERRIDDEN = (("codex", "AGENTS.md", "AGENTS.override.md"), ("opencode", "CLAUDE.md", "AGENTS.md"))
# These are often links, or ignored by git, and then no listing has them.
_OFTEN_UNLISTED = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", "CLAUDE.local.md", "AGENTS.override.md")
_PERSONAL = ("CLAUDE.local.md", "AGENTS.override.md")
_IMPORTERS = frozenset({"claude", "gemini"})
_IMPORT = re.compile(r"(?<![\w`])@([\w.][\w./-]*\.(?i:mdc?|markdown|txt|rst))\b")


def instruction_files(
    checkout: Checkout, extra_globs: Sequence[str] = ()
) -> dict[FileKey, frozenset[str]]:
    """Each file, with the clients that load it. `extra_globs` are written as in `.gitignore`."""
    try:
        extra = GitIgnoreSpec.from_lines(extra_globs)
    except ValueError as error:
        raise InvalidInput(f"Bad pattern for instruction files: {error}") from error
    found: dict[FileKey, frozenset[str]] = {}
    for root in checkout.roots:
        listed = {key.path for key in checkout.paths() if key.root == root.name}
        files = dict.fromkeys(extra.match_files(listed) if extra_globs else (), frozenset[str]())
        files |= _loaded_in(root, listed)
        found |= {FileKey(root.name, path): clients for path, clients in files.items()}
    return dict(sorted(found.items()))


def folder_served(path: str) -> str:
    """The folder in which an agent must work for its client to load this file; "" for the root."""
    match = _BUILT_IN.search(path)
    return re.sub(r"(?:^|/)\.claude$", "", path[: match.start()]) if match else ""


def _loaded_in(root: Root, listed: set[str]) -> dict[str, frozenset[str]]:
    named = [path for path in listed if path.lower().endswith(_ENDINGS) and _BUILT_IN.search(path)]
    waiting = [(path, _clients(root, path)) for path in named]
    top = root.path.resolve()
    for folder in {"", *map(posixpath.dirname, named)}:
        for name in _OFTEN_UNLISTED:
            path = posixpath.join(folder, name)
            if path in listed or not os.path.isfile(top / path):
                continue
            real = Path(os.path.relpath((top / path).resolve(), top)).as_posix()
            if real in listed or (real == path and name in _PERSONAL):
                waiting.append((real, _clients(root, path)))
    loaded: dict[str, frozenset[str]] = {}
    while waiting:
        path, clients = waiting.pop()
        importers = (clients & _IMPORTERS) - loaded.get(path, frozenset())
        loaded[path] = loaded.get(path, frozenset()) | clients
        if importers:
            waiting += [(each, importers) for each in _imports(root, path) if each in listed]
    return loaded


def _clients(root: Root, path: str) -> frozenset[str]:
    match = _BUILT_IN.search(path)
    clients = frozenset(list(_LOADED_BY.values())[(match.lastindex or 1) - 1] if match else ())
    file = root.path / path
    return clients - {
        client
        for client, name, other in _OVERRIDDEN
        if file.name == name and os.path.exists(file.with_name(other))
    }


def _imports(root: Root, path: str) -> Iterator[str]:
    """What a file includes by `@path`. In code that is only text."""
    text = read_text(root.path / path) or ""
    for _, _, statement in statements(text) if _IMPORT.search(text) else ():
        for words in statement.find(_IMPORT, 1):
            if not statement.is_code(words.start):
                yield posixpath.normpath(posixpath.join(posixpath.dirname(path), words.text))


def read_text(path: Path) -> str | None:
    try:
        with open(path, "rb") as file:
            return decode(file.read(_MAX_BYTES))
    except OSError:
        return None


def replace_lines(path: Path, changes: Mapping[int, tuple[str, str]]) -> set[int]:
    """Gives each numbered line its new text, if it still has the old. No other byte changes.

    Returns the numbers of the lines that were replaced.
    """
    try:
        data = path.read_bytes()
        encoding = _encoding_of(data)
        if encoding is None:
            return set()
        pieces = re.split(r"(\r\n|\r|\n)", data.decode(encoding))
        replaced = set()
        for number, (old, new) in changes.items():
            at = 2 * (number - 1)
            if at < len(pieces) and pieces[at].removeprefix("\ufeff") == old:
                with suppress(UnicodeEncodeError):
                    new.encode(encoding)
                    pieces[at] = pieces[at].removesuffix(old) + new
                    replaced.add(number)
        if replaced:
            path.write_bytes("".join(pieces).encode(encoding))
    except OSError as error:
        raise InvalidInput(f"{path} cannot be written: {error.strerror}.") from error
    return replaced


def _encoding_of(data: bytes) -> str | None:
    """The one that gives the text which was checked, and keeps a byte order mark as a character."""
    text = decode(data)
    for encoding in ("utf-8", "utf-16-le", "utf-16-be", "cp1252"):
        with suppress(UnicodeDecodeError):
            if unify_newlines(data.decode(encoding)).removeprefix("\ufeff") == text:
                return encoding
    return None
