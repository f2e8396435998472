"""Running git safely, and the repository that a folder belongs to."""

import os
import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from brains.errors import Unavailable
from brains.files.roots import Stat

_TIMEOUT_S = 60
_CONTROL_FILE_BYTES = 65_536
_MOST_SYMBOLIC_REFS = 5  # in a row, as in git

# A repository's own configuration must not be able to name a program for git to run.
_SAFE_OPTIONS = (
    *("-c", "core.fsmonitor=false"),
    *("-c", f"core.hooksPath={os.devnull}"),
    *("-c", "log.showSignature=false"),
    *("-c", "protocol.allow=never"),
    "--no-pager",
    "--literal-pathspecs",
)
_SAFE_ENVIRONMENT = {
    "GIT_ALLOW_PROTOCOL": "",  # a partial clone must not fetch
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_OPTIONAL_LOCKS": "0",  # nor may a read refresh git's index
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}

_URL = re.compile(r"[a-z][a-z0-9+.-]*://(?:[^/]*@)?(\[[^]/]*\]|[^/:]*)(?::\d*)?([^?#]*)", re.I)
_SCP_LIKE = re.compile(r"(?:[^/]*@)?(\[[^]/]*\]|[^/:]+):(.*)")


def git(folder: Path, *arguments: str, stdin: bytes = b"", needed: bool = False) -> bytes | None:
    """What git printed, or None if it failed, is absent, or `folder` is in no repository.

    Where the answer is `needed`, a git that was cut off or could not start raises `Unavailable`.

    Use only commands that read objects and the index. Those that read the work tree's contents
    (`status`, `diff`, `blame` without a revision) run the repository's filters.
    """
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith("GIT_CONFIG_")
    }
    try:
        done = subprocess.run(
            ["git", "-C", folder, *_SAFE_OPTIONS, *arguments],
            input=stdin,
            capture_output=True,
            env=inherited | _SAFE_ENVIRONMENT,
            timeout=_TIMEOUT_S,
            check=True,
        )
    except (OSError, subprocess.SubprocessError) as error:
        if needed and (cause := _passing_cause(error)):
            raise Unavailable(f"Git could not be asked about {folder}: {cause}.") from error
        return None
    return done.stdout


def git_line(folder: Path, *arguments: str, needed: bool = False) -> str | None:
    """As `git`, for a command that prints one line."""
    output = git(folder, *arguments, needed=needed)
    return None if output is None else os.fsdecode(output).removesuffix("\n")


def _passing_cause(error: OSError | subprocess.SubprocessError) -> str | None:
    """None for a failure that asking again would only repeat."""
    if isinstance(error, OSError):
        return None if isinstance(error, FileNotFoundError | PermissionError) else error.strerror
    if isinstance(error, subprocess.CalledProcessError):
        return f"it was ended by signal {-error.returncode}" if error.returncode < 0 else None
    return f"it did not answer within {_TIMEOUT_S} s"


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

    def on_default_branch(self) -> bool:
        """Whether the branch is the one that `origin` calls its own, or else `main` or `master`."""
        default = git_line(self.top, "symbolic-ref", "--quiet", "refs/remotes/origin/HEAD")
        names = [default.removeprefix("refs/remotes/origin/")] if default else ["main", "master"]
        branch = git_line(self.top, "symbolic-ref", "--quiet", "HEAD")
        return branch in [f"refs/heads/{name}" for name in names]

    def signs_of_head(self) -> tuple[object, ...]:
        """Values that differ once HEAD, or how much history it has, does. This runs no program."""
        tip = head = _contents(f"{self.git_dir}/HEAD")
        for _ in range(_MOST_SYMBOLIC_REFS):
            if branch := os.fsdecode(tip.partition(b"ref: ")[2].strip()):
                tip = _contents(f"{self.common_dir}/{branch}")
        signs: list[object] = [head, tip, _contents(f"{self.common_dir}/shallow")]
        if not tip:  # the branch is packed, or in a reftable
            signs += [
                _contents(f"{d}/reftable/tables.list") for d in (self.git_dir, self.common_dir)
            ]
            with suppress(OSError):
                signs.append(Stat.of(os.stat(self.common_dir / "packed-refs")))
        return tuple(signs)

    def shallow_commits(self) -> set[str]:
        """Those whose parents a shallow clone lacks."""
        return set(os.fsdecode(_contents(f"{self.common_dir}/shallow")).split())

    def first_commit(self) -> str | None:
        """Where the checked-out branch began; in a shallow clone, the oldest commit that it has."""
        options = ("--max-parents=0", "--first-parent")
        return git_line(self.top, "rev-list", *options, "HEAD", "--", needed=True)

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


def _contents(file: str) -> bytes:
    """The start of one of git's own files, or nothing if it is absent or no regular file."""
    with suppress(OSError, ValueError):
        if os.path.isfile(file):
            with open(file, "rb", buffering=0) as opened:
                return opened.read(_CONTROL_FILE_BYTES)
    return b""


def _normal_address(address: str, top: Path) -> str:
    """The same for every way to reach a repository: no scheme, credentials, port or `.git`."""
    parts = _URL.match(address) or _SCP_LIKE.match(address)
    host, path = parts.groups() if parts else ("", os.path.normpath(top / address))
    path = path.strip("/").removesuffix(".git").rstrip("/")
    return f"{host}/{path}".lower() if host else f"/{path}"
