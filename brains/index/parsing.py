"""Reading a file from disk, and parsing its bytes in worker processes."""

import errno
import os
import stat
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from brains.errors import Unavailable
from brains.files.checkout import Parser
from brains.files.parsed import Skipped, Unreadable
from brains.files.patience import Retries
from brains.files.roots import Stat, open_below, raise_if_exhausted
from brains.index.content import Content, content_digest, prepare
from brains.index.scan import FileRecord, is_racy
from brains.languages.file_types import file_type, is_slow, size_limit, source_of
from brains.readers.workers import Workers

ParseResult = Content | Skipped | Unreadable

_GROUP_BYTES = 128 * 1024
_MOST_PARSERS = 4
_REQUEST_PARSERS = 3  # beside those, so that a recall never waits behind an ingest
_FIRST_RETRY_S = 1


class RawFile(NamedTuple):
    file_type: str
    data: bytes


@dataclass(frozen=True)
class Policy:
    """Which of the files that count are read. The names are those of the settings."""

    documents: bool = True
    max_file_bytes: int = 2 * 1024 * 1024
    max_document_bytes: int = 100 * 1024 * 1024
    max_files: int = 500_000

    def refusal(self, path: str, size: int) -> str | None:
        if path.encode(errors="replace").decode() != path:
            return "its name is not valid UTF-8"
        kind = file_type(path)
        if not self.documents and source_of(kind) == "document":
            return "documents are off for this brain; set documents = true to read it"
        limit = size_limit(kind, self.max_file_bytes, self.max_document_bytes)
        if size > limit:
            setting = "max_file_bytes" if limit == self.max_file_bytes else "max_document_bytes"
            return f"too large: {size:,} bytes is over {limit:,}; raise [limits] {setting}"
        return None


def load_file(root: Path, path: str, policy: Policy) -> tuple[FileRecord | None, RawFile | None]:
    """The file's record (None if it is gone) and, if it is to be read, its bytes."""
    read_at_ns = time.time_ns()
    try:
        descriptor = open_below(root, path)
        try:
            found = os.fstat(descriptor)
            if not stat.S_ISREG(found.st_mode):
                return None, None
            seen = Stat.of(found)
            if reason := policy.refusal(path, seen.size):
                return FileRecord("skipped", reason, stat=seen), None
            with open(descriptor, "rb", closefd=False) as stream:
                data = stream.read(seen.size)
        finally:
            os.close(descriptor)
    except (FileNotFoundError, NotADirectoryError):
        return None, None
    except OSError as error:
        raise_if_exhausted(error)
        return None if error.errno == errno.ELOOP else FileRecord("failed", error.strerror), None
    kind = file_type(path)
    record = FileRecord(
        "pending", None, content_digest(kind, data), seen, is_racy(seen, read_at_ns)
    )
    return record, RawFile(kind, data)


def with_result(record: FileRecord, result: ParseResult | None) -> FileRecord:
    """A pending record once its bytes are parsed. None: the index had that content already."""
    if isinstance(result, Skipped):
        return record._replace(state="skipped", reason=str(result))
    if isinstance(result, Unreadable):
        return record._replace(state="failed", reason=str(result))
    return record._replace(state="indexed")


class Readers:
    """The worker processes that every index of a program shares."""

    def __init__(
        self,
        *,
        parse_timeout_s: float = 20,
        convert_timeout_s: float = 120,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        size = min(os.cpu_count() or 1, _MOST_PARSERS)
        self._parsers = Workers(
            size + _REQUEST_PARSERS, timeout_s=parse_timeout_s, memory_bytes=2 << 30
        )
        self._converter = Workers(1, timeout_s=convert_timeout_s, memory_bytes=2 << 30, niceness=10)
        self._background = Workers(1, timeout_s=parse_timeout_s, memory_bytes=2 << 30, niceness=10)
        self._feeders = ThreadPoolExecutor(size, thread_name_prefix="parse")
        self._for_indexing = threading.Semaphore(size)
        self._for_requests = threading.Semaphore(_REQUEST_PARSERS)
        self._spare_is_lean = False
        self.parser = Parser(self._call_for_request)
        self.retries = Retries(_FIRST_RETRY_S, clock)  # by digest; they outlast an index's eviction

    def read(self, files: Mapping[str, RawFile]) -> dict[str, ParseResult]:
        """The result of parsing each file, by its digest."""
        groups = list(_groups(files))
        self._spare_is_lean &= len(groups) <= 1
        run = self._feeders.map if len(groups) > 1 else map
        return {digest: each for group in run(self._read_now, groups) for digest, each in group}

    def read_in_background(self, digest: str, file: RawFile) -> ParseResult:
        """In a worker of low priority, which no tick and no request waits for."""
        workers = self._converter if is_slow(file.file_type) else self._background
        [(_, result)] = self._read_group(workers, {digest: file})
        return result

    def renew(self) -> None:
        """Ends the idle workers: one that met a half-done upgrade may never get over it."""
        for workers in (self._parsers, self._converter, self._background):
            workers.shrink(0)

    def rest(self) -> None:
        """Gives back the memory of idle workers, and keeps one ready to read the next save.

        One that has read a whole tree is three times as large as a new one, so it is replaced.
        """
        self._converter.shrink(0)
        self._background.shrink(0)
        self._parsers.shrink(1 if self._spare_is_lean else 0)
        self._spare_is_lean = True
        with suppress(Unavailable):  # the next tick will say so
            self._read_now({"": RawFile("python", b"")})

    def sleep(self) -> None:
        """Ends the spare worker too."""
        self._parsers.shrink(0)

    def close(self) -> None:
        self._parsers.close()
        self._converter.close()
        self._background.close()
        self._feeders.shutdown()

    def _call_for_request(self, function: Callable[..., Any], *args: Any) -> Any:
        with self._for_requests:
            return self._parsers.call(function, *args)

    def _read_now(self, group: Mapping[str, RawFile]) -> list[tuple[str, ParseResult]]:
        with self._for_indexing:
            return self._read_group(self._parsers, group)

    def _read_group(
        self, workers: Workers, group: Mapping[str, RawFile]
    ) -> list[tuple[str, ParseResult]]:
        """If a worker fails, each file is tried alone, so that only the cause fails."""
        files = [tuple(file) for file in group.values()]  # or a worker would import this module
        began = self.retries.clock()
        try:
            results = workers.call(prepare, files)
        except Unreadable as failure:
            if len(group) > 1:
                alone = ({digest: file} for digest, file in group.items())
                return [each for one in alone for each in self._read_group(workers, one)]
            results = [failure]
        for digest, result in zip(group, results, strict=True):
            if isinstance(result, Unreadable):
                self.retries.failed(digest, str(result), self.retries.clock() - began)
            else:
                self.retries.forget(digest)
        return list(zip(group, results, strict=True))


def _groups(files: Mapping[str, RawFile]) -> Iterator[dict[str, RawFile]]:
    group: dict[str, RawFile] = {}
    size = 0
    for digest, file in files.items():
        group[digest] = file
        size += len(file.data) + 1024
        if size >= _GROUP_BYTES:
            yield group
            group, size = {}, 0
    if group:
        yield group
