"""What reading a file yields."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Source = Literal["code", "document"]


class Symbol(NamedTuple):
    """Something that can be cited by name: a definition with its decorators, or a section.

    `name` is qualified with dots in every language (`Class.method`); for a section it is the
    heading. Lines count from 1 and include both ends. `start` and `end` slice `Parsed.text`.
    """

    name: str
    kind: str  # function, method, class, type, module, constant, variable, section
    start_line: int
    end_line: int
    start: int
    end: int

    @property
    def short_name(self) -> str:
        return self.name if self.kind == "section" else self.name.rpartition(".")[2]


class Chunk(NamedTuple):
    """The unit of search: a slice of `Parsed.text`. A file's chunks are in order, and disjoint.

    `symbol` names the definition, heading, page, slide, sheet or cell that the slice is part of.
    `defines` is true for the chunk in which that symbol begins.
    """

    symbol: str | None
    defines: bool
    start_line: int
    end_line: int
    start: int
    end: int


class Reference(NamedTuple):
    """A use of a name in code, unless it means a local variable. `offset` is into `Parsed.text`.

    `qualifier` is what the name is a member of, with dots in every language: nothing, a path such
    as `self` or `os.path`, `Cart()` for a value that `Cart` made or is the type of, or `?`.
    """

    name: str
    qualifier: str
    kind: str  # call, reference
    line: int
    offset: int


class ImportedName(NamedTuple):
    """A module, or one name of it, that a file brings in or passes on."""

    module: str  # as written; empty where the file exports a name of its own as `alias`
    name: str  # empty for the module itself, `*` for all of its names
    alias: str  # empty unless it is given another name
    reexports: bool
    line: int
    offset: int


@dataclass(frozen=True, slots=True)
class Parsed:
    """A file's text, with `\\n` for line ends and no byte order mark, and what was found in it."""

    text: str
    chunks: tuple[Chunk, ...]
    symbols: tuple[Symbol, ...]
    references: tuple[Reference, ...] = ()  # these two only if they were asked for
    imports: tuple[ImportedName, ...] = ()


class Skipped(Exception):
    """The file is deliberately left out. The message is the reason that users see."""


class Unreadable(Exception):
    """The file should have been read and could not be. The message is the reason that users see."""
