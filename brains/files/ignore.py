"""The ignore rules: which entries of a folder count.

`IgnorePatterns` is one ignore file, read as git reads it. `GitState` is what a repository's index,
settings and excludes add. `IgnoreRules` puts both together for one folder.
"""

import codecs
import errno
import os
import re
import stat
import warnings
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from brains.files.git import Repository, git
from brains.files.roots import Stat
from brains.files.text import decode

GITIGNORE = ".gitignore"
GARDENERIGNORE = ".gardenerignore"
RULE_FILES = frozenset({".git", GITIGNORE, GARDENERIGNORE})
"""The entries of a folder that decide what counts below it."""

_LARGEST_BYTES = 4 * 1024 * 1024
_LONGEST_PATH = 8192

# pathspec does not know these.
_CHARACTER_CLASSES = {
    "[:alnum:]": "a-zA-Z0-9",
    "[:alpha:]": "a-zA-Z",
    "[:blank:]": " \t",
    "[:digit:]": "0-9",
    "[:lower:]": "a-z",
    "[:space:]": " \t\r\n",
    "[:upper:]": "A-Z",
    "[:xdigit:]": "0-9a-fA-F",
}

# How pathspec writes `/**`, and a `*` with the text up to the next `*` of the same name.
_ANY_FOLDERS = "(?:/.+)?"
_STAR_BEFORE_A_STAR = re.compile(r"\[\^/\]\*((?:\[\^/\](?![*+])|[^/])*?)(?=\[\^/\]\*)")


class _Pattern(NamedTuple):
    regex: re.Pattern[str]
    ignores: bool
    folders_only: bool
    by_name: bool
    """It has no slash, so it is held against the last part of a path."""
    number: int
    line: str


class IgnorePatterns:
    """The lines of one ignore file. They speak of a path itself, never of the folders above it."""

    def __init__(self, content: bytes, fold_case: bool) -> None:
        self._flags = re.DOTALL | (re.IGNORECASE if fold_case else 0)
        lines = _bytewise(content.removeprefix(codecs.BOM_UTF8)).split("\n")
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # about `[[`
            patterns = [
                each for line in enumerate(lines, 1) if (each := _parse(*line, self._flags))
            ]
            # Most paths match no line, and two searches are enough to show that.
            self._any_name = self._union(each for each in patterns if each.by_name)
            self._any_path = self._union(each for each in patterns if not each.by_name)
        self._last_first = patterns[::-1]
        self._lines = [each.line for each in patterns]  # a new comment changes nothing

    def __eq__(self, other: object) -> bool:
        return isinstance(other, IgnorePatterns) and (self._lines, self._flags) == (
            other._lines,
            other._flags,
        )

    def deciding(self, path: str, is_folder: bool) -> _Pattern | None:
        """The last line that matches."""
        if not path.isascii():
            path = _bytewise(os.fsencode(path))
        name = path.rpartition("/")[2]
        if self._any_name.fullmatch(name) or self._any_path.fullmatch(path):
            for each in self._last_first:
                applies = is_folder or not each.folders_only
                if applies and each.regex.fullmatch(name if each.by_name else path):
                    return each
        return None

    def _union(self, patterns: Iterable[_Pattern]) -> re.Pattern[str]:
        return re.compile("|".join(each.regex.pattern for each in patterns), self._flags)


def patterns_in(file: Path, fold_case: bool) -> IgnorePatterns:
    """Raises OSError for a file that cannot be read: what it hides may be secret."""
    with file.open("rb") as opened:
        size = os.fstat(opened.fileno()).st_size
        if size > _LARGEST_BYTES:
            raise OSError(errno.EFBIG, "larger than 4 MiB", str(file))
        return _compiled(file.name, opened.read(size), fold_case)


@lru_cache(maxsize=1024)
def _compiled(file_name: str, content: bytes, fold_case: bool) -> IgnorePatterns:
    """Git's files are bytes, as they are to git. Our own is text, however it was saved."""
    return IgnorePatterns(
        decode(content).encode() if file_name == GARDENERIGNORE else content, fold_case
    )


