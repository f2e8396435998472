"""A read-only view of a brain's files, and the one way to parse them while answering a request."""

import pickle
import time
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from threading import Lock
from typing import Any, Protocol, TypeVar

from cachetools import LRUCache

from brains.errors import GardenerError
from brains.files.parsed import Skipped, Symbol, Unreadable
from brains.files.patience import Retries
from brains.files.roots import FileKey, Root

T = TypeVar("T")

_RESULT_BYTES = 4_000_000  # as pickled
_FIRST_RETRY_S = 5


def _in_this_process(function: Callable[..., T], *args: Any) -> T:
    return function(*args)


class Parser:
    """Runs pure functions of a file's path and content, and keeps the results. Safe in any thread.

    The daemon's is given a `call` that runs them in worker processes, under limits of time and
    memory. So a function must be importable by name, and its arguments and result must pickle.
    """

    def __init__(
        self,
        call: Callable[..., Any] = _in_this_process,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._call = call
        self._lock = Lock()
        self._results: LRUCache[Hashable, tuple[Any, int]] = LRUCache(_RESULT_BYTES, itemgetter(1))
        self._retries = Retries(_FIRST_RETRY_S, clock)

    def run(self, function: Callable[..., T], path: str, content: str | bytes, *args: Any) -> T:
        """`function(path, content, *args)`. Callers share the result, and must not change it.

        Raises `Unreadable` with the reason if this file cannot be parsed, and `Unavailable` if no
        worker can be had.
        """
        key = function, _identity(path, content), pickle.dumps(args)
        with self._lock:
            kept = self._results.get(key)
        if kept is None:
            result = self.run_uncached(function, path, content, *args)
            kept = result, 300 + len(key[2]) + len(pickle.dumps(result))
            if kept[1] <= _RESULT_BYTES:
                with self._lock:
                    self._results[key] = kept
        found: T = kept[0]
        return found

    def run_uncached(
        self, function: Callable[..., T], path: str, content: str | bytes, *args: Any
    ) -> T:
        """As `run`, for a result that the caller keeps."""
        file = _identity(path, content)
        if reason := self._retries.refusal(file):
            raise Unreadable(reason)
        began = self._retries.clock()
        try:
            result: T = self._call(function, path, content, *args)
        except Unreadable as failure:  # or each question about the file would run to the limit
            self._retries.failed(file, str(failure), self._retries.clock() - began)
            raise
        except (GardenerError, Skipped):
            raise
        except Exception as error:
            raise Unreadable(f"its parser failed: {error!r}") from error
        return result


def _identity(path: str, content: str | bytes) -> Hashable:
    """Python keeps a string's 64-bit hash, so many questions about one text read it only once."""
    return path, len(content), hash(content)


IN_PROCESS = Parser()  # for commands and tests, which have no event loop to keep free


@dataclass(frozen=True, slots=True)
class SourceFile:
    """A file that has been read. `parser` is its checkout's."""

    key: FileKey
    digest: str
    text: str
    symbols: Sequence[Symbol]
    parser: Parser = field(repr=False, compare=False)

    def parse(self, function: Callable[..., T], *args: Any) -> T:
        """`function(path, text, *args)`, as `Parser.run` gives it."""
        return self.parser.run(function, self.key.path, self.text, *args)


@dataclass(frozen=True, slots=True)
class Unchecked:
    """A file whose content cannot be vouched for now.

    `exists` is true when it is known to be there all the same, as a skipped file is.
    """

    reason: str
    exists: bool = False


OUTSIDE_SPARSE = Unchecked("it is outside the sparse checkout")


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

    @property
    def parser(self) -> Parser:
        """What parses its files, and other versions of them."""

    def digest(self, key: FileKey) -> str | Unchecked | None:
        """The digest of the file's content, or None if there is no such file. Costs nothing."""

    def file(self, key: FileKey) -> SourceFile | Unchecked | None:
        """The file's text and symbols, or None if there is no such file."""

    def paths(self) -> Collection[FileKey]:
        """Every file: skipped ones too, and those outside a sparse checkout."""

    def named(self, file_name: str) -> Sequence[FileKey]:
        """The files whose path ends in this name."""

    def containing(self, word: str, *, in_part: bool = False) -> Sequence[FileKey]:
        """The files whose text may hold this word or identifier: all that do, and maybe more.

        With `in_part`, a lower-case word counts as a part of an identifier too.
        """

    def defining(self, short_name: str) -> Sequence[FileKey]:
        """The files that hold a symbol with this `Symbol.short_name`."""

    def resembling(self, text: str, limit: int) -> Sequence[FileKey]:
        """The files most likely to hold something like `text`, best first."""
