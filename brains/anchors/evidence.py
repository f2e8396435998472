"""Evidence, which is what is kept of cited code, and verdicts, which say what became of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from brains.files.roots import Place

# A mention is a file or folder that only has to exist. The others are compared by content.
AnchorForm = Literal["file", "symbol", "range", "heading", "key", "mention"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Evidence:
    """Cited code as it was when it was cited. It never changes, and holds no secret of the code."""

    ref: str  # as its author wrote it
    form: AnchorForm
    given: bool  # false if it was found in the memory's text
    root: str | None  # as in `Place`
    path: str  # a mentioned folder's ends in "/"
    symbol: str | None = None  # the symbol, heading or key; for a range, the symbol around it
    start_line: int | None = None
    end_line: int | None = None
    text: str = ""
    before: str = ""  # with `after`, what `text` needs around it to be parsed again
    after: str = ""
    file_digest: str | None = None  # while the file still has it, nothing needs to be parsed
    flawed: bool = False  # the file had syntax errors already, so errors prove no unfinished edit
    commit: str | None = None
    clone: str | None = None  # where it was taken, since the code may be in no commit yet
    known_copies: tuple[str, ...] = ()  # lookalikes that existed then; see `moves.record_copies`
    # The JSON of a symbol's `parsing.Surrounding`s. None if the release that took it kept none.
    surroundings: str | None = None

    @property
    def is_named(self) -> bool:
        """Whether it is one of a file's symbols, which can be renamed."""
        return self.form in ("symbol", "heading")

    @property
    def place(self) -> Place:
        return Place(self.root, self.path, self.symbol)


Freshness = Literal["fresh", "moved", "changed", "missing", "unanchored", "unknown"]

WORST_FIRST: tuple[Freshness, ...] = ("missing", "changed", "unknown", "moved", "fresh")
HOLDS: frozenset[Freshness] = frozenset({"fresh", "moved"})
STALE: frozenset[Freshness] = frozenset({"changed", "missing"})


@dataclass(frozen=True, slots=True)
class Verdict:
    """The state of one anchor in one checkout. The place is where the code is now, if anywhere.

    Unless `searched` or `unknown`, the verdict stands for as long as the cited file and the file
    at `path` keep their content, whatever happens to other files.
    """

    freshness: Freshness
    root: str | None = None  # as in `Place`
    path: str | None = None
    symbol: str | None = None
    start_line: int | None = None
    end_line: int | None = None
    lost: tuple[str, ...] = ()  # names and numbers that the memory states and the code dropped
    reason: str | None = None  # a short phrase for people; None when fresh
    other_branch: bool = False  # stale only because this branch never had the cited code
    seen: str | None = None  # a digest of the present code's normal form
    searched: bool = False
    name_remains: bool = False  # the definition is missing, but its file still has the name
    changed_lines: str | None = None  # the few that share most with the memory's text

    @property
    def place(self) -> Place | None:
        return None if self.path is None else Place(self.root, self.path, self.symbol)


@dataclass(frozen=True, slots=True)
class CodeChange:
    """What happened to cited code: a short unified diff, and the commit that did it, if any."""

    diff: str
    commit: str | None = None
    subject: str | None = None
    added: int = 0  # lines, also those that the diff had no room for
    removed: int = 0


def worst(verdicts: Iterable[Verdict]) -> Freshness:
    """The freshness of a text with these anchors."""
    found = (verdict.freshness for verdict in verdicts)
    return min(found, key=WORST_FIRST.index, default="unanchored")
