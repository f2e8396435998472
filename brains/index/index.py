"""A brain's index: kept in step with the files by passes that are always safe to repeat."""

import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from brains.errors import Unavailable
from brains.files.listing import Tree, too_many_files
from brains.files.roots import FileKey, Root
from brains.index.catalogue import Catalogue
from brains.index.content import CONTENT_VERSION, Content, passage
from brains.index.embedder import Embedder, as_words
from brains.index.intake import Policy, Raw, Readers, Reading, concluded, take_in
from brains.index.scan import Backlog, Batch, Changes, FileRecord
from brains.index.snapshot import IndexCheckout, Lag, Snapshot
from brains.index.store import Store
from brains.index.survey import Surveyor
from brains.readers.reading import is_slow

INDEX_FILE = "index.db"

LANES = 2  # batches that may be absorbed at once: one is parsed while the other commits

_EMBEDDING_STEP = 16


@dataclass
class Absorbed:
    changed: list[FileKey] = field(default_factory=list)
    parsed: int = 0


class Index:
    """Every method blocks, and is safe in any thread."""

    def __init__(
        self,
        folder: Path,
        roots: Sequence[Root],
        readers: Readers,
        policy: Policy | None = None,
        exclude: Sequence[Path] = (),
    ) -> None:
        self.roots = tuple(roots)
        self._readers = readers
        self._policy = policy or Policy()
        self._lanes = threading.Semaphore(LANES)
        self._tidying = threading.Lock()
        self._store = Store(folder / INDEX_FILE)
        try:
            rules = f"{CONTENT_VERSION} {self._policy}"
            if self._store.fact("rules") != rules:
                self._store.distrust_stats()
                self._store.set_fact("rules", rules)
            self.catalogue = Catalogue(self._store, self.roots)
            self._surveyor = Surveyor(
                self.roots, [folder, *exclude], self._store, self._policy.max_files
            )
            self._surveyor.notice_only(self.files)
            self.catalogue.commit(
                {key: None for key in self.files if key.root not in self.trees}, {}
            )
        except BaseException:
            self._store.close()
            raise

    def close(self) -> None:
        self._store.close()
        self.catalogue.close()

    @property
    def files(self) -> Mapping[FileKey, FileRecord]:
        return self.catalogue.files

    @property
    def trees(self) -> Mapping[str, Tree]:
        return self._surveyor.trees

    @property
    def overgrown(self) -> bool:
        """Whether so much has been replaced that `tidy` should not wait. It does not block."""
        return self._store.overgrown or self.catalogue.wasteful

    def snapshot(self) -> Snapshot:
        return self.catalogue.snapshot()

    def checkout(self, lag: Lag | None = None) -> IndexCheckout:
        return IndexCheckout(self.snapshot(), lag or Lag())

    def reachable(self, root: str) -> bool:
        return self._surveyor.reachable(root)

    def ingest(self) -> Lag:
        """One whole pass, conversions too, for a program that has no watcher."""
        backlog, unreachable = Backlog(), set()
        for root in self.trees:
            if self.reachable(root):
                backlog.add(self.survey(root, [""]), 0)
            else:
                unreachable.add(root)
        while backlog:
            batch = backlog.next_batch()
            self.absorb(batch)
            backlog.done(batch)
        while self.convert_next():
            pass
        if self.overgrown:
            self.tidy()
        return Lag(unreachable=frozenset(unreachable))

    def retry_failed(self) -> None:
        """Makes the next scan read the files that failed, although they have not changed."""
        failed = {key: record for key, record in self.files.items() if record.state == "failed"}
        for key, record in failed.items():
            self.catalogue.replace_if_unchanged(key, record, record._replace(stat=None), {})

    def survey(self, root: str, paths: Collection[str]) -> Changes:
        """What differs from the index at and below `paths`. It changes nothing."""
        known = self.files
        changes = self._surveyor.survey(root, paths, known)
        count = len(known) + sum(key not in known for key in changes.to_read) - len(changes.gone)
        if count > self._policy.max_files:
            raise too_many_files(self._policy.max_files)
        return changes

    def absorb(self, batch: Batch) -> Absorbed:
        """Reads the batch's files and commits it. Only bytes never seen before are parsed.

        Batches that are absorbed at once must have no file in common.
        """
        with self._lanes:
            records: dict[FileKey, FileRecord | None] = dict.fromkeys(batch.gone)
            records |= {key: FileRecord("failed", why) for key, why in batch.unreadable.items()}
            unread: dict[str, Raw] = {}
            for key in batch.to_read:
                record, raw = self._take_in(key)
                records[key] = record
                if record and record.digest and raw:
                    unread[record.digest] = raw
            self._require_reachable({key.root for key, record in records.items() if not record})
            stored = self._store.known_digests(unread)
            readings = self._readers.read(
                {
                    digest: raw
                    for digest, raw in unread.items()
                    if digest not in stored and not is_slow(raw[0])
                }
            )
            for key, record in records.items():
                digest = record.digest if record and record.state == "pending" else None
                if record and digest and (digest in stored or digest in readings):
                    records[key] = concluded(record, readings.get(digest))
            self._surveyor.notice(key for key, record in records.items() if record)
            return Absorbed(self.catalogue.commit(records, _contents(readings)), len(readings))

    def convert_next(self) -> bool:
        """Converts one document that waits. False if there is none to convert now."""
        if not self.catalogue.states["pending"]:
            return False
        for key, waiting in self.files.items():
            if waiting.state != "pending":
                continue
            record, raw = self._take_in(key)
            # One that has changed again is the next tick's to take in.
            if record and record.digest and raw and record.same_as(waiting):
                readings = self._readers.read({record.digest: raw})
                done = concluded(record, readings[record.digest])
                self.catalogue.replace_if_unchanged(key, waiting, done, _contents(readings))
                return True
        return False

    def embed_next(self, embedder: Embedder, give_way: Callable[[], object] = lambda: None) -> bool:
        """Embeds a few chunks, calling `give_way` before each. False if none was left."""
        owed = self.catalogue.next_unembedded(embedder.identity)
        parsed = owed and self.catalogue.parsed(owed.entry.digest)
        if not owed or not parsed:
            return False
        step = dict(islice(owed.keys.items(), _EMBEDDING_STEP))
        vectors = self._store.vectors(step.values())
        for place, key in step.items():
            if key not in vectors:
                give_way()
                text = as_words(passage(parsed, parsed.chunks[place]))
                vectors[key] = embedder.embed(text).tobytes()
        self.catalogue.add_vectors(owed.entry, vectors)
        return True

    def tidy(self) -> None:
        """Gives back the room of what is no longer needed. With nothing new it writes nothing."""
        with self._tidying, ExitStack() as lanes:
            for _ in range(LANES):  # a batch under way counts on the readings that it has found
                lanes.enter_context(self._lanes)
            self.catalogue.compact()
            if self.catalogue.untidy:
                self._surveyor.notice_only(self.files)
                self._store.tidy()
                self.catalogue.untidy = False

    def _take_in(self, key: FileKey) -> tuple[FileRecord | None, Raw | None]:
        """As `take_in`, but the same bytes as before keep their state, without a second reading."""
        record, raw = take_in(self.trees[key.root].root.path, key.path, self._policy)
        old = self.files.get(key)
        if not (record and raw and old and old.stat) or old.state == "pending":
            return record, raw
        if old.digest != record.digest:
            return record, raw
        return record._replace(state=old.state, reason=old.reason), None

    def _require_reachable(self, roots: Collection[str]) -> None:
        """A root that went away after its survey makes every file look deleted."""
        for root in roots:
            if not self.reachable(root):
                raise Unavailable(f"The root {self.trees[root].root.path} is out of reach.")


def _contents(readings: Mapping[str, Reading]) -> dict[str, Content]:
    return {digest: each for digest, each in readings.items() if isinstance(each, Content)}
