"""The folders of a brain, and the names of the files in them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple


@dataclass(frozen=True, slots=True)
class Root:
    """An absolute folder, under a name that is unique within its brain."""

    name: str
    path: Path


class FileKey(NamedTuple):
    """A root's name and a path below it, written with `/`. The empty path is the root itself."""

    root: str
    path: str


def named_roots(folders: Sequence[Path]) -> list[Root]:
    """Each is named for its folder; a name that is taken gets its parent's in front."""
    roots: list[Root] = []
    for given in folders:
        folder = Path(os.path.realpath(given.expanduser()))
        base = folder.name or "root"
        names = chain([base, f"{folder.parent.name}-{base}"], (f"{base}-{n}" for n in count(2)))
        taken = {root.name for root in roots}
        roots.append(Root(next(name for name in names if name not in taken), folder))
    return roots
