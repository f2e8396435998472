"""What tells one repository from another, and this machine's record of those that it has seen.

The record is a file beside the ledger and not a table: it holds paths, which are no business of a
team's ledger, and it must outlast a restore.
"""

import asyncio
import ctypes
import json
import os
import struct
import sys
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

from brains.files.git import Repository

_statx = getattr(ctypes.CDLL(None), "statx", None)
_AT_FDCWD, _STATX_BTIME = -100, 0x800
_STATX = struct.Struct("=I28xQ40xqI164x")  # the mask, the inode and the time of birth


@dataclass(frozen=True, slots=True)
class RootIdentity:
    """What can be seen of a brain's first root, and of its repository if it has one."""

    folder: str  # the repository's own, which its worktrees share, or else the root
    birth: str | None  # of that folder
    root_birth: str | None
    is_repository: bool = False
    prefix: str = ""
    remote: str | None = None
    first_commits: tuple[str, ...] = ()  # of the branches that were seen checked out

    @classmethod
    def of(cls, root: Path, repository: Repository | None) -> Self | None:
        """None for a folder that is missing or empty, as where a disk is not mounted."""
        if repository is None:
            return cls(str(root), birth(root), birth(root)) if has_entries(root) else None
        folder, first = repository.common_dir, repository.first_commit()
        facts = (repository.prefix, repository.remote(), (first,) if first else ())
        return cls(str(folder), birth(folder), birth(root), True, *facts)

    @property
    def location(self) -> str:
        return str(Path(self.folder, self.prefix))

    @property
    def shared_remote(self) -> str | None:
        """A remote that is a folder means nothing on another machine."""
        return None if not self.remote or self.remote.startswith("/") else self.remote

    def is_same(self, earlier: "RootIdentity") -> bool:
        """Whether this is the very folder seen then, whatever its path, remote and commits are."""
        same_root = self.root_birth is not None and self.root_birth == earlier.root_birth
        if not (self.is_repository and earlier.is_repository):
            return same_root
        return self._is_in(earlier) and (same_root or self.prefix == earlier.prefix)

    def succeeds(self, earlier: "RootIdentity") -> bool:
        """Whether this took the place of that one: moved to another disk, or cloned anew.

        Forks and a template's copies share a first commit, so that counts only if the remotes do
        not differ, and if the earlier one is no longer where it was.
        """
        if self.prefix != earlier.prefix:
            return False
        in_place = self.folder == earlier.folder
        same_remote = self.remote is not None and self.remote == earlier.remote
        same_history = not set(self.first_commits).isdisjoint(earlier.first_commits)
        if in_place and None in (self.birth, earlier.birth):  # the file system cannot tell
            return same_remote or same_history or not (earlier.remote or earlier.first_commits)
        gone = not os.path.isdir(earlier.folder) or birth(Path(earlier.folder)) != earlier.birth
        return gone and (same_remote or (same_history and earlier.remote is None))

    def is_unrelated(self, earlier: "RootIdentity") -> bool:
        """Whether a brain that had that root must leave its project behind when it gets this."""
        return (self.is_repository or earlier.is_repository) and not self._is_in(earlier)

    def _is_in(self, earlier: "RootIdentity") -> bool:
        return self.birth is not None and self.birth == earlier.birth


@dataclass(frozen=True, slots=True)
class KnownRoot:
    """A root as it was last seen, and its project."""

    identity: RootIdentity
    project_id: str
    project_name: str


class KnownRoots:
    """The roots that this machine has registered, the latest first. They outlive their brains."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self.all: list[KnownRoot] = []
        self.registering = asyncio.Lock()  # or two worktrees might each make a project
        # Without it, roots are taken for those that the ledger last knew at their paths.
        with suppress(OSError, ValueError, LookupError, TypeError):
            self.all = [_decoded(**each) for each in json.loads(file.read_bytes())]

    def recognise(self, identity: RootIdentity) -> KnownRoot | None:
        matches = (
            known
            for is_match in (identity.is_same, identity.succeeds)
            for known in self.all
            if is_match(known.identity)
        )
        return next(matches, None)

    def keep(self, known: KnownRoot, earlier: KnownRoot | None) -> None:
        """Puts `known` in the place of what `recognise` gave."""
        if earlier:
            now, then = known.identity, earlier.identity
            commits = tuple(sorted({*now.first_commits, *then.first_commits}))
            unread = then.is_repository and not now.is_repository  # git may have refused
            known = replace(known, identity=then if unread else replace(now, first_commits=commits))
        if known == earlier:
            return
        self.all = [known, *(each for each in self.all if each is not earlier)]
        draft = self._file.with_suffix(".new")
        with suppress(OSError):  # on a full disk, the brain's name still leads to its project
            draft.touch(mode=0o600)
            with draft.open("w") as file:
                json.dump([asdict(each) for each in self.all], file, indent=1)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self._file)


def _decoded(identity: dict[str, object], project_id: str, project_name: str) -> KnownRoot:
    seen = RootIdentity(**identity)  # type: ignore[arg-type]
    return KnownRoot(
        replace(seen, first_commits=tuple(seen.first_commits)), project_id, project_name
    )


def has_entries(folder: Path) -> bool:
    with suppress(OSError), os.scandir(folder) as entries:
        return any(entries)
    return False


def birth(path: Path) -> str | None:
    """A folder's inode and when it was made, which `mv` keeps and nothing new shares.

    The inode alone would not do: the next folder often gets that of one just deleted.
    None if the folder is missing, or its file system keeps no such time.
    """
    if sys.platform != "linux":
        with suppress(OSError, AttributeError):
            found = path.stat()
            return f"{found.st_ino}:{found.st_birthtime}"
        return None
    answer = ctypes.create_string_buffer(_STATX.size)  # Python's `stat` lacks it on Linux
    if _statx is None or _statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, answer):
        return None
    mask, inode, seconds, nanoseconds = _STATX.unpack(answer.raw)
    return f"{inode}:{seconds}.{nanoseconds:09}" if mask & _STATX_BTIME and seconds else None
