"""The work that surveys have found and the index has yet to take in."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from brains.index.changes import Changes
from brains.sources.roots import FileKey

_BATCH_FILES = 400
_BATCH_BYTES = 2 * 1024 * 1024
_LARGE_BYTES = 256 * 1024


@dataclass
class Batch:
    to_read: list[FileKey] = field(default_factory=list)
    unreadable: dict[FileKey, str] = field(default_factory=dict)
    gone: list[FileKey] = field(default_factory=list)

    def __iter__(self) -> Iterator[FileKey]:
        yield from (*self.to_read, *self.unreadable, *self.gone)


class Backlog:
    """Later finds go first, so a fresh edit overtakes a large scan.

    Each find carries the number of the round that made it. A file that is found again keeps its
    first number, since whoever waits for that round still waits for that file.
    """

    def __init__(self) -> None:
        self._rounds: dict[FileKey, int] = {}
        self._left: Counter[int] = Counter()
        self._work = Changes()

    def __len__(self) -> int:
        return len(self._rounds)

    def __contains__(self, key: object) -> bool:
        return key in self._rounds

    @property
    def oldest_round(self) -> int | None:
        return min(self._left, default=None)

    def add(self, changes: Changes, round_number: int) -> None:
        for key in (*changes.to_read, *changes.unreadable, *changes.gone):
            self._withdraw(key)
            if key not in self._rounds:
                self._rounds[key] = round_number
                self._left[round_number] += 1
        # The end of the dict is read first, so large files go in first.
        for key in sorted(changes.to_read, key=lambda key: changes.to_read[key] < _LARGE_BYTES):
            self._work.to_read[key] = changes.to_read[key]
        self._work.unreadable |= changes.unreadable
        self._work.gone |= changes.gone

    def next_batch(self) -> Batch:
        """It stays in the backlog until it is `done`, so a failure loses nothing."""
        batch = Batch(unreadable=dict(self._work.unreadable), gone=list(self._work.gone))
        room = _BATCH_BYTES
        for key in reversed(self._work.to_read):
            if room <= 0 or len(batch.to_read) == _BATCH_FILES:
                break
            batch.to_read.append(key)
            room -= self._work.to_read[key]
        return batch

    def done(self, batch: Batch) -> None:
        for key in batch:
            self._withdraw(key)
            round_number = self._rounds.pop(key)
            self._left[round_number] -= 1
            if not self._left[round_number]:
                del self._left[round_number]

    def _withdraw(self, key: FileKey) -> None:
        self._work.to_read.pop(key, None)
        self._work.unreadable.pop(key, None)
        self._work.gone.discard(key)