class Layer(NamedTuple):
    """Patterns, and the way from a path below the root to a path below their own folder."""

    patterns: IgnorePatterns
    file: Path
    cut: int = 0
    lead: str = ""


class IgnoreLine(NamedTuple):
    """The line of an ignore file that leaves a path out."""

    file: Path
    number: int
    text: str


def ignoring_line(layers: Sequence[Layer], path: str, is_folder: bool) -> IgnoreLine | None:
    """The first layer with an opinion decides, so the deepest comes first."""
    for patterns, file, cut, lead in layers:
        if found := patterns.deciding(lead + path[cut:], is_folder):
            return IgnoreLine(file, found.number, found.line) if found.ignores else None
    return None


def _bytewise(raw: bytes) -> str:
    """One character for each byte, since that is what `?` stands for."""
    return raw.decode("ascii", "surrogateescape")


def _parse(number: int, line: str, flags: int) -> _Pattern | None:
    """None for a comment, an empty line or a malformed one, all of which git passes over."""
    line = re.sub(r"(?<!\\) +$", "", line.removesuffix("\r"))
    glob = line.removeprefix("!").removesuffix("/")
    if not glob.strip("/") or line.startswith("#"):
        return None
    by_name = "/" not in glob
    glob = "/" + glob.removeprefix("/")
    if glob.endswith("/**"):
        glob += "/*"
    for name, members in _CHARACTER_CLASSES.items():
        glob = glob.replace(name, members)
    try:
        source, _ = GitIgnoreSpecPattern.pattern_to_regex(glob)
        if source is None:
            return None
        # pathspec writes "anything" as a search for one character, and names a group in each line.
        source = ".+" if source == "." else re.sub(r"\(\?P<\w+>", "(?:", source)
        regex = re.compile(_without_backtracking(source), flags)
    except (ValueError, re.error):
        return None
    legible = line.encode("ascii", "surrogateescape").decode(errors="replace")
    return _Pattern(regex, not line.startswith("!"), line.endswith("/"), by_name, number, legible)


def _without_backtracking(source: str) -> str:
    """What lies between two wildcards may as well match where it first can.

    Left to try every split, a line of a dozen stars would hold the interpreter for years.
    """
    first, *rest = _STAR_BEFORE_A_STAR.sub(r"(?>[^/]*?\1)", source).split(_ANY_FOLDERS)
    between = "".join(f"(?>(?:/[^/]+)*?{part}(?=/))" for part in rest[:-1])
    return f"{first}{between}{_ANY_FOLDERS}{rest[-1]}" if rest else first


@dataclass(frozen=True, slots=True)
class GitState:
    """What git's own files said when they were read, for the root or a folder with a `.git`.

    Paths are relative to the root. Two states are equal if they differ at most in what is tracked.
    """

    folder: str
    repository: Repository | None = None
    fold_case: bool = False
    git_layers: tuple[Layer, ...] = ()
    own_layers: tuple[Layer, ...] = ()
    ignored: bool = False
    """The folder is itself ignored, so only tracked files count in it."""
    outside: tuple[str, ...] = ()
    """The tracked files that a sparse checkout leaves out."""
    tracked: Sequence[str] = field(default=(), compare=False)
    stamps: dict[str, Stat | None] = field(default_factory=dict, compare=False)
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
                    return (Layer(patterns_in(file, fold_case), file, cut, lead),)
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
        state = cls(folder, repository, fold_case, git_layers, own_layers, ignored, stamps=stamps)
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
        listed = git(root / self.folder, "ls-files", "-t", "-z", needed=True)
        if listed is None:  # a damaged index does not untrack anything
            return replace(self, stamps=stamps)
        lead = f"{self.folder}/" if self.folder else ""
        entries = os.fsdecode(listed).split("\0")[:-1]  # each is a tag, a space and a path
        tracked = sorted(lead + entry[2:] for entry in entries)
        outside = tuple(lead + entry[2:] for entry in entries if entry[0] == "S")
        return replace(self, tracked=tracked, outside=outside, stamps=stamps)


