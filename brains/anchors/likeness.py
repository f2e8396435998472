"""How alike two texts or two paths are. Cheap enough to ask without parsing."""

import re
from collections.abc import Sequence
from itertools import takewhile
from operator import eq
from typing import TypeVar

T = TypeVar("T")

_CLEAR_LEAD = 0.1


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text))


def overlap(one: frozenset[str], other: frozenset[str]) -> float:
    """Dice's coefficient: 1 for the same words, 0 for none in common."""
    return 2 * len(one & other) / (len(one) + len(other)) if one or other else 1.0


def kinship(one: str, other: str) -> tuple[int, int]:
    """How many segments two paths share at the end, and at the start."""
    first, second = one.split("/"), other.split("/")
    return shared_start(first[::-1], second[::-1]), shared_start(first, second)


def shared_start(one: Sequence[str], other: Sequence[str]) -> int:
    return sum(takewhile(bool, map(eq, one, other)))


def leaders(scored: Sequence[tuple[float, T]]) -> list[T]:
    """The best, and any that is too close to it to be ruled out."""
    best = max((score for score, _ in scored), default=0.0)
    return [item for score, item in scored if score > best - _CLEAR_LEAD]
