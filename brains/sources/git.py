"""The one way in which Gardener runs git."""

import os
import subprocess
from pathlib import Path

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


def git(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes | None:
    """What git printed, or None if it failed, is absent, or `folder` is in no repository.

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
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout


def git_line(folder: Path, *arguments: str) -> str | None:
    """As `git`, for a command that prints one line."""
    output = git(folder, *arguments)
    return None if output is None else os.fsdecode(output).removesuffix("\n")
