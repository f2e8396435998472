"""A read-only view of a brain's files: all that anchors need to know about them."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Protocol

from brains.files.parsed import Symbol
from brains.files.roots import FileKey, Root


@dataclass(frozen=True, slots=True)
class SourceFile:
    key: FileKey
    digest: str
    text: str
    symbols: Sequence[Symbol]


@dataclass(frozen=True, slots=True)
class Unchecked:
    """A file whose content cannot be vouched for now.

    `exists` is true when it is known to be there all the same, as a skipped file is.
    """

    reason: str
    exists: bool = False


class Checkout(Protocol):
    """The index is one; a git revision, read without a daemon, is another."""

    @property
    def roots(self) -> Sequence[Root]:
        """The first is the one that a path without `@name/` is relative to."""

    @property
    def version(self) -> Hashable:
        """Equal for two views only if every answer of theirs is. Costs nothing."""

    @property
    def settled(self) -> bool:
        """False while changes wait to be read, when finding nothing proves nothing."""

    def digest(self, key: FileKey) -> str | Unchecked | None:
        """The digest of the file's content, or None if there is no such file. Costs nothing."""

    def file(self, key: FileKey) -> SourceFile | Unchecked | None:
        """The file's text and symbols, or None if there is no such file."""

    def paths(self) -> Collection[FileKey]:
        """Every file, skipped ones too."""

    def named(self, file_name: str) -> Sequence[FileKey]:
        """The files whose path ends in this name."""

    def defining(self, short_name: str) -> Sequence[FileKey]:
        """The files that hold a symbol with this `Symbol.short_name`."""

    def resembling(self, text: str, limit: int) -> Sequence[FileKey]:
        """The files most likely to hold something like `text`, best first."""
