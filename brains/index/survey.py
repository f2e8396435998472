"""Looking at the roots: which can be reached, and what in them differs from the index."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from brains.errors import Unavailable
from brains.files.listing import Tree
from brains.files.roots import FileKey, Root
from brains.index.scan import Changes, FileRecord, compare, lineage, within
from brains.index.store import Store
from brains.readers.reading import is_ignored_name


class Surveyor:
    def __init__(
        self, roots: Sequence[Root], exclude: Sequence[Path], store: Store, max_files: int
    ) -> None:
        self.trees = {root.name: Tree(root, exclude, max_files) for root in roots}
        self._store = store
        # Of each root that held files when it was last seen.
        self._identities = {name: store.fact(f"root {name}") for name in self.trees}
        # Every folder that has held a known file, so that a file's event needs no search for more.
        self._folders: set[FileKey] = set()

    def notice(self, keys: Iterable[FileKey]) -> None:
        self._folders |= _folders_of(keys)

    def notice_only(self, keys: Iterable[FileKey]) -> None:
        self._folders = _folders_of(keys)

    def reachable(self, root: str) -> bool:
        """An empty folder in place of the one that was indexed is a disk that is not mounted."""
        tree = self.trees[root]
        identity = tree.identity()
        if identity is None:
            return False
        if self._identities[root] in (None, str(identity)):
            return True
        try:
            with os.scandir(tree.root.path) as entries:
                return next(entries, None) is not None
        except OSError:
            return False

    def survey(
        self, root: str, paths: Collection[str], known: Mapping[FileKey, FileRecord]
    ) -> Changes:
        """What differs at and below `paths`. Raises `Unavailable` if the root is out of reach."""
        tree = self.trees[root]
        identity = tree.identity()
        listing = tree.list(paths) if self.reachable(root) else None
        if listing is None or tree.identity() != identity:
            raise Unavailable(
                f"The root {tree.root.path} is out of reach.",
                "Mount it or put it back. Nothing has been dropped meanwhile.",
            )
        if listing.files and self._identities[root] != str(identity):
            self._store.set_fact(f"root {root}", str(identity))
            self._identities[root] = str(identity)
        for path in [path for path in listing.files if is_ignored_name(path.rpartition("/")[2])]:
            del listing.files[path]
        return compare(root, paths, listing, known, self._expected(root, paths, known))

    def _expected(
        self, root: str, paths: Collection[str], known: Mapping[FileKey, FileRecord]
    ) -> list[FileKey]:
        if "" in paths:
            return [key for key in known if key.root == root]
        keys = [FileKey(root, path) for path in paths]
        expected = [key for key in keys if key in known]
        if folders := {key.path for key in keys if key in self._folders}:
            expected += [key for key in known if key.root == root and within(key.path, folders)]
        return expected


def _folders_of(keys: Iterable[FileKey]) -> set[FileKey]:
    nearest = {(key.root, key.path.rpartition("/")[0]) for key in keys}
    return {FileKey(root, above) for root, folder in nearest for above in lineage(folder)}
