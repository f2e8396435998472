"""Small trees and git repositories for tests."""

import os
import subprocess
from pathlib import Path

_IDENTITY = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
_SETTINGS = ("-c", "commit.gpgsign=false", "-c", "protocol.file.allow=always")


def write(folder, files):
    """Write `{path: text or bytes}` below `folder`, making folders as needed."""
    for path, content in files.items():
        file = Path(folder, path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(folder)


def git(folder, *arguments):
    """What git printed, without the last line break."""
    command = ["git", "-C", folder, *_IDENTITY, *_SETTINGS, *arguments]
    done = subprocess.run(command, capture_output=True)
    assert done.returncode == 0, done.stderr
    return os.fsdecode(done.stdout).removesuffix("\n")


def commit(folder, files=None, message="Change"):
    """Write `files`, commit everything, and return the commit's id."""
    write(folder, files or {})
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", message)
    return git(folder, "rev-parse", "HEAD")


def make_repo(folder, files=None):
    """A repository on `main` with one commit of `files`."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-q", "-b", "main")
    commit(folder, files, "Start")
    return Path(folder)


def isolate_git(monkeypatch, home):
    """Keep the machine's own git settings out of a test. Returns the stand-in home folder."""
    home.mkdir(exist_ok=True)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for name in ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"):
        monkeypatch.delenv(name, raising=False)
    return home
