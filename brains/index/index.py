"""A brain's index: its SQLite file and its image in memory, kept in step with the files."""

import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from brains.database import Damaged
from brains.files.listing import Tree, too_many_files
from brains.files.roots import FileKey, Root, out_of_reach
from brains.index.content import CONTENT_VERSION, Content, passage
from brains.index.embedder import Embedder, EmbedQueue, as_words
from brains.index.parsing import ParseResult, Policy, RawFile, Readers, load_file, with_result
from brains.index.scan import Backlog, Changes, FileRecord, ScanBatch, Scanner
from brains.index.snapshot import (
    NONE_OUTSIDE,
    Addition,
    IndexCheckout,
    IndexedFile,
    Lag,
    OutsideFiles,
    Role,
    SearchIndex,
    Snapshot,
)
from brains.index.store import Store
from brains.index.vectors import Vectors
from brains.languages.file_types import is_slow

INDEX_FILE = "index.db"

LANES = 2  # batches that may be applied at once: one is parsed while the other commits

_EMBEDDING_STEP = 16  # chunks
_LOAD_STEP = 1000  # files; bounds the memory that loading takes

_Records = Mapping[FileKey, FileRecord | None]  # None: the file is gone


@dataclass
class Applied:
    """What one batch did: the files that now read otherwise, and how many had to be parsed."""

    changed: list[FileKey] = field(default_factory=list)
    parsed: int = 0


class _EmbedJob(NamedTuple):
    """The chunks of one file that lack a vector."""

    entry: IndexedFile
    keys: dict[int, int]  # passage keys, by the chunk's place in its file


_Queue = EmbedQueue[FileKey, _EmbedJob]


