"""What git remembers about an instruction file's lines and the paths in them."""

import os
import re
from itertools import accumulate
from pathlib import Path

from brains.sources.git import git, git_line
from brains.sources.repository import Repository
from brains.sources.text import decode

_RENAMES_FOLLOWED = 5
_LONE_RETURN = re.compile(rb"\r(?!\0?\Z)")
_HUNK = re.compile(rb"^([0-9a-f]{40,64}) \d+ (\d+) (\d+)$", re.MULTILINE)


def last_touched(folder: Path, head: str, path: str) -> dict[str, str]:
    """For the text of each committed line, the commit that last changed more than its spacing.

    The file on disk is matched by text, since blaming it would run the repository's filters.
    """
    options = ("--incremental", "-w", "-M", "--no-textconv", "--no-ignore-revs-file")
    blame = git(folder, "blame", *options, head, "--", path) or b""
    data = git(folder, "cat-file", "blob", f"{head}:./{path}") or b""
    lines = decode(data).split("\n")
    # Git does not end a line at a lone carriage return, so one of its lines may be several here.
    starts = [0, *accumulate(1 + len(_LONE_RETURN.findall(line)) for line in data.split(b"\n"))]
    return {
        line.strip(): commit.decode()
        for commit, first, count in reversed(_HUNK.findall(blame))  # the newest comes first
        for line in lines[starts[int(first) - 1] : starts[int(first) - 1 + int(count)]]
    }


def cut_off(repository: Repository) -> frozenset[str]:
    """The commits at which a shallow clone's history ends."""
    try:
        return frozenset((repository.common_dir / "shallow").read_text().split())
    except OSError:
        return frozenset()


def deleted_by(folder: Path, commit: str, path: str) -> str | None:
    """The last commit up to `commit` that deleted this file, or a file in this folder."""
    options = ("-1", "--diff-filter=D", "--no-renames", "--no-follow", "-s", "--format=%H")
    return git_line(folder, "log", *options, commit, "--", path) or None


def renamed_to(folder: Path, path: str) -> str | None:
    """Where git's own detection of renames traces a deleted file to."""
    options = ("-r", "-z", "-M", "--diff-filter=R", "--name-status", "--relative")
    for _ in range(_RENAMES_FOLLOWED):
        commit = deleted_by(folder, "HEAD", path)
        listed = git(folder, "diff-tree", *options, f"{commit}^", commit) if commit else None
        fields = os.fsdecode(listed or b"").split("\0")
        path = dict(zip(fields[1::3], fields[2::3], strict=False)).get(path, "")
        if not path or os.path.lexists(folder / path):
            return path or None
    return None


def is_ignored(folder: Path, path: str) -> bool:
    arguments = ("--no-literal-pathspecs", "check-ignore", "-q", "--no-index", "--", f"./{path}")
    return git(folder, *arguments) is not None
