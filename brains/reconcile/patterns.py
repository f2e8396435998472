"""The paths and globs that say which files a block holds."""

import re
from collections.abc import Sequence
from functools import lru_cache

from pathspec import PathSpec

from brains.anchors.evidence import Place
from brains.errors import InvalidInput, TooLarge

MAX_PATTERN_CHARACTERS = 1000
MAX_WILDCARDS = 6  # each one multiplies the time that a mismatch can take

_PARTS = re.compile(r"(!?)(?:@([^/]+)/)?((?:\./+)*)(.*)", re.S)


class _Rule:
    def __init__(self, pattern: str) -> None:
        parts = _PARTS.fullmatch(pattern)
        assert parts is not None
        negated, self.root, at_the_top, path = parts.groups()
        path = "**" if path in ("", ".") else path
        _check(pattern, path)
        self.includes = not negated
        self.depth = len(re.split(r"[*?]", path.rstrip("/"), maxsplit=1)[0])
        self._folder = path.rstrip("/") + "/"
        self._glob = None
        if re.search(r"[*?\[]", path):
            anywhere = not at_the_top and "*" in path and "/" not in path.rstrip("/")
            try:
                self._glob = PathSpec.from_lines(
                    "gitignore", [f"{'/**/' if anywhere else '/'}{path}"]
                )
            except (ValueError, re.error):
                raise _refused(pattern, "is not a valid glob") from None

    def matches(self, file: Place) -> bool:
        if file.root != self.root:
            return False
        # Taken literally first, since `app/[id]/` is a common name for a folder.
        if f"{file.path}/".startswith(self._folder):
            return True
        return self._glob is not None and self._glob.match_file(file.path)


class Patterns:
    """A block's paths, compiled. The last one that matches a file decides."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._last_first = [_Rule(pattern) for pattern in reversed(patterns)]

    def closeness(self, file: Place) -> int | None:
        """How much of the file's path its pattern spells out, or None if it is not a member."""
        for rule in self._last_first:
            if rule.matches(file):
                return rule.depth if rule.includes else None
        return None

    def __contains__(self, file: Place) -> bool:
        return self.closeness(file) is not None


@lru_cache(maxsize=1024)
def compiled(patterns: tuple[str, ...]) -> Patterns:
    return Patterns(patterns)


def _check(pattern: str, path: str) -> None:
    if len(pattern) > MAX_PATTERN_CHARACTERS:
        raise TooLarge(f"A block's path is longer than {MAX_PATTERN_CHARACTERS} characters.")
    if not pattern.strip("! ") or not pattern.isprintable():
        raise _refused(pattern, "is empty or holds a control character")
    if path.startswith(("/", "~/")) or ".." in path.split("/"):
        raise _refused(pattern, "leaves the brain's root")
    if "\\" in path:
        raise _refused(pattern, "holds a backslash")
    if len(re.findall(r"\*+", path)) > MAX_WILDCARDS:
        raise _refused(pattern, f"has more than {MAX_WILDCARDS} wildcards")


def _refused(pattern: str, why: str) -> InvalidInput:
    return InvalidInput(
        f"The path {pattern!r} {why}.",
        "Write it relative to the root, with `/`: `src/billing/` or `src/**/*.sql`.",
    )
