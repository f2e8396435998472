"""An index's state: the SQLite file and its image in memory, changed together."""

import threading
from collections import Counter, OrderedDict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from brains.files.parsed import Parsed
from brains.files.roots import FileKey, Root
from brains.index.content import Content
from brains.index.embedder import Embedder, EmbedJob, EmbedQueue
from brains.index.scan import FileRecord
from brains.index.search import Addition, IndexedFile, Search
from brains.index.snapshot import Snapshot
from brains.index.store import IndexDamaged, Store

_LOAD_STEP = 1000  # files; bounds the memory that loading takes
_CACHED_CHARACTERS = 3_000_000


class Catalogue:
    """Safe in any thread. What is searched is loaded on first use, so a mere scan stays cheap."""

    def __init__(self, store: Store, roots: Sequence[Root]) -> None:
        self._store = store
        self._roots = roots
        self._lock = threading.RLock()
        self._snapshot: Snapshot | None = None
        self._unembedded = EmbedQueue()
        self._cache: OrderedDict[str, Parsed] = OrderedDict()
        self._cache_lock = threading.Lock()
        self._cached_characters = 0
        self.files = store.files()  # replaced, and never changed
        self.states = Counter(record.state for record in self.files.values())
        self.untidy = store.retired_bytes > 0

    @property
    def damage(self) -> IndexDamaged | None:
        return self._store.damage

    @property
    def loaded(self) -> bool:
        return self._snapshot is not None

    @property
    def wasteful(self) -> bool:
        snapshot = self._snapshot
        return snapshot is not None and snapshot.search.wasteful

    def compact(self) -> None:
        """Loads the image anew if most of it is dead. Reads go on with the old one meanwhile."""
        with self._lock:
            if self.wasteful:
                self._load()

    def close(self) -> None:
        """Its snapshot leads back to it, so both would wait for a full garbage collection."""
        self._snapshot = None

    def unembedded(self, embedder: Embedder | None) -> int | None:
        """How many chunks lack a vector of this model. None without one, or before loading."""
        snapshot = self._snapshot
        if snapshot is None or embedder is None:
            return None
        same_model = snapshot.model == embedder.identity
        return self._unembedded.count if same_model else snapshot.search.chunks.living

    def snapshot(self) -> Snapshot:
        if snapshot := self._snapshot:
            return snapshot
        with self._lock:
            return self._snapshot or self._load()

    def commit(
        self, records: Mapping[FileKey, FileRecord | None], contents: Mapping[str, Content]
    ) -> list[FileKey]:
        """Takes in records (None: the file is gone). Returns the files that now read otherwise."""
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
                self._store.commit(worth_writing, contents, retired)
                self.untidy = True
            if records:
                self._publish(records, changed)
            return changed

    def replace_if_unchanged(
        self, key: FileKey, old: FileRecord, new: FileRecord, contents: Mapping[str, Content]
    ) -> None:
        with self._lock:
            if old.same_as(self.files.get(key)):
                self.commit({key: new}, contents)

    def parsed(self, digest: str) -> Parsed | None:
        with self._cache_lock:
            if digest in self._cache:
                self._cache.move_to_end(digest)
                return self._cache[digest]
            try:
                parsed = self._store.parsed(digest)
            except IndexDamaged:  # the read goes on without this file
                return None
            if parsed:
                self._cache[digest] = parsed
                self._cached_characters += len(parsed.text) + 1000
                while self._cached_characters > _CACHED_CHARACTERS:
                    self._cached_characters -= len(self._cache.popitem(last=False)[1].text) + 1000
            return parsed

    def forget_parses(self) -> None:
        with self._cache_lock:
            self._cache.clear()
            self._cached_characters = 0

    def next_unembedded(self, model: str) -> EmbedJob | None:
        """Vectors of another model are dropped first: two spaces never mix."""
        with self._lock:
            if self.snapshot().model != model:
                self._store.switch_model(model)
                self._load()
            owed = self._unembedded.next()
            return owed and EmbedJob(owed.entry, dict(owed.keys))

    def add_vectors(self, entry: IndexedFile, vectors: Mapping[int, bytes]) -> None:
        self._store.add_vectors(vectors)
        with self._lock:
            self._unembedded.fill([entry], vectors, self.snapshot().search.vectors)
            self.untidy = True

    def _publish(
        self, records: Mapping[FileKey, FileRecord | None], changed: Collection[FileKey]
    ) -> None:
        files, states = self.files.copy(), self.states.copy()
        for key, record in records.items():
            if old := files.pop(key, None):
                states[old.state] -= 1
            if record:
                files[key] = record
                states[record.state] += 1
        self.files, self.states = files, states
        snapshot = self._snapshot
        if snapshot is None:
            return
        try:
            if not changed:
                self._snapshot = replace(snapshot, files=files)
            else:
                search = self._extended(snapshot.search, self._unembedded, changed)
                self._snapshot = replace(snapshot, files=files, search=search, version=object())
        except BaseException:
            self._snapshot = None  # it must not be served behind the files that were committed
            raise

    def _load(self) -> Snapshot:
        search, unembedded, keys = Search(), EmbedQueue(), list(self.files)
        for start in range(0, len(keys), _LOAD_STEP):
            search = self._extended(search, unembedded, keys[start : start + _LOAD_STEP])
        model = self._store.fact("model")
        self._unembedded = unembedded
        self._snapshot = Snapshot(self._roots, self.files, search, model, self.parsed)
        return self._snapshot

    def _extended(
        self, search: Search, unembedded: EmbedQueue, keys: Collection[FileKey]
    ) -> Search:
        digests = {
            key: record.digest
            for key in keys
            if (record := self.files.get(key)) and record.state == "indexed" and record.digest
        }
        stored = self._store.searchable(set(digests.values()))
        additions = [Addition(key, digest, *stored[digest]) for key, digest in digests.items()]
        extended = search.updated(additions, keys)
        entries = extended.entries[len(search.entries) :]
        for key in keys:
            unembedded.forget(key)
        for entry in entries:
            unembedded.expect(entry)
        wanted = memoryview(b"".join(entry.passage_keys for entry in entries)).cast("q")
        unembedded.fill(entries, self._store.vectors(wanted), extended.vectors)
        return extended
