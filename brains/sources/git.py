"""The one way in which Gardener runs git."""

import os
import subprocess
from pathlib import Path

from brains.errors import Unavailable

_TIMEOUT_S = 60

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
        if needed and (mishap := _mishap(error)):
            raise Unavailable(f"Git could not be asked about {folder}: {mishap}.") from error
        return None
    return done.stdout


def git_line(folder: Path, *arguments: str, needed: bool = False) -> str | None:
    """As `git`, for a command that prints one line."""
    output = git(folder, *arguments, needed=needed)
    return None if output is None else os.fsdecode(output).removesuffix("\n")


def _mishap(error: OSError | subprocess.SubprocessError) -> str | None:
    """None for a failure that asking again would only repeat."""
    if isinstance(error, OSError):
        return None if isinstance(error, FileNotFoundError | PermissionError) else error.strerror
    if isinstance(error, subprocess.CalledProcessError):
        return f"it was ended by signal {-error.returncode}" if error.returncode < 0 else None
    return f"it did not answer within {_TIMEOUT_S} s"
