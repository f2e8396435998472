"""Which commit wrote each line of some committed files."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path

from brains.files.git import git
from brains.files.text import decode

Blame = dict[str, str]
"""For the text of each committed line, the commit that last changed more than its spacing.

The file on disk is matched by text, since blaming it would run the repository's filters.
"""

_LONE_RETURN = re.compile(rb"\r(?!\0?\Z)")
_HUNK = re.compile(rb"^([0-9a-f]{40,64}) \d+ (\d+) (\d+)$", re.MULTILINE)
_MANY_FILES = 20  # from here, one walk of the history costs less than a blame for each


def blames(folder: Path, head: str, paths: Sequence[str]) -> dict[str, Blame]:
    """A file that the commit lacks has no lines."""
    added = _only_added(folder, head, paths) if len(paths) >= _MANY_FILES else {}
    found: dict[str, Blame] = {path: {} for path in paths}
    for path, blob, data in _committed(folder, head, paths):
        lines = [line.strip() for line in decode(data).split("\n")]
        # Git does not end a line at a lone carriage return, so one of its lines may be several.
        starts = [0, *accumulate(1 + len(_LONE_RETURN.findall(each)) for each in data.split(b"\n"))]
        if commit := added.get((path, blob)):
            hunks = [(commit, 0, len(data.removesuffix(b"\n").split(b"\n")) if data else 0)]
        else:
            hunks = _hunks(folder, head, path)
        found[path] = {
            line: commit
            for commit, first, count in hunks
            for line in lines[starts[first] : starts[first + count]]
        }
    return found


def _hunks(folder: Path, head: str, path: str) -> list[tuple[str, int, int]]:
    """Each commit with the index and the number of its lines, the oldest first."""
    options = ("--incremental", "-w", "-M", "--no-textconv", "--no-ignore-revs-file")
    found = _HUNK.findall(git(folder, "blame", *options, head, "--", path) or b"")
    return [(commit.decode(), int(first) - 1, int(count)) for commit, first, count in found[::-1]]


def _committed(folder: Path, head: str, paths: Sequence[str]) -> Iterator[tuple[str, str, bytes]]:
    """The path, blob id and content of those files that the commit has."""
    listed = git(folder, "ls-tree", "-r", "-z", head, "--", *_covering(paths)) if paths else None
    entries = (each.split(maxsplit=2) for each in os.fsdecode(listed or b"").split("\0")[:-1])
    blobs = {path: blob for *_, rest in entries for blob, path in [rest.split("\t", 1)]}
    if not (held := [path for path in paths if path in blobs]):
        return
    asked = "".join(f"{blobs[path]}\n" for path in held).encode()
    output, position = git(folder, "cat-file", "--batch", stdin=asked) or b"", 0
    for path in held if output else ():
        start = output.index(b"\n", position) + 1
        size = output[position:start].split()[-1]
        position = start
        if size.isdigit():  # or it is missing, as in a partial clone
            yield path, blobs[path], output[start : start + int(size)]
            position += int(size) + 1


def _only_added(folder: Path, head: str, paths: Sequence[str]) -> dict[tuple[str, str], str]:
    """By path and blob id, the commit of each file that one commit added and no other changed.

    Left out are those of a commit that also deletes a file: a blame would look for a rename.
    """
    within = _covering(paths)
    commits = git(folder, "rev-list", "--full-history", "--no-merges", head, "--", *within) or b""
    diff = ("diff-tree", "--stdin", "-r", "-z", "--raw", "--no-renames")
    changed = git(folder, *diff, "--root", "--relative", "--", *within, stdin=commits)
    deleted = git(folder, *diff, "--diff-filter=D", stdin=commits)
    if changed is None or deleted is None:
        return {}
    deleting = {commit for commit, *_ in _changes(deleted)}
    history = defaultdict(list)
    for commit, status, path, blob in _changes(changed):
        history[path].append((commit, status, blob))
    return {
        (path, blob): commit
        for path, [(commit, status, blob), *others] in history.items()
        if status == "A" and not others and commit not in deleting
    }


def _changes(output: bytes) -> Iterator[tuple[str, str, str, str]]:
    """The commit, status, path and new blob of each change that `diff-tree` printed."""
    commit, fields = "", iter(os.fsdecode(output).split("\0"))
    for field in fields:
        if field.startswith(":"):
            *_, blob, status = field.split()
            yield commit, status, next(fields), blob
        else:
            commit = field


def _covering(paths: Sequence[str]) -> Sequence[str]:
    """Git compares every entry with every path that it is given, so many go by their folders."""
    if len(paths) < _MANY_FILES:
        return paths
    return sorted({posixpath.dirname(path) or path for path in paths})
