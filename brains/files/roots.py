"""The folders of a brain, and the names of the files in them."""

import errno
import os
import stat
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

from brains.errors import Unavailable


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


# MERGED Opening a file below a root, where it or a folder above it may be a link, or a pipe.


def open_below(root: Path, path: str) -> int:
    """A descriptor, had without following a link or waiting for a writer. Raises OSError."""
    *folders, name = path.split("/")
    above = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for folder in folders:
            inner = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=above)
            os.close(above)
            above = inner
        return os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=above)
    finally:
        os.close(above)


def raise_if_exhausted(error: OSError) -> None:
    """Running out of descriptors or memory says nothing about a file, so it must fail none."""
    if error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM):
        raise Unavailable(
            f"Files cannot be read now: {error.strerror}.",
            "Check the limits on open files and memory.",
        ) from error


def read_below(root: Path, path: str, most_bytes: int) -> bytes:
    """Raises OSError for anything but a plain file of at most so many bytes."""
    if ".." in path.split("/") or not stat.S_ISREG(os.lstat(root / path).st_mode):
        raise OSError(errno.EINVAL, "it is not a plain file below the root, as a link is not")
    with open(open_below(root, path), "rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size > most_bytes:
            raise OSError(errno.EFBIG, f"it is larger than {most_bytes:,} bytes")
        return file.read(size)
