"""The git repository that a folder belongs to."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from brains.sources.git import git_line

_URL = re.compile(r"[a-z][a-z0-9+.-]*://(?:[^/]*@)?(\[[^]/]*\]|[^/:]*)(?::\d*)?([^?#]*)", re.I)
_SCP_LIKE = re.compile(r"(?:[^/]*@)?(\[[^]/]*\]|[^/:]+):(.*)")


@dataclass(frozen=True, slots=True)
class Repository:
    """One work tree. Those of one repository share their `common_dir`."""

    top: Path
    git_dir: Path
    common_dir: Path
    prefix: str
    """The path below `top` of the folder that was asked about: `web/src`, or empty."""

    @classmethod
    def containing(cls, folder: Path) -> Self | None:
        """None if `folder` is in no work tree, or in one that git refuses to read."""
        folder = Path(os.path.realpath(folder))
        questions = ("--show-toplevel", "--git-dir", "--git-common-dir")
        answer = git_line(folder, "rev-parse", *questions, needed=True)
        if answer is None:
            return None
        lines = answer.split("\n")
        if len(lines) != len(questions):  # a line break in a name
            lines = [git_line(folder, "rev-parse", each, needed=True) or "" for each in questions]
        top, git_dir, common_dir = ((folder / line).resolve() for line in lines)
        if not folder.is_relative_to(top):
            return None
        return cls(top, git_dir, common_dir, "/".join(folder.relative_to(top).parts))

    def head(self) -> str | None:
        """The commit that is checked out; None before the first."""
        return git_line(self.top, "rev-parse", "--verify", "--quiet", "HEAD^{commit}")

    def remote(self) -> str | None:
        """The address of `origin`, or of the only remote, as `host/path`."""
        names = (git_line(self.top, "remote", needed=True) or "").splitlines()
        if "origin" not in names and len(names) != 1:
            return None
        name = "origin" if "origin" in names else names[0]
        address = git_line(self.top, "remote", "get-url", "--", name, needed=True)
        return _normal_address(address, self.top) if address else None

    def worktrees(self) -> list[Path]:
        """The repository's work trees that exist, this one among them."""
        listed = git_line(self.top, "worktree", "list", "--porcelain") or ""
        lines = (line for line in listed.split("\n") if line.startswith("worktree "))
        tops = [Path(line.removeprefix("worktree ")).resolve() for line in lines]
        # In place of a bare repository's or a submodule's work tree, git names its own folder.
        found = [top for top in tops if os.path.lexists(top / ".git")]
        return found if self.top in found else [self.top, *found]

    def busy(self) -> bool:
        """Whether git is in the middle of changing the index, as during a checkout."""
        return os.path.exists(self.git_dir / "index.lock")


def _normal_address(address: str, top: Path) -> str:
    """The same for every way to reach a repository: no scheme, credentials, port or `.git`."""
    parts = _URL.match(address) or _SCP_LIKE.match(address)
    host, path = parts.groups() if parts else ("", os.path.normpath(top / address))
    path = path.strip("/").removesuffix(".git").rstrip("/")
    return f"{host}/{path}".lower() if host else f"/{path}"
