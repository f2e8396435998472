"""The geometry of the overview's two charts. The content security policy leaves only SVG."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gardener.daemon.observed import PastTick

TICKS_SHOWN = 30

_SHORTEST = 8  # percent of the height, so that the quickest tick can be seen
_NARROWEST = 1.5  # percent of the width, so that one stale memory in a thousand can be seen


class Bar(NamedTuple):
    tick: PastTick
    slot: int
    height: float  # in percent


class Share(NamedTuple):
    name: str
    start: float  # in percent
    width: float


def bars(ticks: Sequence[PastTick]) -> list[Bar]:
    """The latest at the right. The scale is logarithmic: a first ingest would flatten the rest."""
    shown = ticks[-TICKS_SHOWN:]
    sizes = [math.log1p(tick.seconds * 100) for tick in shown]
    tallest = max([1.0, *sizes])
    return [
        Bar(tick, slot, round(max(_SHORTEST, 100 * size / tallest), 1))
        for slot, (tick, size) in enumerate(
            zip(shown, sizes, strict=True), TICKS_SHOWN - len(shown)
        )
    ]


def shares(counts: Mapping[str, int], order: Sequence[str]) -> list[Share]:
    total = sum(counts.values())
    widths = {name: max(_NARROWEST, 100 * counts[name] / total) for name in order if counts[name]}
    laid, start = [], 0.0
    for name, width in widths.items():
        scaled = 100 * width / sum(widths.values())
        laid.append(Share(name, round(start, 2), round(scaled, 2)))
        start += scaled
    return laid
