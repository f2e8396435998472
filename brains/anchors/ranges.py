"""Following a range of lines through one file."""

from collections import Counter

from brains.anchors.evidence import Evidence
from brains.anchors.likeness import overlap, vocabulary
from brains.anchors.shapes import cited
from brains.anchors.twins import Twins
from brains.anchors.views import View
from brains.sources.roots import FileKey

Lines = tuple[int, int]

_STILL_THESE_LINES = 0.5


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


def closest_lines(evidence: Evidence, view: View) -> Lines | None:
    """What the edited lines became: the most similar ones, or failing that their whole symbol."""
    symbol = view.spans_of(evidence.symbol) if evidence.symbol else []
    scopes = [view.lines_of(span) for span in symbol or [view.whole]]
    words = vocabulary(evidence.text)
    length = evidence.text.count("\n") + 1
    by_line = [vocabulary(line) for line in view.text.split("\n")]
    taken = {n for first, last in _copies(evidence, view) for n in range(first, last + 1)}
    windows = [
        (start, end)
        for first, last in scopes
        for size in {max(1, length - 1), length, length + 1}
        for start in range(first, max(first, last - size + 1) + 1, 1 + length // 50)
        if not taken.intersection((start, end := min(start + size - 1, last)))
    ]

    def merit(lines: Lines) -> tuple[float, int, int]:
        held = frozenset().union(*by_line[lines[0] - 1 : lines[1]])
        return (
            overlap(words, held),
            -abs(lines[1] - lines[0] + 1 - length),
            -_distance(evidence, lines),
        )

    best = max(windows, key=merit, default=None)
    if best and merit(best)[0] >= _STILL_THESE_LINES:
        return best
    return scopes[0] if symbol else None


def _copies(evidence: Evidence, view: View) -> list[Lines]:
    return [view.lines_of(span) for span in view.find(cited(evidence).forms[0])]


def _distance(evidence: Evidence, lines: Lines) -> int:
    return abs(lines[0] - (evidence.start_line or 0))
