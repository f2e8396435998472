"""The stale citations in instruction files, for `gardener check` and the daemon alike."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import Any, cast

from brains.anchors.diffs import difference
from brains.anchors.evidence import Place
from brains.anchors.history import History
from brains.anchors.instructions.accepted import Acceptance, read_accepted
from brains.anchors.instructions.checker import Checker, Finding
from brains.anchors.instructions.files import instruction_files
from brains.anchors.verdicts import Change, Verdict
from brains.errors import InvalidInput
from brains.sources.checkout import Checkout
from brains.sources.roots import FileKey, Root

__all__ = ["Finding", "Instructions"]


class Instructions:
    """One for each brain, so that a repeat costs little. Safe in any thread."""

    def __init__(self) -> None:
        self._by_root: dict[Root, Checker] = {}
        self._history = History()
        self._lock = Lock()

    def findings(self, checkout: Checkout, extra_globs: Sequence[str] = ()) -> list[Finding]:
        """What is stale in all instruction files, less what was accepted.

        A damaged record of acceptances accepts nothing here, so that it cannot stop a reconcile.
        """
        found = self.check(checkout, instruction_files(checkout, extra_globs), _accepted_if_sound)
        return [finding for finding in found if not finding.accepted]

    def check(
        self,
        checkout: Checkout,
        files: Sequence[FileKey],
        accepted: Callable[[Path], list[Acceptance]] = read_accepted,
    ) -> list[Finding]:
        """What is stale in these files, accepted or not."""
        found = []
        with self._lock:
            for root in checkout.roots:
                if paths := [key.path for key in files if key.root == root.name]:
                    checker = self._by_root.get(root) or Checker(root)
                    self._by_root[root] = checker
                    name = Place.of(checkout.roots, FileKey(root.name, "")).root
                    stale = checker.check(_seen_from(root, checkout), paths, accepted(root.path))
                    found += [replace(finding, root=name) for finding in stale]
        return found

    def explain(self, checkout: Checkout, finding: Finding, *, with_commit: bool = True) -> Change:
        """Finding the commit takes several runs of git."""
        if finding.judged is None:
            return Change("")
        root = next((r for r in checkout.roots if r.name == finding.root), checkout.roots[0])
        evidence, verdict = finding.judged
        change = difference(_seen_from(root, checkout), evidence, verdict)
        if not with_commit:
            return change
        # For the line, code that left the path that it gives is as good as missing.
        reported = (
            Verdict("missing")
            if finding.kind in ("gone", "moved")
            else replace(verdict, lost=finding.lost)
        )
        commit, subject = self._history.culprit([root], evidence, reported) or (None, None)
        return replace(change, commit=commit, subject=subject)


def _accepted_if_sound(folder: Path) -> list[Acceptance]:
    try:
        return read_accepted(folder)
    except InvalidInput:
        return []


class _Reordered:
    def __init__(self, checkout: Checkout, roots: Sequence[Root]) -> None:
        self._checkout = checkout
        self.roots = roots

    def __getattr__(self, name: str) -> Any:
        return getattr(self._checkout, name)


def _seen_from(root: Root, checkout: Checkout) -> Checkout:
    """An instruction file's paths are relative to its own root, so that one must come first."""
    roots = [root, *(other for other in checkout.roots if other != root)]
    return cast(Checkout, _Reordered(checkout, roots))
