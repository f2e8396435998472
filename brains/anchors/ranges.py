"""Following a range of lines through one file."""

from collections import Counter
from collections.abc import Iterator
from heapq import nlargest
from itertools import accumulate

from brains.anchors.evidence import Evidence
from brains.anchors.likeness import overlap, vocabulary
from brains.anchors.shapes import cited
from brains.anchors.twins import Twins
from brains.anchors.views import View
from brains.sources.roots import FileKey

Lines = tuple[int, int]

_STILL_THESE_LINES = 0.5
_SHORTLIST = 40


def same_lines(evidence: Evidence, twins: Twins, key: FileKey, view: View) -> Lines | None:
    """Where the very same code stands, unless all that is left of it are its twins."""
    found = _copies(evidence, view)
    now = Counter(view.around(lines) for lines in found)
    own = [lines for lines in found if view.around(lines) == evidence.symbol]
    if own and len(own) >= twins.count(key, evidence.symbol):
        return min(own, key=lambda lines: _distance(evidence, lines))
    new = [
        lines
        for lines in found
        if now[view.around(lines)] > twins.count(key, view.around(lines)) and lines not in own
    ]
    # While its symbol stands, a short line that turns up in another is a coincidence.
    stayed = evidence.symbol is not None and view.spans_of(evidence.symbol)
    plausible = cited(evidence).is_distinctive or not stayed
    none_lost = len(found) >= twins.count_in(key)
    return new[0] if len(new) == 1 and plausible and none_lost else None


def closest_lines(evidence: Evidence, twins: Twins, view: View) -> Lines | None:
    """What the edited lines became: the most similar ones, or failing that their whole symbol."""
    symbol = view.spans_of(evidence.symbol) if evidence.symbol else []
    scopes = [view.lines_of(span) for span in symbol or [view.whole]]
    words = vocabulary(evidence.text)
    length = evidence.text.count("\n") + 1
    by_line = [vocabulary(line) for line in view.text.split("\n")]
    running = [0, *accumulate(len(line & words) - len(line - words) / 2 for line in by_line)]
    taken = {n for first, last in _copies(evidence, view) for n in range(first, last + 1)}

    def promise(lines: Lines) -> tuple[float, int]:
        return running[lines[1]] - running[lines[0] - 1], -_distance(evidence, lines)

    def merit(lines: Lines) -> tuple[float, int, int]:
        held = frozenset().union(*by_line[lines[0] - 1 : lines[1]])
        misfit = abs(lines[1] - lines[0] + 1 - length)
        return overlap(words, held), -misfit, -_distance(evidence, lines)

    windows = (window for window in _windows(scopes, length) if taken.isdisjoint(window))
    shortlist = [
        window
        for window in nlargest(_SHORTLIST, windows, key=promise)
        if symbol or not twins.was_neighbour(view.around(window))
    ]
    best = max(shortlist, key=merit, default=None)
    if best and merit(best)[0] >= _STILL_THESE_LINES:
        return best
    return scopes[0] if symbol else None


def _windows(scopes: list[Lines], length: int) -> Iterator[Lines]:
    for first, last in scopes:
        for size in {max(1, length - 1), length, length + 1}:
            for start in range(first, max(first, last - size + 1) + 1):
                yield start, min(start + size - 1, last)


def _copies(evidence: Evidence, view: View) -> list[Lines]:
    return [view.lines_of(span) for span in view.find(cited(evidence).forms[0])]


def _distance(evidence: Evidence, lines: Lines) -> int:
    return abs(lines[0] - (evidence.start_line or 0))
