"""What committed lines state, saved so that the next check need not read their history."""

from collections.abc import Set
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from brains.anchors.comparing import digest_of
from brains.anchors.evidence import Evidence
from brains.claims.model import Claim
from brains.files.git import git

_LINES_SAVED = 10_000


@dataclass(frozen=True, slots=True)
class LineClaims:
    """What the search of one line at its baseline found. The fields are those of `DatedLine`."""

    claims: tuple[Claim, ...] = ()
    unresolved: tuple[Claim, ...] = ()
    anchors: tuple[Evidence, ...] = ()
    undefined: tuple[str, ...] = ()


class SavedClaims:
    """The searches of one tree.

    A commit never changes, so they stand until Gardener's code does, or until a partial clone
    gains a file that they had to do without.
    """

    def __init__(self, top: Path, text: str) -> None:
        """From an earlier `to_text`. What is damaged, or outdated, is dropped."""
        from pydantic import TypeAdapter  # slow to import, and only the command saves

        self.has_news = False
        self._format = TypeAdapter(tuple[str, set[str], dict[str, LineClaims]])
        self._code = _digest_of_code()
        try:
            code, lacking, lines = self._format.validate_json(text)
        except ValueError:
            code, lacking, lines = "", set(), {}
        stands = code == self._code and _still_lacks(top, lacking)
        self._lacking, self._lines = (lacking, lines) if stands else (set(), {})

    def get(self, key: object) -> LineClaims | None:
        """`key` is known by its `repr`."""
        name = digest_of(ascii(key))
        if name in self._lines:
            self._lines[name] = self._lines.pop(name)  # those not in use are the first to go
        return self._lines.get(name)

    def add(self, key: object, found: LineClaims, lacking: Set[str]) -> None:
        self._lacking |= lacking
        self._lines[digest_of(ascii(key))] = found
        self.has_news = True

    def to_text(self) -> str:
        """Raises `ValueError` if a file's name is not text."""
        kept = dict(islice(self._lines.items(), max(0, len(self._lines) - _LINES_SAVED), None))
        saved = self._code, self._lacking, kept
        return self._format.dump_json(saved, exclude_defaults=True).decode()


def _still_lacks(top: Path, blobs: Set[str]) -> bool:
    asked = "".join(f"{blob}\n" for blob in blobs).encode()
    answers = git(top, "cat-file", "--batch-check", stdin=asked) if blobs else b""
    return answers is not None and answers.count(b" missing\n") == len(blobs)


def _digest_of_code() -> str:
    """Of the sources' sizes and times, since an install from git may change under one version."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return digest_of(str([(stat.st_size, stat.st_mtime_ns) for stat in map(Path.stat, sources)]))
