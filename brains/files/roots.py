"""A brain's root folders: how the files in them are named, and how they are opened safely."""

import errno
import os
import pwd
import shlex
import stat
from collections.abc import Sequence
from contextlib import suppress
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
    """A file's identity: a root's name, and a path below it that is written with `/`.

    The empty path is the root itself.
    """

    root: str
    path: str


class Place(NamedTuple):
    """A `FileKey` as it is stored and shown, with the symbol in that file, if any.

    `root` is None for a brain's first root, because the worktrees of one project differ in their
    folders' names. Only `of` and `key` convert between the two.
    """

    root: str | None
    path: str
    symbol: str | None = None

    @classmethod
    def of(cls, roots: Sequence[Root], key: FileKey, symbol: str | None = None) -> "Place":
        return cls(None if key.root == roots[0].name else key.root, key.path, symbol)

    def key(self, roots: Sequence[Root]) -> FileKey:
        return FileKey(self.root or roots[0].name, self.path)

    def __str__(self) -> str:
        file = f"@{self.root}/{self.path}" if self.root else self.path
        return f"{file}::{self.symbol}" if self.symbol else file


class Stat(NamedTuple):
    """The part of a file's status that changes when the file does."""

    size: int
    mtime_ns: int
    ctime_ns: int
    inode: int

    @classmethod
    def of(cls, found: os.stat_result) -> "Stat":
        return cls(found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino)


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


class Obstacle(NamedTuple):
    """Why this process cannot read a root, and what removes that."""

    message: str
    advice: str
    command: str | None = None  # for a shell
    missing: bool = False

    @property
    def hint(self) -> str:
        return f"{self.advice}: `{self.command}`." if self.command else f"{self.advice}."


def obstacle_to(root: Path) -> Obstacle | None:
    """What keeps this process from reading a root, if anything does."""
    try:
        os.scandir(f"{root}/.").close()  # the dot needs the right to enter it, too
    except PermissionError:
        return _closed_folder(root)
    except FileNotFoundError:
        if folder := _private_folder_above(root):
            message = f"The root {root} is hidden: the daemon's unit has a {folder} of its own."
            return Obstacle(message, f"Keep the checkout outside {folder}")
        advice = "Correct the path, put the folder back, or mount its disk"
        return Obstacle(f"The root {root} does not exist.", advice, missing=True)
    except NotADirectoryError:
        return Obstacle(f"The root {root} is not a folder.", "Give the path of a folder")
    except OSError as error:
        message = f"The root {root} cannot be read: {error.strerror}."
        return Obstacle(message, "Check the path, and its disk")
    return None


class RootLost(Unavailable):
    """A root that could not be reached a moment ago. It may be back by now."""

    def __init__(self, root: Path, message: str, hint: str) -> None:
        super().__init__(message, hint)
        self.root = root


def out_of_reach(root: Path) -> RootLost:
    """The error for a root that was lost. One with no obstacle is an empty mount point."""
    found = obstacle_to(root)
    if found is None or found.missing:
        return RootLost(root, f"The root {root} is out of reach.", "Mount it or put it back.")
    return RootLost(root, found.message, found.hint)


def user_name() -> str:
    """This process's user. A container may have only a number for it."""
    with suppress(KeyError):
        return pwd.getpwuid(os.geteuid()).pw_name
    return str(os.geteuid())


def grant_command(folder: Path) -> str:
    """The command that lets this user read all that is, or will be, in another user's folder."""
    entry = f"u:{user_name()}:rX"
    return f"sudo setfacl -R -m {entry} -m d:{entry} {shlex.quote(str(folder))}"


def _closed_folder(root: Path) -> Obstacle:
    above = (
        each for each in root.parents[::-1] if not os.access(each, os.X_OK, effective_ids=True)
    )
    closed, user = next(above, root), user_name()
    command = f"sudo setfacl -m u:{user}:x {shlex.quote(str(closed))}"
    if closed == root:
        command = grant_command(root)
    with suppress(OSError):
        if closed.stat().st_uid == os.geteuid():
            command = f"chmod u+rx {shlex.quote(str(closed))}"
    message = f"The root {root} cannot be read: {closed} is closed to the user {user}."
    return Obstacle(message, "Open it", command)


def _private_folder_above(root: Path) -> str | None:
    """`/tmp` or `/var/tmp`, if the root is in it and systemd's PrivateTmp= has replaced it."""
    with suppress(OSError), open("/proc/self/mountinfo", errors="replace") as mounts:
        for source, folder in (line.split()[3:5] for line in mounts):
            if "/systemd-private-" in source and root.is_relative_to(folder):
                return folder
    return None


def open_below(root: Path, path: str) -> int:
    """Opens a file without following a link at any level, or waiting on a pipe. Raises OSError."""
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
