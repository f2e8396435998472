"""Which files of a root count: those that git would list, less `.gardenerignore`."""

import errno
import os
import stat
import sys
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, chain
from pathlib import Path

from brains.errors import TooLarge, Unavailable
from brains.files.git import Repository
from brains.files.ignore import RULE_FILES, GitState, IgnoreLine, IgnoreRules, ignoring_line
from brains.files.roots import Root, Stat, obstacle_to, raise_if_exhausted

_GONE = (FileNotFoundError, NotADirectoryError)


@dataclass(slots=True)
class Listing:
    """What counts at or below the paths asked for. Paths are relative to the root."""

    files: dict[str, Stat] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)
    unreadable: dict[str, str] = field(default_factory=dict)
    """Files and folders that could not be examined, with the reason. They are not deleted."""


class Tree:
    """The files of one root. It may be used from several threads."""

    def __init__(
        self, root: Root, exclude: Sequence[Path] = (), max_files: int = sys.maxsize
    ) -> None:
        """`exclude` names files and folders that never count, should they lie inside the root."""
        self.root = root
        self.max_files = max_files
        top = Path(os.path.realpath(root.path))
        places = (Path(os.path.realpath(folder)) for folder in exclude)
        self.excluded = frozenset(
            place.relative_to(top).as_posix() for place in places if place.is_relative_to(top)
        )
        self._git_states: dict[str, GitState] = {}
        self._states_are_of: tuple[int, int] | None = None
        self._lock = threading.Lock()

    @property
    def repository(self) -> Repository | None:
        """As of the latest listing, so that asking never waits for git once there was one."""
        return (self._git_states.get("") or self.git_state("")).repository

    @property
    def outside(self) -> tuple[str, ...]:
        """The files that sparse checkouts leave out, as of the latest listing. It runs no git."""
        found = [state.outside for state in self._git_states.copy().values() if state.outside]
        return found[0] if len(found) == 1 else tuple(sorted(chain.from_iterable(found)))

    def git_is_busy(self) -> bool:
        """Whether git is at work in a repository that a listing has met. It never runs git."""
        states = self._git_states.copy().values()
        return any(state.repository and state.repository.busy() for state in states)

    def git_state(self, folder: str) -> GitState:
        """The current state of the root's repository, or of one that is nested at `folder`."""
        with self._lock:
            if (identity := self.identity()) != self._states_are_of:
                self._states_are_of, self._git_states = identity, {}
            if known := self._git_states.get(folder):
                state = known.refreshed(self.root.path)
                if state is not known:
                    state = replace(state, serial=known.serial + 1)
            else:
                state = GitState.read(self.root.path, folder)
                self._forget_removed_repositories()
            self._git_states[folder] = state
            return state

    def identity(self) -> tuple[int, int] | None:
        """The root's device and inode, or None if it cannot be reached."""
        try:
            found = os.stat(self.root.path)
        except OSError:
            return None
        return (found.st_dev, found.st_ino) if stat.S_ISDIR(found.st_mode) else None

    def list(self, paths: Collection[str] = ("",)) -> Listing:
        """Each path is a file, a folder with all below it, or gone. Raises TooLarge."""
        return Walk(self).list(paths)

    def _forget_removed_repositories(self) -> None:
        self._git_states = {
            folder: state
            for folder, state in self._git_states.items()
            if not folder or os.path.lexists(self.root.path / folder / ".git")
        }


