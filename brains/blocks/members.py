"""Which files of a checkout each block holds."""

import heapq
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass

from brains.anchors.evidence import Place
from brains.blocks.model import Block, compiled
from brains.files.checkout import Checkout

MAX_UNMAPPED = 500

Paths = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Unmapped:
    """The first files that no ratified block claims, and how many there are."""

    first: tuple[str, ...] = ()
    total: int = 0


@dataclass(frozen=True, slots=True)
class BlockCoverage:
    members: Mapping[Paths, frozenset[str]]  # by a block's paths
    unmapped: Unmapped


class BlockMembers:
    """Matches only the files and the patterns that are new since it last looked."""

    def __init__(self) -> None:
        self._version: Hashable = None
        self._files: frozenset[Place] = frozenset()
        self._coverage = BlockCoverage({}, Unmapped())

    def resolve(self, checkout: Checkout, blocks: Iterable[Block]) -> BlockCoverage:
        wanted = {block.paths for block in blocks}
        if not wanted:  # where nobody drew a map, nothing is missing from it
            return BlockCoverage({}, Unmapped())
        known, version = self._coverage.members, checkout.version
        files = self._files if version == self._version else files_of(checkout)
        if files != self._files or wanted != known.keys():
            new, gone = files - self._files, {_name(file) for file in self._files - files}
            members = {
                paths: (known[paths] - gone) | matching(paths, new)
                if paths in known
                else matching(paths, files)
                for paths in wanted
            }
            loose = {_name(file) for file in files}.difference(*members.values())
            unmapped = Unmapped(tuple(heapq.nsmallest(MAX_UNMAPPED, loose)), len(loose))
            self._coverage = BlockCoverage(members, unmapped)
        self._version, self._files = version, files
        return self._coverage


def files_of(checkout: Checkout) -> frozenset[Place]:
    roots = checkout.roots
    return frozenset(Place.of(roots, key) for key in checkout.paths())


def matching(paths: Paths, files: Iterable[Place]) -> frozenset[str]:
    patterns = compiled(paths)
    return frozenset(_name(file) for file in files if file in patterns)


def _name(file: Place) -> str:
    """Bytes that are not UTF-8 are spelled out."""
    return str(file).encode(errors="surrogateescape").decode(errors="backslashreplace")