class Index:
    """The files of some roots, parsed and searchable. Every pass over them is safe to repeat.

    `scan` finds changes, `apply` commits them, and `checkout` reads. Slow conversions and vectors
    follow later. Methods block and properties do not; all are safe in any thread.
    The image in memory is loaded on first use, so that a mere scan stays cheap.
    """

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
        self._compacting = threading.Lock()
        self._lock = threading.RLock()  # so that the file and the image change together
        self._snapshot: Snapshot | None = None
        self._unembedded = _Queue()
        self._outside = NONE_OUTSIDE
        self.store = Store(folder / INDEX_FILE)
        try:
            rules = f"{CONTENT_VERSION} {self._policy}"
            if self.store.fact("rules") != rules:
                self.store.distrust_stats()
                self.store.set_fact("rules", rules)
            self.files = self.store.files()  # replaced, and never changed
            self.states = Counter(record.state for record in self.files.values())
            self._scanner = Scanner(
                self.roots, [folder, *exclude], self.store, self._policy.max_files
            )
            self._scanner.set_known(self.files)
            self._commit({key: None for key in self.files if key.root not in self.trees}, {})
        except BaseException:
            self.store.close()
            raise

    def close(self) -> None:
        self.store.close()
        self._snapshot = None

    # Reading

    @property
    def trees(self) -> Mapping[str, Tree]:
        return self._scanner.trees

    @property
    def loaded(self) -> bool:
        return self._snapshot is not None

    @property
    def damage(self) -> Damaged | None:
        return self.store.damage

    def snapshot(self) -> Snapshot:
        if snapshot := self._snapshot:
            return snapshot
        with self._lock:
            return self._snapshot or self._load()

    def checkout(self, lag: Lag | None = None) -> IndexCheckout:
        by_root = {name: paths for name, tree in self.trees.items() if (paths := tree.outside)}
        if by_root != self._outside.by_root:
            self._outside = OutsideFiles(by_root)
        return IndexCheckout(self.snapshot(), lag or Lag(), self._outside)

    def reachable(self, root: str) -> bool:
        return self._scanner.reachable(root)

    # Following the files

    def ingest(self) -> Lag:
        """One whole pass, conversions too, for a program that has no watcher."""
        backlog, unreachable = Backlog(), set()
        for root in self.trees:
            if self.reachable(root):
                backlog.add(self.scan(root, [""]), 0)
            else:
                unreachable.add(root)
        while backlog:
            batch = backlog.next_batch()
            self.apply(batch)
            backlog.done(batch)
        while self.convert_next():
            pass
        self.retry_due()
        if self.needs_compaction:
            self.compact()
        return Lag(unreachable=frozenset(unreachable))

    def scan(self, root: str, paths: Collection[str]) -> Changes:
        """What differs from the index at and below `paths`. It changes nothing."""
        known = self.files
        changes = self._scanner.scan(root, paths, known)
        count = len(known) + sum(key not in known for key in changes.to_read) - len(changes.gone)
        if count > self._policy.max_files:
            raise too_many_files(self._policy.max_files)
        return changes

    def apply(self, batch: ScanBatch) -> Applied:
        """Reads the batch's files and commits it. Only bytes never seen before are parsed.

        Batches that are applied at once must have no file in common.
        """
        with self._lanes:
            records: dict[FileKey, FileRecord | None] = dict.fromkeys(batch.gone)
            records |= {key: FileRecord("failed", why) for key, why in batch.unreadable.items()}
            unparsed: dict[str, RawFile] = {}
            for key in batch.to_read:
                record, raw = self._load_file(key)
                records[key] = record
                if record and record.digest and raw:
                    unparsed[record.digest] = raw
            self._require_reachable({key.root for key, record in records.items() if not record})
            stored = self.store.known_digests(unparsed)
            results = self._readers.read(
                {
                    digest: raw
                    for digest, raw in unparsed.items()
                    if digest not in stored and not is_slow(raw.file_type)
                }
            )
            for key, record in records.items():
                digest = record.digest if record and record.state == "pending" else None
                if record and digest and (digest in stored or digest in results):
                    records[key] = with_result(record, results.get(digest))
            self._scanner.add_known(key for key, record in records.items() if record)
            with self._lock:  # a conversion or a retry may have ended since the files were loaded
                for key, record in records.items():
                    if record and record.state != "indexed":
                        records[key] = self._with_known_state(key, record)
                return Applied(self._commit(records, results), len(results))

    def convert_next(self) -> bool:
        """Converts one document that waits. False if there is none to convert now."""
        if not self.states["pending"]:
            return False
        waiting = (key for key, record in self.files.items() if record.state == "pending")
        return any(map(self._read_in_background, waiting))

    @property
    def retry_in_s(self) -> float | None:
        """How soon a file whose parsing failed is to be tried again. None if there is none."""
        return min(map(self._readers.retries.due_in_s, self._failed().values()), default=None)

    def retry_due(self) -> bool:
        """Parses again the failed files whose time has come. Returns whether any has healed."""
        retries, failed = self._readers.retries, self._failed()
        due = {key: digest for key, digest in failed.items() if not retries.due_in_s(digest)}
        if due:
            self._readers.renew()
        for key, digest in due.items():
            if not self._read_in_background(key):
                retries.failed(digest, "it has changed", 0)  # or it would be due at once, for ever
        return not due.keys() <= self._failed().keys()

    def read_anew(self, key: FileKey) -> None:
        """Reads a known file as it is now, outside any batch, so that no barrier waits for it."""
        self._read_in_background(key, changed_too=True)

    def _failed(self) -> dict[FileKey, str]:
        """With their digests. A file that could not be opened has none; every scan tries it."""
        records = self.files.items() if self.states["failed"] else ()
        return {key: each.digest for key, each in records if each.state == "failed" and each.digest}

    def _read_in_background(self, key: FileKey, *, changed_too: bool = False) -> bool:
        """False if it is left to the next tick, because it has changed or gone."""
        old = self.files.get(key)
        record, raw = load_file(self.trees[key.root].root.path, key.path, self._policy)
        if not (old and record and (changed_too or record.digest == old.digest)):
            return False
        results = {}
        if record.digest and raw:
            results[record.digest] = self._readers.read_in_background(record.digest, raw)
            record = with_result(record, results[record.digest])
        with self._lock:
            now = self.files.get(key)
            # With the same stat, no tick has read the file since: what it holds is not newer.
            if now and now.same_as(old) and (now.stat == old.stat or not changed_too):
                self._commit({key: record}, results)
        return True

    def retry_failed(self) -> None:
        """Makes the next scan read the files that failed, although they have not changed."""
        with self._lock:
            failed = {key: each for key, each in self.files.items() if each.state == "failed"}
            self._commit({key: each._replace(stat=None) for key, each in failed.items()}, {})
        if failed:
            self._readers.renew()

    def _load_file(self, key: FileKey) -> tuple[FileRecord | None, RawFile | None]:
        """As `load_file`, but the same bytes as before keep their state, and are not parsed."""
        record, raw = load_file(self.trees[key.root].root.path, key.path, self._policy)
        record = record and self._with_known_state(key, record)
        return record, raw if record and record.state == "pending" else None

    def _with_known_state(self, key: FileKey, record: FileRecord) -> FileRecord:
        """The record in the state that the file has, if the same bytes have been read before."""
        known = self.files.get(key)
        if known and known.stat and known.digest and known.digest == record.digest:
            return record._replace(state=known.state, reason=known.reason)
        return record

    def _require_reachable(self, roots: Collection[str]) -> None:
        """A root that went away after its scan makes every file look deleted."""
        for root in roots:
            if not self.reachable(root):
                raise out_of_reach(self.trees[root].root.path)

    # Committing

    def _commit(self, records: _Records, results: Mapping[str, ParseResult]) -> list[FileKey]:
        """Stores records and their contents. Returns the files that now read otherwise."""
        contents = {digest: each for digest, each in results.items() if isinstance(each, Content)}
        with self._lock:
            before = self.files
            records = {key: new for key, new in records.items() if new != before.get(key)}
            changed = [
                key for key, new in records.items() if not (new and new.same_as(before.get(key)))
            ]
            # That a file has stopped being racy is not worth a write.
            worth_writing = {
                key: new
                for key, new in records.items()
                if not (new and key in before and new[:4] == before[key][:4])
            }
            if worth_writing:
                retired = [old.digest for key in changed if (old := before.get(key)) and old.digest]
                self.store.commit(worth_writing, contents, retired)
            if records:
                self._publish(records, changed)
            return changed

    def _publish(self, records: _Records, changed: Collection[FileKey]) -> None:
        files, states = self.files.copy(), self.states.copy()
        for key, record in records.items():
            if old := files.pop(key, None):
                states[old.state] -= 1
            if record:
                files[key] = record
                states[record.state] += 1
        try:
            if snapshot := self._snapshot:
                snapshot = replace(snapshot, files=files, states=states)
                if changed:
                    search = self._updated(snapshot.search, self._unembedded, files, changed)
                    snapshot = replace(snapshot, search=search, version=object())
                self._snapshot = snapshot
        except BaseException:
            self._snapshot = None  # it must not be served behind the files that were committed
            raise
        finally:  # last, so that whoever sees a file as indexed can also find it
            self.files, self.states = files, states

    def _load(self) -> Snapshot:
        search, unembedded, keys = SearchIndex(), _Queue(newest_first=True), list(self.files)
        for start in range(0, len(keys), _LOAD_STEP):
            search = self._updated(search, unembedded, self.files, keys[start : start + _LOAD_STEP])
        model = self.store.fact("model")
        self._unembedded = unembedded
        self._snapshot = Snapshot(
            self.roots,
            self.files,
            self.states,
            search,
            model,
            self.store.parsed,
            self.store.chunk,
            self._readers.parser,
        )
        return self._snapshot

    def _updated(
        self, search: SearchIndex, unembedded: _Queue, files: _Records, keys: Collection[FileKey]
    ) -> SearchIndex:
        """A copy of `search` in which the files of `keys` agree with their records in `files`."""
        digests = {
            key: record.digest
            for key in keys
            if (record := files.get(key)) and record.state == "indexed" and record.digest
        }
        stored = self.store.searchable(set(digests.values()))
        additions = [Addition(key, digest, *stored[digest]) for key, digest in digests.items()]
        updated = search.updated(additions, keys)
        for key in keys:
            if key in search.numbers:
                unembedded.discard(key)
        jobs = [
            _EmbedJob(entry, dict(enumerate(memoryview(entry.passage_keys).cast("q"))))
            for entry in updated.entries[len(search.entries) :]
            if entry.role != Role.BULK  # these are looked for by their words, and ranked last
        ]
        found = self.store.vectors([key for job in jobs for key in job.keys.values()])
        _add_vectors(updated.vectors, jobs, found, unembedded)
        return updated

    # Embedding

    def unembedded(self, embedder: Embedder | None) -> int | None:
        """How many chunks lack a vector of this model. None without one, or before loading."""
        snapshot = self._snapshot
        if snapshot is None or embedder is None:
            return None
        same_model = snapshot.model == embedder.identity
        return len(self._unembedded) if same_model else snapshot.search.chunks.living

    def embed_next(self, embedder: Embedder, give_way: Callable[[], object] = lambda: None) -> bool:
        """Embeds a few chunks, calling `give_way` before each. False if none was left.

        The project's own source comes first and, within a role, the file that changed last.
        """
        with self._lock:
            if self.snapshot().model != embedder.identity:  # vectors of two models never mix
                self.store.switch_model(embedder.identity)
                self._load()
        with self._unembedded.next() as job:
            parsed = job and self.store.parsed(job.entry.digest)
            if not job or not parsed:
                return False
            with self._lock:
                step = dict(islice(job.keys.items(), _EMBEDDING_STEP))
            found = self.store.vectors(step.values())
            for place, key in step.items():
                if key not in found:
                    give_way()
                    text = as_words(passage(parsed, parsed.chunks[place]))
                    found[key] = embedder.embed(text).tobytes()
        self.store.add_vectors(found)
        with self._lock:
            search = self.snapshot().search
            number = search.numbers.get(job.entry.key)
            if number is not None and search.entries[number] is job.entry:  # not changed meanwhile
                _add_vectors(search.vectors, [job], found, self._unembedded)
        return True

    # Giving back room

    @property
    def needs_compaction(self) -> bool:
        """Whether so much has been replaced that `compact` should not wait."""
        return self.store.needs_compaction or self._image_is_mostly_dead

    def compact(self) -> None:
        """Gives back the room of what is no longer needed. With nothing new it writes nothing."""
        with self._compacting, ExitStack() as lanes:
            for _ in range(LANES):  # a batch under way counts on the contents that it has found
                lanes.enter_context(self._lanes)
            with self._lock:
                if self._image_is_mostly_dead:
                    self._load()  # reads go on with the old one meanwhile
            if self.store.written_since_compaction:
                self._scanner.set_known(self.files)
                self.store.compact()

    def clear_cache(self) -> None:
        self.store.clear_cache()

    @property
    def _image_is_mostly_dead(self) -> bool:
        snapshot = self._snapshot
        return snapshot is not None and snapshot.search.mostly_dead


def _add_vectors(
    vectors: Vectors, jobs: Iterable[_EmbedJob], found: Mapping[int, bytes], unembedded: _Queue
) -> None:
    """Adds the vectors that were found under their chunks' slots, and queues what is left."""
    slots, rows = [], []
    for job in jobs:
        entry, keys = job
        for place in [place for place, key in keys.items() if key in found]:
            slots.append(entry.first_slot + place)
            rows.append(found[keys.pop(place)])
        if keys:
            unembedded.put(entry.key, job, texts=len(keys), priority=entry.role)
        else:
            unembedded.discard(entry.key)
    vectors.add(slots, rows)
