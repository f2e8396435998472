"""What git knows of a claim that fails: the commit that broke it, and whether it ever held here."""

import os
from bisect import bisect_left
from dataclasses import replace
from pathlib import Path
from threading import Lock

from cachetools import LRUCache, cached

from brains.anchors.checkouts import GitRevision, Readings, WorkTree
from brains.anchors.history import Origin, is_of_another_branch
from brains.claims import paths
from brains.claims.engine import verdict_on
from brains.claims.lookup import Lookup
from brains.claims.model import Claim, ClaimVerdict
from brains.files.checkout import Checkout
from brains.files.git import git, git_line
from brains.files.roots import FileKey, Place, Root

_MOVES_FOLLOWED = 5


def never_held(checkout: Checkout, claim: Claim) -> bool:
    """Whether the claim was made of another branch or worktree, and never held on this one."""
    root, claim = _at_home(checkout, claim)
    readings = Readings(checkout.parser)

    def held(commit: str) -> bool:
        return _holds(GitRevision(root, commit, readings, _files(claim)), claim)

    def lies_in(folder: Path) -> bool:
        return _holds(WorkTree([Root(root.name, folder)], readings), claim)

    origin = Origin(root.path, (_files(claim) or ["."])[0], claim.commit, claim.clone)
    return is_of_another_branch(origin, held, lies_in)


def explained(
    checkout: Checkout, claim: Claim, verdict: ClaimVerdict, readings: Readings | None = None
) -> ClaimVerdict:
    """A failed claim's verdict, with its commit and where git saw a path go. This runs git."""
    root, own = _at_home(checkout, claim)
    head = git_line(root.path, "rev-parse", "--verify", "--quiet", "HEAD^{commit}")
    if verdict.state != "fails" or verdict.other_branch or not head or not claim.commit:
        return verdict
    broken = _breaking_commit(root, own, head, readings or Readings(checkout.parser))
    verdict = traced(checkout, claim, verdict, head) if broken else verdict
    return replace(verdict, commit=broken[0], subject=broken[1]) if broken else verdict


def traced(checkout: Checkout, claim: Claim, verdict: ClaimVerdict, head: str) -> ClaimVerdict:
    """The verdict on a path that is gone, with where git saw it go."""
    if claim.kind != "path" or claim.test == "glob" or verdict.successor:
        return verdict
    root, own = _at_home(checkout, claim)
    now = FileKey(root.name, renamed_to(root.path, head, paths.meant(own)) or "")
    lookup = Lookup(checkout)
    is_there = now.path and (now in lookup.paths.keys or now in lookup.paths.entries)
    return paths.moved_to(claim, lookup, now) if is_there else verdict


def deleted_by(folder: Path, commit: str, path: str) -> str | None:
    """The last commit up to `commit` that deleted this file, or a file in this folder."""
    options = ("-1", "--diff-filter=D", "--no-renames", "--no-follow", "-s", "--format=%H")
    return git_line(folder, "log", *options, commit, "--", path) or None


@cached(LRUCache(5_000), lock=Lock())
def renamed_to(folder: Path, head: str, path: str) -> str | None:
    """Where git's own detection of renames traces a deleted file, or a whole folder, to."""
    options = ("-r", "-z", "-M", "--diff-filter=R", "--name-status", "--relative")
    for _ in range(_MOVES_FOLLOWED):
        commit = deleted_by(folder, head, path)
        listed = git(folder, "diff-tree", *options, f"{commit}^", commit) if commit else None
        fields = os.fsdecode(listed or b"").split("\0")
        moves = {
            new.removesuffix(old.removeprefix(path)) if new.endswith(old.removeprefix(path)) else ""
            for old, new in zip(fields[1::3], fields[2::3], strict=False)
            if old == path or (path.endswith("/") and old.startswith(path))
        }
        path = moves.pop() if len(moves) == 1 else ""
        if not path or git(folder, "cat-file", "-e", f"{head}:./{path}") is not None:
            return path or None
    return None


@cached(LRUCache(5_000), key=lambda root, claim, head, _: (root, claim, head), lock=Lock())
def _breaking_commit(
    root: Root, claim: Claim, head: str, readings: Readings
) -> tuple[str, str] | None:
    """The id and subject of a commit at which the claim fails, and at whose parent it holds.

    Only the files where it was seen are read at each step. Where it turns out to have moved, the
    search goes on from there.
    """
    since = claim.commit
    for _ in range(_MOVES_FOLLOWED):
        files = _files(claim)

        def fails(commit: str, claim: Claim = claim, files: list[str] = files) -> bool:
            return not _holds(GitRevision(root, commit, readings, files), claim)

        walk = ("rev-list", "--first-parent", "--reverse", "--end-of-options", f"{since}..{head}")
        commits = (git_line(root.path, *walk, "--", *files) or "").split()
        first = bisect_left(commits, True, key=fails)
        if first == len(commits) or (first == 0 and fails(f"{commits[0]}^")):
            return None
        since = commits[first]
        verdict, _ = verdict_on(GitRevision(root, since, readings), claim)
        if not verdict.holds:
            subject = git(root.path, "log", "-1", "--format=%s", since) or b""
            return since, subject.decode(errors="replace").strip()
        claim = replace(claim, place=verdict.place)
    return None


def _holds(checkout: Checkout, claim: Claim) -> bool:
    return bool(verdict_on(checkout, claim)[0].holds)


def _files(claim: Claim) -> list[str]:
    """The files and folders that are enough to show that it holds. None stands for all."""
    if claim.kind == "path" and claim.test != "glob":
        return [paths.meant(claim)]
    if claim.kind == "set" and claim.within and claim.within.symbol and "items" not in claim.stated:
        return []
    return list(dict.fromkeys(place.path for place in (claim.place, claim.within) if place))


def _at_home(checkout: Checkout, claim: Claim) -> tuple[Root, Claim]:
    """The claim's root, and the claim as a checkout of that root alone would have it."""
    name = (claim.place or claim.within or Place(None, "")).root
    root = next((root for root in checkout.roots if root.name == name), checkout.roots[0])
    place, within = (each and each._replace(root=None) for each in (claim.place, claim.within))
    return root, replace(claim, place=place, within=within, digests=())
