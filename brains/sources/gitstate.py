"""What git's own files say about which files count: the index, the settings and the excludes."""

import os
import stat
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from brains.sources.git import git
from brains.sources.patterns import GARDENERIGNORE, GITIGNORE, Layer, is_ignored, patterns_in
from brains.sources.repository import Repository

_LONGEST_PATH = 8192

_Stamp = tuple[int, int, int, int] | None


@dataclass(frozen=True, slots=True)
class GitState:
    """As it was when read, for the root or for a folder in it that holds a `.git`.

    Paths are relative to the root. Two states are equal if they differ at most in what is tracked.
    """

    folder: str
    repository: Repository | None = None
    fold_case: bool = False
    git_layers: tuple[Layer, ...] = ()
    own_layers: tuple[Layer, ...] = ()
    ignored: bool = False
    """The folder is itself ignored, so only tracked files count in it."""
    tracked: Sequence[str] = field(default=(), compare=False)
    stamps: dict[str, _Stamp] = field(default_factory=dict, compare=False)
    """The control files behind all this, each as it was just before it was read."""
    serial: int = field(default=0, compare=False)
    """How many states of this folder its tree has read before."""

    @classmethod
    def read(cls, root: Path, folder: str) -> Self:
        place = root / folder
        # While there is no repository, these show that one has come to be.
        git_dir = _named_git_dir(place)
        signs = _stamps(*(git_dir / name for name in ("HEAD", "commondir", "config", "objects")))
        if not folder:
            signs |= _stamps(*(parent / ".git/config" for parent in place.parents))
        stamps = _stamps(*_global_configs())
        if not (place / ".git").is_dir():
            stamps |= _stamps(place / ".git")
        repository = Repository.containing(place)
        if repository is None or (folder and repository.prefix):
            return cls(folder, stamps=stamps | signs)

        settings = _settings(repository, stamps)
        fold_case = settings.get("core.ignorecase", "no").lower() in ("true", "yes", "on", "1", "")
        excludes = settings.get("core.excludesfile", str(_config_home() / "git/ignore"))
        cut = len(folder) + 1 if folder else 0
        above = repository.prefix.split("/") if repository.prefix else []

        def layer(file: Path, depth: int) -> tuple[Layer, ...]:
            stamps.update(_stamps(file))
            with suppress(FileNotFoundError, PermissionError):
                if os.path.isfile(file):
                    lead = "".join(f"{name}/" for name in above[depth:])
                    return (Layer(patterns_in(file, fold_case), cut, lead),)
            return ()

        git_layers = layer(repository.common_dir / "info/exclude", 0)
        git_layers += layer(repository.top / os.path.expanduser(excludes), 0)
        own_layers: tuple[Layer, ...] = ()
        ignored = False
        for depth in range(len(above)):
            parent = repository.top.joinpath(*above[:depth])
            git_layers = layer(parent / GITIGNORE, depth) + git_layers
            own_layers = layer(parent / GARDENERIGNORE, depth) + own_layers
            ignored = ignored or _ignores_ancestor(git_layers, len(above) - depth - 1)
        state = cls(folder, repository, fold_case, git_layers, own_layers, ignored, (), stamps)
        return state._with_index(root)

    def is_current(self) -> bool:
        """Costs one stat for each control file."""
        return next(self._changed_files(), None) is None

    def refreshed(self, root: Path) -> Self:
        changed = list(self._changed_files())
        if not changed:
            return self
        if self.repository and changed == [str(self.repository.git_dir / "index")]:
            return self._with_index(root)
        return self.read(root, self.folder)

    def tracks(self, path: str, is_folder: bool) -> bool:
        """Whether the index has this path or, for a folder, one below it."""
        return self._first_from(path) == path or (
            is_folder and self._first_from(f"{path}/").startswith(f"{path}/")
        )

    def _first_from(self, path: str) -> str:
        position = bisect_left(self.tracked, path)
        return self.tracked[position] if position < len(self.tracked) else ""

    def _changed_files(self) -> Iterator[str]:
        return (file for file, stamp in self.stamps.items() if _stamp(file) != stamp)

    def _with_index(self, root: Path) -> Self:
        assert self.repository is not None
        stamps = self.stamps | _stamps(self.repository.git_dir / "index")
        listed = git(root / self.folder, "ls-files", "-z", needed=True)
        if listed is None:  # a damaged index does not untrack anything
            return replace(self, stamps=stamps)
        lead = f"{self.folder}/" if self.folder else ""
        tracked = sorted(lead + path for path in os.fsdecode(listed).split("\0") if path)
        return replace(self, tracked=tracked, stamps=stamps)


def _ignores_ancestor(layers: Sequence[Layer], levels_up: int) -> bool:
    """Whether layers from above the root ignore the folder so many levels above it."""
    seen_from_there = [
        Layer(layer.patterns, lead=layer.lead.rsplit("/", levels_up + 1)[0]) for layer in layers
    ]
    return is_ignored(seen_from_there, "", is_folder=True)


def _settings(repository: Repository, stamps: dict[str, _Stamp]) -> dict[str, str]:
    """Git's configuration. Adds the files that it comes from to `stamps`."""
    stamps |= _stamps(repository.common_dir / "config", repository.git_dir / "config.worktree")
    listed = git(repository.top, "config", "--list", "--show-origin", "-z", needed=True) or b""
    fields = os.fsdecode(listed).split("\0")
    settings = {}
    for origin, entry in zip(fields[::2], fields[1::2], strict=False):
        name, _, value = entry.partition("\n")
        settings[name] = value
        if origin.startswith("file:"):
            file = str(repository.top / origin.removeprefix("file:"))
            stamps.setdefault(file, _stamp(file))
    return settings


def _named_git_dir(folder: Path) -> Path:
    """`.git`, or the folder that a `.git` file names, even if git cannot use it yet."""
    link = folder / ".git"
    with suppress(OSError):
        if link.is_file():
            with link.open("rb") as file:
                named = file.read(_LONGEST_PATH).partition(b"\0")[0].removeprefix(b"gitdir:")
            return folder / os.fsdecode(named.strip())
    return link


def _config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))


def _global_configs() -> list[Path]:
    if chosen := os.environ.get("GIT_CONFIG_GLOBAL"):
        return [Path(chosen)]
    return [Path(os.path.expanduser("~/.gitconfig")), _config_home() / "git/config"]


def _stamps(*files: Path) -> dict[str, _Stamp]:
    return {str(file): _stamp(str(file)) for file in files}


def _stamp(file: str) -> _Stamp:
    try:
        found = os.stat(file)
    except OSError:
        return None
    if not stat.S_ISREG(found.st_mode):  # a folder's or a device's times say nothing
        return 0, 0, 0, found.st_ino
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino
