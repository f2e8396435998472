"""What happened to stale code: a diff, the commit that did it, and whether it was ever here."""

import os
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from difflib import unified_diff
from functools import partial
from heapq import nlargest
from itertools import pairwise
from pathlib import Path
from textwrap import dedent
from threading import Lock
from typing import NamedTuple

from cachetools import LRUCache, cached

from brains.anchors import comparing, wording
from brains.anchors.capture import clone_id, target_of
from brains.anchors.checkouts import blob_id, read_source
from brains.anchors.comparing import SEPARATOR, cited, present, stands_in, view_for, view_of
from brains.anchors.evidence import STALE, CodeChange, Evidence, Verdict
from brains.anchors.parsing import Surrounding
from brains.anchors.references import NotParsed, Target
from brains.files.checkout import Checkout, Parser, SourceFile
from brains.files.git import Repository, git, git_line
from brains.files.roots import FileKey, read_below
from brains.index.terms import count_terms, query_terms
from brains.languages.file_types import file_type, is_slow

CHANGED_LINES = 6
_DIFF_LINES = 40
_DIFF_WIDTH = 200
_COMMITS_TRIED = 20
_LARGEST_FILE = 2_000_000


def difference(
    checkout: Checkout, evidence: Evidence, verdict: Verdict, text: str = ""
) -> CodeChange:
    """The diff from the cited code to what it is now. A long one keeps what concerns `text`."""
    if evidence.form == "mention" or verdict.freshness not in STALE:
        return CodeChange("")
    try:
        before, after = _versions(checkout, evidence, verdict)
    except NotParsed:
        return CodeChange("")
    lines = list(unified_diff(before, after, n=2, lineterm=""))[2:]
    shown = [line[:_DIFF_WIDTH] for line in _hunks_about(text, lines)[:_DIFF_LINES]]
    if len(lines) > len(shown):
        shown.append(f"… {len(lines) - len(shown)} more lines")
    signs = [line[0] for line in lines]
    return CodeChange("\n".join(shown), added=signs.count("+"), removed=signs.count("-"))


def changed_lines(checkout: Checkout, evidence: Evidence, verdict: Verdict, text: str) -> str:
    """The few removed and added lines that share most with `text`. Raises `NotParsed`."""
    before, after = (
        Counter(filter(None, map(str.strip, lines)))
        for lines in _versions(checkout, evidence, verdict)
    )
    lines = [*(f"-{line}" for line in before - after), *(f"+{line}" for line in after - before)]
    lines = [line[:_DIFF_WIDTH] for line in lines]
    shared = _sharing(text)
    # The text was written of the old lines, so those would crowd out all that is there now.
    added = nlargest(CHANGED_LINES // 3, (line for line in lines if line[0] == "+"), key=shared)
    others = [line for line in lines if line not in added]
    chosen = {*added, *nlargest(CHANGED_LINES - len(added), others, key=shared)}
    return "\n".join([line for line in lines if line in chosen][:CHANGED_LINES])


def _versions(
    checkout: Checkout, evidence: Evidence, verdict: Verdict
) -> tuple[list[str], list[str]]:
    """The lines of the cited code then and now, below those of its surroundings if they differ."""
    before, after = _lines(evidence.text), []
    target = target_of(checkout, evidence, verdict)
    if target and isinstance(file := checkout.file(target.key), SourceFile):
        view = view_of(file).masked
        after = _lines(comparing.text_of(view, target))
        if not comparing.has_same_surroundings(evidence, view, target):
            before = _lines_of_surroundings(comparing.cited_surroundings(evidence)) + before
            after = _lines_of_surroundings(view.surroundings(target.symbol or "")) + after
    return before, after


def _sharing(text: str) -> Callable[[str], int]:
    """A function that says how many of the text's terms a line has."""
    terms = set(query_terms(text))
    return lambda line: len(terms.intersection(count_terms(line)))


def _hunks_about(text: str, lines: list[str]) -> list[str]:
    """If the diff must be cut, the hunks whose changed lines share most with the text lead."""
    if len(lines) <= _DIFF_LINES:
        return lines
    starts = [at for at, line in enumerate(lines) if line.startswith("@@")]
    hunks = [lines[start:end] for start, end in pairwise([*starts, len(lines)])]
    shared = _sharing(text)
    hunks.sort(key=lambda hunk: -max(shared(line) for line in hunk if line[0] in "+-"))
    return [line for hunk in hunks for line in hunk]


def _lines(text: str) -> list[str]:
    return dedent(text.replace(SEPARATOR, "\n")).split("\n") if text else []


def _lines_of_surroundings(surroundings: list[Surrounding]) -> list[str]:
    return [f"[{' '.join([each.label, *each.text.split()])}]" for each in surroundings]


class Origin(NamedTuple):
    """Where and when something was seen: in a root's folder, at a path, a commit and a clone."""

    folder: Path
    path: str
    commit: str | None
    clone: str | None


def never_had(checkout: Checkout, evidence: Evidence) -> bool:
    """Whether the cited code belongs to another branch or worktree, and was never on this one."""
    folder = _folder(checkout, evidence)
    return is_of_another_branch(
        Origin(folder, evidence.path, evidence.commit, evidence.clone),
        partial(_held, checkout.parser, folder, evidence, evidence.path, stands_in),
        lambda worktree: _lies_in(checkout.parser, worktree, evidence),
    )


def is_of_another_branch(
    origin: Origin, held: Callable[[str], bool], lies_in: Callable[[Path], bool]
) -> bool:
    """`held` says whether a commit has the thing, and `lies_in` whether a worktree's folder has.

    Commit ids alone cannot tell: code is often cited before it is committed, and a rebase or a
    squash brings it over under other ids. Code that is nowhere else was changed here,
    unless it was cited in another clone, whose unpushed work cannot be seen.
    """
    folder, path, commit, clone = origin
    repository = Repository.containing(folder) if commit else None
    head = repository.head() if repository else None
    if not repository or not head or not commit:
        return False
    fork = _ask(folder, "merge-base", "--end-of-options", commit, head)
    if fork and held(fork[0]):
        return False
    ours = _ask(folder, "rev-list", f"{fork[0]}..{head}" if fork else head, "--", path)
    if any(map(held, {*ours[:_COMMITS_TRIED], *ours[-_COMMITS_TRIED:]})):
        return False
    others = (top for top in repository.worktrees() if top != repository.top)
    return (
        not fork
        or clone not in (None, clone_id(repository))
        or any(map(held, _on_other_branches(folder, head, path)))
        or any(lies_in(top / repository.prefix) for top in others)
    )


def _on_other_branches(folder: Path, head: str, path: str) -> list[str]:
    """The latest commits that touch the path and are not on this branch."""
    # The upstream is this same branch, as it was before an amend or a rebase.
    upstream = git_line(folder, "rev-parse", "--abbrev-ref", "@{upstream}") or ""
    branch = git_line(folder, "symbolic-ref", "--short", "HEAD") or "HEAD"
    own = [f"--exclude={upstream}", "--exclude=*/HEAD"] if upstream.endswith(f"/{branch}") else []
    listed = git_line(
        folder,
        *("rev-list", f"--max-count={_COMMITS_TRIED}", "--branches", *own, "--remotes"),
        *(f"^{head}", "--", path),
    )
    return (listed or "").split()


def changing_commit(
    checkout: Checkout, evidence: Evidence, verdict: Verdict
) -> tuple[str, str] | None:
    """The id and subject of the commit that brought the verdict about, if one did."""
    folder = _folder(checkout, evidence)
    paths = [evidence.path]
    if verdict.freshness == "changed" and verdict.path and evidence.form != "mention":
        paths = list(dict.fromkeys([evidence.path, verdict.path]))
    listed = evidence.commit and git_line(
        folder,
        *("rev-list", "--first-parent", "--reverse", "--end-of-options"),
        *(f"{evidence.commit}..HEAD", "--", *paths),
    )
    commits = (listed or "").split()

    def lacks(commit: str) -> bool:
        holds = partial(_precedes, verdict)
        return not any(_held(checkout.parser, folder, evidence, p, holds, commit) for p in paths)

    first = bisect_left(commits, True, key=lacks)
    if first == len(commits) or lacks(f"{commits[first]}^"):
        return None
    subject = git(folder, "log", "-1", "--format=%s", commits[first]) or b""
    return commits[first], subject.decode(errors="replace").strip()


def _precedes(verdict: Verdict, evidence: Evidence, file: SourceFile) -> bool:
    """Whether this version predates the removal or the loss. Earlier edits are not to blame."""
    if evidence.form == "range" or not (verdict.lost or verdict.freshness == "missing"):
        return stands_in(evidence, file)
    now = present(view_for(evidence, file), Target(evidence.form, file.key, evidence.symbol))
    claims = " ".join(f"`{fact}`" for fact in verdict.lost)
    before = cited(file.parser, evidence).words
    return now is not None and not wording.lost(claims, before, now.words, "")


def _held(
    parser: Parser,
    folder: Path,
    evidence: Evidence,
    path: str,
    holds: Callable[[Evidence, SourceFile], bool],
    commit: str,
) -> bool:
    """Whether `holds` is true of the file as a commit has it."""
    if evidence.form == "mention" or is_slow(file_type(path)):
        return bool(_ask(folder, "rev-parse", "--verify", f"{commit}:./{path}"))
    with suppress(NotParsed):
        file = _committed(parser, folder, commit, path)
        return file is not None and holds(evidence, file)
    return False


def _lies_in(parser: Parser, folder: Path, evidence: Evidence) -> bool:
    """Whether another worktree's file holds the cited code."""
    if evidence.form == "mention" or is_slow(file_type(evidence.path)):
        return os.path.lexists(folder / evidence.path)
    with suppress(OSError, NotParsed):
        file = _source(parser, evidence.path, read_below(folder, evidence.path, _LARGEST_FILE))
        return file is not None and stands_in(evidence, file)
    return False


@cached(LRUCache(5_000, lambda answer: 1 + len(answer)), lock=Lock())
def _ask(folder: Path, *arguments: str) -> list[str]:
    """For questions that name commits by id, whose answers therefore never change."""
    return (git_line(folder, *arguments) or "").split()


@cached(LRUCache(2_000_000, lambda file: 200 + len(file.text if file else "")), lock=Lock())
def _committed(parser: Parser, folder: Path, commit: str, path: str) -> SourceFile | None:
    return _source(parser, path, git(folder, "cat-file", "blob", f"{commit}:./{path}"))


def _source(parser: Parser, path: str, data: bytes | None) -> SourceFile | None:
    file = None if data is None else read_source(FileKey("", path), blob_id(data), data, parser)
    return file if isinstance(file, SourceFile) else None


def _folder(checkout: Checkout, evidence: Evidence) -> Path:
    roots = checkout.roots
    return next((root.path for root in roots if root.name == evidence.root), roots[0].path)
