"""What git knows about stale code: whether this branch ever had it, and which commit changed it."""

import os
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from brains.anchors import wording
from brains.anchors.checkouts import blob_id, read_source
from brains.anchors.comparing import (
    cited,
    present,
    stands_in,
    view_for,
)
from brains.anchors.evidence import Evidence, Verdict
from brains.anchors.recent import Recent
from brains.anchors.refs import Target
from brains.files.checkout import SourceFile, Unchecked
from brains.files.git import Repository, git, git_line
from brains.files.roots import FileKey, Root, read_below
from brains.readers.reading import file_type, is_slow

_COMMITS_TRIED = 20
_LARGEST_FILE = 2_000_000


class GitHistory:
    def __init__(self) -> None:
        self._answers: Recent[tuple[Path, tuple[str, ...]], list[str]] = Recent(5_000)
        self._files: Recent[tuple[Path, str, str], tuple[SourceFile | Unchecked | None]] = Recent(
            1_000_000
        )

    def never_had(self, roots: Sequence[Root], evidence: Evidence) -> bool:
        """Whether the code belongs to another branch or worktree, and was never on this one.

        Commit ids alone cannot tell: code is often cited before it is committed, and a rebase or a
        squash brings it over under other ids. Code that is nowhere else was changed here,
        unless it was cited in another clone, whose unpushed work cannot be seen.
        """
        folder = _folder(roots, evidence)
        repository = Repository.containing(folder) if evidence.commit else None
        head = repository.head() if repository else None
        if not repository or not head or not evidence.commit:
            return False
        fork = self._ask(folder, "merge-base", "--end-of-options", evidence.commit, head)
        if fork and self._held(folder, fork[0], evidence):
            return False
        since = f"{fork[0]}..{head}" if fork else head
        ours = self._ask(folder, "rev-list", since, "--", evidence.path)
        tried = {*ours[:_COMMITS_TRIED], *ours[-_COMMITS_TRIED:]}
        if any(self._held(folder, commit, evidence) for commit in tried):
            return False
        others = (top for top in repository.worktrees() if top != repository.top)
        return (
            not fork
            or evidence.clone not in (None, clone_id(repository))
            or self._is_on_a_branch(folder, head, evidence)
            or any(_lies_in(top / repository.prefix, evidence) for top in others)
        )

    def _is_on_a_branch(self, folder: Path, head: str, evidence: Evidence) -> bool:
        # The upstream is this same branch, as it was before an amend or a rebase.
        upstream = git_line(folder, "rev-parse", "--abbrev-ref", "@{upstream}") or ""
        branch = git_line(folder, "symbolic-ref", "--short", "HEAD") or "HEAD"
        is_own = upstream.endswith(f"/{branch}")
        own = [f"--exclude={upstream}", "--exclude=*/HEAD"] if is_own else []
        listed = git_line(
            folder,
            *("rev-list", f"--max-count={_COMMITS_TRIED}", "--branches", *own, "--remotes"),
            *(f"^{head}", "--", evidence.path),
        )
        return any(self._held(folder, commit, evidence) for commit in (listed or "").split())

    def culprit(
        self, roots: Sequence[Root], evidence: Evidence, verdict: Verdict
    ) -> tuple[str, str] | None:
        """The id and subject of the commit that brought the verdict about, if one did."""
        folder = _folder(roots, evidence)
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
            return not any(self._held(folder, commit, evidence, path, holds) for path in paths)

        first = bisect_left(commits, True, key=lacks)
        if first == len(commits) or lacks(f"{commits[first]}^"):
            return None
        subject = git(folder, "log", "-1", "--format=%s", commits[first]) or b""
        return commits[first], subject.decode(errors="replace").strip()

    def _ask(self, folder: Path, *arguments: str) -> list[str]:
        """For questions that name commits by id, whose answers therefore never change."""
        answer = self._answers.get((folder, arguments))
        if answer is None:
            answer = (git_line(folder, *arguments) or "").split()
            self._answers.put((folder, arguments), answer, 1 + len(answer))
        return answer

    def _held(
        self,
        folder: Path,
        commit: str,
        evidence: Evidence,
        path: str = "",
        holds: Callable[[Evidence, SourceFile], bool] = stands_in,
    ) -> bool:
        path = path or evidence.path
        if evidence.form == "mention" or is_slow(file_type(path)):
            return bool(self._ask(folder, "rev-parse", "--verify", f"{commit}:./{path}"))
        kept = self._files.get((folder, commit, path))
        if kept is None:
            data = git(folder, "cat-file", "blob", f"{commit}:./{path}")
            file = None if data is None else read_source(FileKey("", path), blob_id(data), data)
            kept = self._files.put((folder, commit, path), (file,), len(data or b"") + 200)
        return isinstance(kept[0], SourceFile) and holds(evidence, kept[0])


def _precedes(verdict: Verdict, evidence: Evidence, file: SourceFile) -> bool:
    """Whether this version predates the removal or the loss. Earlier edits are not to blame."""
    if evidence.form == "range" or not (verdict.lost or verdict.freshness == "missing"):
        return stands_in(evidence, file)
    shape = present(view_for(evidence, file), Target(evidence.form, file.key, evidence.symbol))
    claims = " ".join(f"`{fact}`" for fact in verdict.lost)
    return shape is not None and not wording.lost(claims, cited(evidence).words, shape.words, "")


def clone_id(repository: Repository) -> str | None:
    """Its worktrees share it, and it outlasts a move of the folder."""
    try:
        return f"{repository.common_dir.stat().st_ino:x}"
    except OSError:
        return None


def _folder(roots: Sequence[Root], evidence: Evidence) -> Path:
    return next((root.path for root in roots if root.name == evidence.root), roots[0].path)


def _lies_in(folder: Path, evidence: Evidence) -> bool:
    if evidence.form == "mention" or is_slow(file_type(evidence.path)):
        return os.path.lexists(folder / evidence.path)
    try:
        data = read_below(folder, evidence.path, _LARGEST_FILE)
    except OSError:
        return False
    file = data and read_source(FileKey("", evidence.path), blob_id(data), data)
    return isinstance(file, SourceFile) and stands_in(evidence, file)
