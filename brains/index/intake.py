"""From a file on disk to its record and its reading."""

import errno
import os
import stat
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from brains.errors import Unavailable
from brains.files.listing import Stat
from brains.files.parsed import Skipped, Unreadable
from brains.files.roots import open_below, raise_if_exhausted
from brains.index.content import Content, content_digest, prepare
from brains.index.scan import FileRecord, is_racy
from brains.readers.reading import file_type, is_slow, size_limit, source_of
from brains.readers.workers import Workers

Reading = Content | Skipped | Unreadable
Raw = tuple[str, bytes]  # a file_type, and a file's bytes

_GROUP_BYTES = 128 * 1024
_MOST_PARSERS = 4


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


def take_in(root: Path, path: str, policy: Policy) -> tuple[FileRecord | None, Raw | None]:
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
    return record, (kind, data)


def concluded(record: FileRecord, reading: Reading | None) -> FileRecord:
    """A pending record, once its bytes have been read. None: the index had that reading already."""
    if isinstance(reading, Skipped):
        return record._replace(state="skipped", reason=str(reading))
    if isinstance(reading, Unreadable):
        return record._replace(state="failed", reason=str(reading))
    return record._replace(state="indexed")


class Readers:
    """The worker processes that every index of a program shares."""

    def __init__(self, *, parse_timeout_s: float = 20, convert_timeout_s: float = 120) -> None:
        size = min(os.cpu_count() or 1, _MOST_PARSERS)
        self._parsers = Workers(size, timeout_s=parse_timeout_s, memory_bytes=2 << 30)
        self._converter = Workers(1, timeout_s=convert_timeout_s, memory_bytes=2 << 30, niceness=10)
        self._feeders = ThreadPoolExecutor(size, thread_name_prefix="parse")
        self._spare_is_lean = False

    def read(self, files: Mapping[str, Raw]) -> dict[str, Reading]:
        """The reading of each file, under the same key."""
        groups = list(_groups(list(files.values())))
        self._spare_is_lean &= len(groups) <= 1
        run = self._feeders.map if len(groups) > 1 else map
        readings = (reading for group in run(self._read_group, groups) for reading in group)
        return dict(zip(files, readings, strict=True))

    def rest(self) -> None:
        """Gives back the memory of idle workers, and keeps one ready to read the next save.

        One that has read a whole tree is three times as large as a new one, so it is replaced.
        """
        self._converter.shrink(0)
        self._parsers.shrink(1 if self._spare_is_lean else 0)
        self._spare_is_lean = True
        with suppress(Unavailable):  # the next tick will say so
            self._read_group([("python", b"")])

    def sleep(self) -> None:
        """Ends the spare worker too."""
        self._parsers.shrink(0)

    def close(self) -> None:
        self._parsers.close()
        self._converter.close()
        self._feeders.shutdown()

    def _read_group(self, group: Sequence[Raw]) -> list[Reading]:
        workers = self._converter if is_slow(group[0][0]) else self._parsers
        try:
            return workers.call(prepare, group)
        except Unreadable as failure:
            if len(group) == 1:
                return [failure]
        return [reading for file in group for reading in self._read_group([file])]


def _groups(files: Sequence[Raw]) -> Iterator[list[Raw]]:
    group: list[Raw] = []
    size = 0
    for file in files:
        group.append(file)
        size += len(file[1]) + 1024
        if size >= _GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group
