"""Whether the brains' folders can be read, and watched."""

import os
import shutil
from collections.abc import Generator, Iterator
from pathlib import Path

from brains.errors import Unavailable
from brains.files.listing import Tree
from brains.files.roots import Root
from gardener.cli.checkups.finding import Diagnosis, quoted
from gardener.cli.output import plural
from gardener.home import Home
from gardener.settings import Settings

INOTIFY_LIMITS = Path("/proc/sys/fs/inotify")


def check(settings: Settings, home: Home) -> Iterator[Diagnosis]:
    if shutil.which("git") is None:
        message = "git is not on the PATH, so tracked files and worktrees are not known."
        yield Diagnosis("roots", "problem", message, "sudo apt install git  # or your system's way")
    if not settings.brains:
        yield Diagnosis("roots", "note", "There is no brain yet.", "gardener up  # in a repository")
    watches = instances = 0
    for name in settings.brains:
        brain = settings.effective(name)
        for root in brain.named_roots():
            folders = yield from _check_root(name, root, home)
            if brain.enabled:
                watches, instances = watches + folders, instances + 1
        if not brain.enabled and not brain.worktree_of:
            yield Diagnosis("roots", "note", f"{name} is off.", f"gardener brain enable {name}")
    if instances and INOTIFY_LIMITS.is_dir() and settings.tending.backend != "polling":
        yield _check_limit("watches", watches, generous=524_288)
        yield _check_limit("instances", instances + 1, generous=1024)  # one is for the settings


def _check_root(brain: str, root: Root, home: Home) -> Generator[Diagnosis, None, int]:
    """Returns how many folders it has to watch."""
    path, tree = quoted(root.path), Tree(root, list(home))
    if not os.path.isdir(root.path):
        remedy = f"gardener brain remove {brain}  # unless it only needs mounting"
        yield Diagnosis("roots", "problem", f"{brain}: {root.path} is not there.", remedy)
        return 0
    try:
        listing = tree.list()
    except Unavailable as error:
        yield Diagnosis("roots", "problem", f"{brain}: {error.message}", f"chmod u+rx {path}")
        return 0
    marker = root.path / ".git"
    if tree.repository is None and os.path.exists(marker) and shutil.which("git"):
        remedy = f"git -C {path} status  # says why"
        if marker.stat().st_uid != os.getuid():
            remedy = f"git config --global --add safe.directory {path}"
        yield Diagnosis("roots", "problem", f"{brain}: git refuses to read {root.path}.", remedy)
    elif listing.unreadable:
        places = plural(len(listing.unreadable), "place")
        message = f"{brain}: {places} in {root.path} cannot be read."
        yield Diagnosis("roots", "note", message, f"gardener files --brain {brain}  # names them")
    else:
        yield Diagnosis(
            "roots", "ok", f"{brain}: {plural(len(listing.files), 'file')} in {root.path}."
        )
    return len(listing.folders)


def _check_limit(name: str, needed: int, generous: int) -> Diagnosis:
    setting = f"max_user_{name}"
    limit = int((INOTIFY_LIMITS / setting).read_text())
    message = f"The enabled brains need up to {needed:,} of this user's {limit:,} {name}."
    if 2 * needed <= limit:  # editors and other tools draw on the same limit
        return Diagnosis("inotify", "ok", message)
    remedy = (
        f"echo fs.inotify.{setting}={max(generous, 4 * needed)} "
        "| sudo tee -a /etc/sysctl.d/60-gardener.conf && sudo sysctl --system"
    )
    message += " Past the limit, Gardener polls."
    return Diagnosis("inotify", "problem" if needed > limit else "note", message, remedy)