def _ignores_ancestor(layers: Sequence[Layer], levels_up: int) -> bool:
    """Whether layers from above the root ignore the folder so many levels above it."""
    seen_from_there = [
        layer._replace(cut=0, lead=layer.lead.rsplit("/", levels_up + 1)[0]) for layer in layers
    ]
    return ignoring_line(seen_from_there, "", is_folder=True) is not None


def _settings(repository: Repository, stamps: dict[str, Stat | None]) -> dict[str, str]:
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


def _stamps(*files: Path) -> dict[str, Stat | None]:
    return {str(file): _stamp(str(file)) for file in files}


def _stamp(file: str) -> Stat | None:
    try:
        found = os.stat(file)
    except OSError:
        return None
    if not stat.S_ISREG(found.st_mode):  # a folder's or a device's times say nothing
        return Stat(0, 0, 0, found.st_ino)
    return Stat.of(found)


class IgnoreRules(NamedTuple):
    """The rules in force in one folder. Asking touches no file. Paths are relative to the root."""

    git: GitState
    excluded: Collection[str]
    git_layers: tuple[Layer, ...]
    own_layers: tuple[Layer, ...]
    ignored: bool
    """Git ignores this folder, so only tracked files count in it."""
    repositories: tuple[Path, ...]
    """The common folders of the repositories that this folder is in."""

    @classmethod
    def above_root(cls, git: GitState, excluded: Collection[str]) -> Self:
        if git.repository is None or (git.ignored and not git.tracked):
            # Someone chose this root although its repository disowns it: it is a plain folder.
            return cls(git, excluded, (), (), False, ())
        repositories = (git.repository.common_dir,)
        return cls(git, excluded, git.git_layers, git.own_layers, git.ignored, repositories)

    def admits(self, path: str, is_folder: bool) -> bool:
        """Whether this entry of the folder counts."""
        if path.rpartition("/")[2] == ".git" or path in self.excluded:
            return False
        if ignoring_line(self.own_layers, path, is_folder):
            return False
        return not self.git_ignores(path, is_folder) or self.git.tracks(path, is_folder)

    def git_ignores(self, path: str, is_folder: bool) -> bool:
        return self.ignored or ignoring_line(self.git_layers, path, is_folder) is not None

    def within(
        self, folder: str, place: str, names: Collection[str], git_at: Callable[[str], GitState]
    ) -> Self | None:
        """The rules inside an admitted folder, which lies at `place` and holds `names`.

        None if it is another checkout of a repository that it sits in.
        """
        rules = self
        if folder and not self.ignored and self.git_ignores(folder, is_folder=True):
            rules = rules._replace(ignored=True)
        if folder and ".git" in names and (git := git_at(folder)).repository:
            if git.repository.common_dir in self.repositories:
                return None
            repositories = (*self.repositories, git.repository.common_dir)
            rules = rules._replace(
                git=git, git_layers=git.git_layers, ignored=False, repositories=repositories
            )
        if GITIGNORE in names:
            layer = rules._layer(folder, Path(place, GITIGNORE))
            rules = rules._replace(git_layers=layer + rules.git_layers)
        if GARDENERIGNORE in names:
            layer = rules._layer(folder, Path(place, GARDENERIGNORE))
            rules = rules._replace(own_layers=layer + rules.own_layers)
        return rules

    def _layer(self, folder: str, file: Path) -> tuple[Layer, ...]:
        try:
            if not stat.S_ISREG(os.lstat(file).st_mode):
                return ()
            patterns = patterns_in(file, self.git.fold_case)
        except FileNotFoundError:
            return ()
        return (Layer(patterns, file, len(folder) + 1 if folder else 0),)
