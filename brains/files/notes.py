"""Which files hold notes: memories that people and their tools keep as Markdown."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from brains.files.roots import Stat

SHARED_FOLDER = ".gardener/memories"
NOTE_FOLDERS = (SHARED_FOLDER, ".serena/memories", "memory-bank")
NOTE_SUFFIXES = (".md", ".markdown", ".mdc", ".cursorrules")


def note_files(root: Path, folders: Iterable[str] = NOTE_FOLDERS) -> dict[str, Stat]:
    """The notes in these folders, by a path relative to the root, or absolute outside it.

    No link in the tree or among the notes is followed: a clone could point one at private files.
    """
    found: dict[str, Stat] = {}
    for given in folders:
        folder = Path(os.path.normpath(root / os.path.expanduser(given)))
        if not folder.is_relative_to(root):
            found.update(_notes_in(str(folder), f"{folder.as_posix()}/"))
        elif os.path.isdir(folder) and os.path.realpath(folder) == str(folder):
            prefix = f"{folder.relative_to(root).as_posix()}/".removeprefix("./")
            found.update(_notes_in(str(folder), prefix))
    return found


def _notes_in(folder: str, prefix: str) -> Iterator[tuple[str, Stat]]:
    """Hidden files and folders are an editor's settings and its trash."""
    with suppress(OSError, ValueError), os.scandir(folder) as entries:
        for entry in entries:
            name = entry.name
            if name[0] == "." or name == "node_modules" or not name.isprintable():
                continue
            with suppress(OSError):
                if entry.is_dir(follow_symlinks=False):
                    yield from _notes_in(entry.path, f"{prefix}{name}/")
                elif name.lower().endswith(NOTE_SUFFIXES) and entry.is_file(follow_symlinks=False):
                    yield prefix + name, Stat.of(entry.stat(follow_symlinks=False))
