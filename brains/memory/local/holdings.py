"""Every record of the ledger, with the ways to find one."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from brains.memory.local.shelf import Entry, Shelf
from brains.memory.records import WAITING, Realm, Record, Revision


class ShelfKey(NamedTuple):
    realm: Realm
    current: bool  # the past has shelves of its own, which only historical reads open


class Unembedded(NamedTuple):
    shelf: Shelf
    entry: Entry
    text: str


class Holdings:
    """Changed only on the event loop. Withheld texts are on no shelf, so no search meets them."""

    def __init__(self) -> None:
        self.identity = object()  # tells it from a rebuilt copy, without keeping it alive
        self.records: dict[str, Record] = {}  # in the order of their last change
        self.shelves: dict[ShelfKey, Shelf] = {}
        self.unembedded: deque[Unembedded] = deque()
        self.cited_paths: dict[str, Counter[tuple[str | None, str]]] = defaultdict(Counter)
        self._tagged: dict[Hashable, set[str]] = {}
        self._by_digest: dict[str, tuple[str, ...]] = {}

    def apply(self, changed: Sequence[Record]) -> None:
        """Texts are shelved in the order given."""
        added: dict[ShelfKey, list[tuple[Record, Revision]]] = defaultdict(list)
        removed: dict[ShelfKey, list[Entry]] = defaultdict(list)
        for record in changed:
            before = self.records.get(record.id)
            was, now = set(_shelved(before)), set(_shelved(record))
            for key, number in was - now:
                removed[key].append(Entry(record.id, number))
            for key, number in sorted(now - was, key=lambda place: place[1]):
                added[key].append((record, record.revision(number)))
            self._file(before, record)
        for record in sorted(changed, key=lambda record: record.seq):
            self.records.pop(record.id, None)
            self.records[record.id] = record
        for key in added.keys() | removed.keys():
            shelf = self.shelves.get(key) or Shelf()
            shelf.update(added[key], removed[key])
            self.shelves[key] = shelf
            self.unembedded.extend(
                Unembedded(shelf, Entry(record.id, revision.number), revision.text)
                for record, revision in added[key]
            )

    def restore_order(self) -> None:
        """After records were applied in batches that did not follow their last changes."""
        self.records = dict(sorted(self.records.items(), key=lambda item: item[1].seq))

    def with_text(self, digest: str) -> list[Record]:
        return [self.records[id] for id in self._by_digest.get(digest, ())]

    def citing_path(self, project_id: str, root: str | None, path: str) -> list[Record]:
        return self._with_tag(("path", project_id, root, path))

    def citing_symbol(self, project_id: str, short_name: str) -> list[Record]:
        return self._with_tag(("symbol", project_id, short_name))

    def proposals_for(self, memory_id: str) -> list[Record]:
        return self._with_tag(("target", memory_id))

    def governing(self) -> list[Record]:
        """Those that are pinned or are constraints."""
        return self._with_tag("governing")

    def needing_attention(self) -> list[Record]:
        """Those that wait, are disputed, or are linked to another."""
        return self._with_tag("attention")

    def changed_after(self, seq: int) -> Iterator[Record]:
        """Latest first."""
        for record in reversed(self.records.values()):
            if record.seq <= seq:
                return
            yield record

    def _with_tag(self, tag: Hashable) -> list[Record]:
        return sorted((self.records[id] for id in self._tagged.get(tag, ())), key=_age)

    def _file(self, before: Record | None, record: Record) -> None:
        for revision in record.revisions:
            known = self._by_digest.get(revision.digest, ())
            if record.id not in known:
                self._by_digest[revision.digest] = (*known, record.id)
        was, now = set(_tags(before)), set(_tags(record))
        for tag in was - now:
            self._tagged[tag].remove(record.id)
            if not self._tagged[tag]:
                del self._tagged[tag]
        for tag in now - was:
            self._tagged.setdefault(tag, set()).add(record.id)
        paths = self.cited_paths[record.project_id]
        paths.update(_paths(record))
        for path in _paths(before):
            paths[path] -= 1
            if not paths[path]:
                del paths[path]


def _age(record: Record) -> tuple[object, ...]:
    return record.recorded_at, record.id


def _shelved(record: Record | None) -> Iterator[tuple[ShelfKey, int]]:
    if record is not None and record.servable:
        for revision in record.revisions:
            if revision.text and not revision.withdrawn:
                current = record.status == "active" and revision.retired_at is None
                yield ShelfKey(record.realm, current), revision.number


def _paths(record: Record | None) -> set[tuple[str | None, str]]:
    return {(each.root, each.path) for each in record.evidence()} if record else set()


def _tags(record: Record | None) -> Iterator[Hashable]:
    if record is None:
        return
    for each in record.evidence():
        yield "path", record.project_id, each.root, each.path
        if each.symbol:
            yield "symbol", record.project_id, each.symbol.rpartition(".")[2]
    if record.proposal:
        yield "target", record.proposal.id
    active = record.status == "active"
    if active and (record.pinned or record.kind == "constraint"):
        yield "governing"
    if record.status in WAITING or (active and (record.disputed or record.links)):
        yield "attention"
