"""The messages of the commits that led to a checkout, as evidence of what its files are about."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from pathlib import Path
from typing import NamedTuple

from brains.errors import Unavailable
from brains.files.git import Repository, git, git_line
from brains.files.patience import FileJobs, Retries
from brains.files.roots import Root
from brains.index.postings import Postings
from brains.index.terms import TermCounts, count_terms

MOST_COMMITS = 5000
MOST_FILES = 30  # a commit that changes more says nothing about any one of them
_MESSAGE_CHARACTERS = 600
_READ_AT_ONCE = 500  # commits; bounds what git prints
_COMPARED_FOR_RENAMES = 100  # files of one commit; beyond that, a renamed file must be unchanged
_BOILERPLATE = re.compile(r"(?im)^(?:[\w-]+-by|change-id|git-svn-id|cc):.*|https?://\S+")

_SHARE_AT_FIRST = 0.25  # of a read's patience, so a long history does not hold up a brain's start
_RETRY_S = 10


class CommitLog(NamedTuple):
    """A document for each commit, newest first, and the files that it changed, as named now."""

    messages: Postings
    paths: Sequence[Sequence[str]]


class _Commit(NamedTuple):
    terms: TermCounts
    paths: tuple[str, ...]
    renames: tuple[tuple[str, str], ...]


_NO_CHANGE = _Commit(TermCounts(), (), ())


class CommitHistory:
    """The commit log of one root, which follows its HEAD. Safe in any thread.

    No watcher reports a commit, so each read looks at git's own files. That runs no program.
    """

    def __init__(self, root: Root) -> None:
        self.log = CommitLog(Postings(), ())
        self._folder = root.path
        self._jobs, self._retries = FileJobs(), Retries(_RETRY_S)
        self._commits: dict[str, _Commit] = {}
        self._repository: Repository | None = None
        self._read_at: object = None  # the signs of HEAD

    def start(self) -> tuple[Future[None], float] | None:
        """Begins to read what is new, if anything is. With it, for how long it has been at it."""
        signs = _signs(self._folder, self._repository)
        if signs == self._read_at or self._retries.refusal(self._folder):
            return None
        return self._jobs.submit(self._folder, signs, self._read)

    def catch_up(self, patience_s: float | None = None) -> bool:
        """Whether `log` now has every commit made before the call. If not, it is still read."""
        share = _SHARE_AT_FIRST if self._read_at is None else 1
        if started := self.start():
            reading, spent_s = started
            left_s = None if patience_s is None else max(0, share * patience_s - spent_s)
            if not wait([reading], left_s).done:
                return False
            reading.result()
        return not self._retries.refusal(self._folder)

    def _read(self) -> None:
        try:
            signs = _signs(self._folder, self._repository)
            if signs == self._read_at:
                return
            outside = _signs(self._folder, None)
            repository = Repository.containing(self._folder)
            # Taken before git is asked, so that a commit meanwhile shows as a change.
            signs = _signs(self._folder, repository) if repository else outside
            ids = _latest(repository) if repository else []
            commits = {id: self._commits[id] for id in ids if id in self._commits}
            if repository and self._repository and repository.prefix != self._repository.prefix:
                commits.clear()
            commits.update(_described(self._folder, [id for id in ids if id not in commits]))
        except Unavailable as error:
            self._retries.failed(self._folder, error.message, 0)
            return
        self._retries.forget(self._folder)
        self.log = _log_of([commits[id] for id in ids if id in commits])
        self._commits, self._repository, self._read_at = commits, repository, signs


def _signs(folder: Path, repository: Repository | None) -> tuple[object, ...]:
    """What changes when HEAD does or, outside git, when a repository comes to be."""
    if repository is None:
        return tuple(_stamp(f"{each}/.git") for each in (folder, *folder.parents))
    return os.path.lexists(f"{folder}/.git"), *repository.signs_of_head()


def _stamp(file: str) -> int | None:
    try:
        return os.stat(file).st_ctime_ns
    except OSError:
        return None


def _latest(repository: Repository) -> list[str]:
    """Less those at which a shallow clone is cut off, which seem to add every file."""
    options = (f"--max-count={MOST_COMMITS}", "--no-merges")
    listed = git_line(repository.top, "rev-list", *options, "HEAD", "--", needed=True) or ""
    cut_off = repository.shallow_commits()
    return [id for id in listed.split() if id not in cut_off]


def _described(folder: Path, ids: Sequence[str]) -> Iterator[tuple[str, _Commit]]:
    """As far as git has their trees. Paths are those below `folder`, and relative to it."""
    command = ["diff-tree", "--stdin", "--root", "--relative", "-r", "-z", "--name-status"]
    command += ["--encoding=UTF-8", "--format=%H %B", f"-l{_COMPARED_FOR_RENAMES}"]
    for start in range(0, len(ids), _READ_AT_ONCE):
        some = ids[start : start + _READ_AT_ONCE]
        stdin = "".join(f"{id}\n" for id in some).encode()
        output = git(folder, *command, "-M", stdin=stdin, needed=True)
        if output is None:  # a partial clone lacks the contents that a likeness is judged by
            output = git(folder, *command, "-M100%", stdin=stdin, needed=True)
        if output is None:
            return
        yield from (dict.fromkeys(some, _NO_CHANGE) | dict(_parsed(output))).items()


def _parsed(output: bytes) -> Iterator[tuple[str, _Commit]]:
    """A field has a commit's id and message. Each of its changes is a status and its paths."""
    fields, at = os.fsdecode(output).split("\0")[:-1], 0
    while at < len(fields):
        id, _, message = fields[at].partition(" ")
        paths, renames, at = [], [], at + 1
        while at < len(fields) and " " not in (status := fields[at].lstrip()):
            if status.startswith("R"):
                renames.append((fields[at + 1], fields[at + 2]))
                at += 1
            paths.append(fields[at + 1])
            at += 2
        said = _BOILERPLATE.sub("", message[:_MESSAGE_CHARACTERS])
        kept = tuple(map(sys.intern, paths)) if len(paths) <= MOST_FILES else ()
        yield id, _Commit(TermCounts.of([count_terms(said)]), kept, tuple(renames))


def _log_of(newest_first: Sequence[_Commit]) -> CommitLog:
    named_now: dict[str, str] = {}
    terms, paths = [], []
    for commit in newest_first:
        if commit.paths:
            terms.append(commit.terms)
            paths.append(tuple(named_now.get(path, path) for path in commit.paths))
        if commit.renames:
            named_now |= {old: named_now.get(new, new) for old, new in commit.renames}
    return CommitLog(Postings().updated(TermCounts.joined(terms)), paths)
