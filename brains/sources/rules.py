"""Which entries of one folder count."""

import os
import stat
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple, Self

from brains.sources.gitstate import GitState
from brains.sources.patterns import GARDENERIGNORE, GITIGNORE, Layer, is_ignored, patterns_in

RULE_FILES = frozenset({".git", GITIGNORE, GARDENERIGNORE})
"""The entries of a folder that bear on everything below it."""


class Rules(NamedTuple):
    """Plain values: asking them touches no file. Paths are relative to the root."""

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
        if is_ignored(self.own_layers, path, is_folder):
            return False
        return not self.git_ignores(path, is_folder) or self.git.tracks(path, is_folder)

    def git_ignores(self, path: str, is_folder: bool) -> bool:
        return self.ignored or is_ignored(self.git_layers, path, is_folder)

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
        return (Layer(patterns, len(folder) + 1 if folder else 0),)