class Walk:
    """One pass over a tree. It works out the rules of each folder once."""

    def __init__(self, tree: Tree) -> None:
        """Raises Unavailable if the root cannot be read."""
        self.git_states: dict[str, GitState] = {}
        self._tree = tree
        self._top = str(tree.root.path)
        self._identity = tree.identity()
        self._listing = Listing()
        self._rules: dict[str, IgnoreRules | None] = {}
        self._names: dict[str, set[str]] = {}
        try:
            os.scandir(self._top).close()
            self._above_root = IgnoreRules.above_root(self._git_at(""), tree.excluded)
        except OSError as error:
            raise self._unavailable(_reason(error)) from error

    def list(self, paths: Collection[str]) -> Listing:
        for path in outermost(paths):
            for folder, rules, entries in self.walk(path):
                self._listing.folders.add(folder)
                self._add_files(folder, rules, entries)
        self.confirm_root()
        return self._listing

    def walk(
        self, path: str, before_reading: Callable[[str], None] = lambda folder: None
    ) -> Iterator[tuple[str, IgnoreRules, Sequence[os.DirEntry[str]]]]:
        """Each folder that counts at or below `path`, parents first, with all of its entries."""
        pending = [(path, outer)] if (outer := self._start(path)) else []
        while pending:
            folder, outer = pending.pop()
            before_reading(folder)
            try:
                with os.scandir(self.place(folder)) as scan:
                    entries = list(scan)
                names = [entry.name for entry in entries if entry.name in RULE_FILES]
                rules = outer.within(folder, self.place(folder), names, self._git_at)
                below = [each.name for each in entries if each.is_dir(follow_symlinks=False)]
            except OSError as error:
                self._failed(folder, error)
                continue
            if rules:
                yield folder, rules, entries
                children = (join(folder, name) for name in below)
                pending += [(child, rules) for child in children if rules.admits(child, True)]

    def why_left_out(self, path: str) -> str | None:
        """The rule that keeps a path, or a folder above it, out of a listing. None if it counts.

        Raises FileNotFoundError if nothing is there.
        """
        rules, git_line = self._above_root, None
        for entry in accumulate(path.split("/"), join, initial=""):
            try:
                mode = self._lstat(entry, rules).st_mode if entry else stat.S_IFDIR
                is_folder = stat.S_ISDIR(mode)
                if stat.S_ISLNK(mode):
                    return f"{entry} is a symbolic link, and links are never followed"
                if not is_folder and not stat.S_ISREG(mode):
                    return f"{entry} is not a plain file"
                if not rules.ignored:  # or else the line about a folder above still decides
                    git_line = ignoring_line(rules.git_layers, entry, is_folder)
                if entry and not rules.admits(entry, is_folder):
                    line = ignoring_line(rules.own_layers, entry, is_folder) or git_line
                    return self._refusal(entry, line)
                if (inner := self._enter(entry, rules) if is_folder else rules) is None:
                    return f"{entry} is another worktree, which is a brain of its own"
                rules = inner
            except _GONE:
                raise FileNotFoundError(path) from None
            except OSError as error:
                return f"{entry or 'the root'} cannot be read: {_reason(error)}"
        return None

    def _refusal(self, entry: str, line: IgnoreLine | None) -> str:
        if entry in self._tree.excluded:
            return f"{entry} is Gardener's own"
        if entry.rpartition("/")[2] == ".git":
            return f"{entry} is git's own"
        if line is None:
            return f"git ignores the whole root, and does not track {entry}"
        file = str(line.file).removeprefix(f"{self._top}/")
        return f"{entry} is ignored by `{line.text}` in {file}:{line.number}"

    def place(self, path: str) -> str:
        return f"{self._top}/{path}"

    def confirm_root(self) -> None:
        """Raise Unavailable if what seemed to be gone may only have been out of reach."""
        if reason := self._listing.unreadable.get(""):
            raise self._unavailable(reason)
        if self._identity is None or self._tree.identity() != self._identity:
            raise self._unavailable("it was moved while being read")

    def _start(self, path: str) -> IgnoreRules | None:
        """The rules around `path` if it is a folder to walk. A file is listed on the spot."""
        if not path:
            return self._above_root
        if "\0" in path or not {"", ".", ".."}.isdisjoint(path.split("/")):
            return None
        try:
            rules = self._rules_around(path)
            if rules is None:
                return None
            found = self._lstat(path, rules)
        except OSError as error:
            self._failed(path, error)
            return None
        if stat.S_ISREG(found.st_mode) and rules.admits(path, False):
            self._listing.files[path] = Stat.of(found)
        return rules if stat.S_ISDIR(found.st_mode) and rules.admits(path, True) else None

    def _rules_around(self, path: str) -> IgnoreRules | None:
        """None unless all above `path` are real folders that count. Raises OSError."""
        rules = self._above_root
        for folder in accumulate(path.split("/")[:-1], join, initial=""):
            if folder not in self._rules:
                self._rules[folder] = self._enter(folder, rules)
            if (inner := self._rules[folder]) is None:
                return None
            rules = inner
        return rules

    def _enter(self, folder: str, outer: IgnoreRules) -> IgnoreRules | None:
        if folder and not outer.admits(folder, True):
            return None
        if folder and not stat.S_ISDIR(self._lstat(folder, outer).st_mode):
            return None
        place = self.place(folder)
        names = [name for name in RULE_FILES if os.path.lexists(f"{place}/{name}")]
        return outer.within(folder, place, names, self._git_at)

    def _lstat(self, path: str, rules: IgnoreRules) -> os.stat_result:
        """Where case is folded, a file still answers to the name it had before a change of case."""
        if rules.git.fold_case:
            folder, _, name = path.rpartition("/")
            if folder not in self._names:
                self._names[folder] = set(os.listdir(self.place(folder)))
            if name not in self._names[folder]:
                raise FileNotFoundError(path)
        return os.lstat(self.place(path))

    def _add_files(
        self, folder: str, rules: IgnoreRules, entries: Sequence[os.DirEntry[str]]
    ) -> None:
        for entry in entries:
            path = join(folder, entry.name)
            try:
                if entry.is_file(follow_symlinks=False) and rules.admits(path, False):
                    self._listing.files[path] = Stat.of(entry.stat(follow_symlinks=False))
            except OSError as error:
                self._failed(path, error)
            if len(self._listing.files) > self._tree.max_files:
                raise too_many_files(self._tree.max_files)

    def _git_at(self, folder: str) -> GitState:
        if folder not in self.git_states:
            self.git_states[folder] = self._tree.git_state(folder)
        return self.git_states[folder]

    def _failed(self, path: str, error: OSError) -> None:
        raise_if_exhausted(error)
        if not path or not isinstance(error, _GONE):
            self._listing.unreadable[path] = _reason(error)

    def _unavailable(self, reason: str) -> Unavailable:
        if (obstacle := obstacle_to(self._tree.root.path)) and not obstacle.missing:
            return Unavailable(obstacle.message, obstacle.hint)
        return Unavailable(
            f"The root {self._top} cannot be read: {reason}.",
            "Put the folder back, mount its disk, or check its permissions.",
        )


def too_many_files(limit: int) -> TooLarge:
    return TooLarge(
        f"The brain would hold more than {limit:,} files.",
        "Leave some out in .gardenerignore, or raise [limits] max_files.",
    )


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def outermost(paths: Collection[str]) -> list[str]:
    """The paths that lie below none of the others."""
    if "" in paths:
        return [""]
    kept: list[str] = []
    for path in sorted(set(paths), key=lambda path: path.split("/")):
        if not kept or not path.startswith(f"{kept[-1]}/"):
            kept.append(path)
    return kept


def _reason(error: OSError) -> str:
    reason = error.strerror or str(error)
    name = os.path.basename(error.filename or "")
    return f"{name}: {reason}" if name in RULE_FILES or error.errno == errno.EFBIG else reason
