"""The folders of a brain, and the names of the files in them."""

from dataclasses import dataclass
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
