"""Where cited code is now: at its own place, at the place last seen, or wherever it went."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from heapq import nlargest
from itertools import accumulate

from brains.anchors.comparing import (
    FileVersion,
    Span,
    cited,
    has_same_code,
    has_same_surroundings,
    overlap,
    spans,
    text_of,
    view_for,
    vocabulary,
    was_broken,
)
from brains.anchors.evidence import Evidence, Freshness
from brains.anchors.moves import NEAR, KnownCopies, Lookalike, lookalikes, related_files
from brains.anchors.references import NotParsed, Target, file_in
from brains.files.checkout import Checkout, SourceFile, Unchecked
from brains.files.roots import FileKey, Place

Lines = tuple[int, int]

_STILL_THESE_LINES = 0.5
_SHORTLIST = 40
_CLEAR_LEAD = 0.1  # the score by which the best candidate must beat the next
_KEPT_ITS_NAME = 0.35  # the likeness that a candidate needs if it has the cited name
_UNFINISHED = "an unfinished edit broke the file's syntax"
_SURROUNDINGS = "defined under another condition, or given another value"


@dataclass(frozen=True, slots=True)
class Location:
    """Where the code was found, if anywhere, and in what state."""

    freshness: Freshness
    reason: str | None = None
    target: Target | None = None
    file: SourceFile | None = None
    searched: bool = False


def locate(checkout: Checkout, evidence: Evidence, hint: Place | None) -> Location:
    """Raises `NotParsed` if the cited file, or the one at `hint`, cannot be parsed."""
    home = evidence.place.key(checkout.roots)
    if all(root.name != home.root for root in checkout.roots):
        return Location("unknown", f"this brain has no root named {home.root}")
    known = KnownCopies(checkout, evidence)
    at_home = _look_at(checkout, evidence, known, home)
    if at_home and not (at_home.freshness == "changed" and evidence.form == "range"):
        return at_home
    followed = None
    if hint and hint != evidence.place and not at_home:
        followed = _follow(checkout, evidence, known, hint)
        if followed and followed.freshness in ("moved", "unknown"):
            return followed
    if not checkout.settled:
        pending = Location("unknown", "changes are waiting to be read")
        return replace(at_home or pending, searched=True)
    found = _search(checkout, evidence, known)
    if found.freshness != "moved":
        found = at_home or followed or found
    return replace(found, searched=True)


def is_at_home(checkout: Checkout, evidence: Evidence) -> bool:
    """Whether the verdict needs no search, and so no record of known copies."""
    home, known = evidence.place.key(checkout.roots), KnownCopies(checkout, evidence)
    return evidence.form != "range" and _try(checkout, evidence, known, home) is not None


def _look_at(
    checkout: Checkout, evidence: Evidence, known: KnownCopies, key: FileKey
) -> Location | None:
    """The verdict if `key` were the cited file, or None if the code is not in it."""
    target = Target(evidence.form, key, evidence.symbol)
    if evidence.form == "mention":
        return _exists(checkout, target)
    file = checkout.file(key)
    if not isinstance(file, SourceFile):
        return Location("unknown", file.reason) if file else None
    view = view_for(evidence, file)
    if evidence.form == "range":
        return _range_in(evidence, known, file, view)
    if has_same_code(evidence, view, target):
        if has_same_surroundings(evidence, view, target):
            return Location("fresh", None, target, file)
        if view.broken(view.whole) and not evidence.flawed:  # an error can hide a guard
            return Location("unknown", _UNFINISHED)
        return Location("changed", _SURROUNDINGS, target, file)
    places = spans(view, target)
    if _is_unfinished(evidence, view, places):
        return Location("unknown", _UNFINISHED)
    return Location("changed", "edited", target, file) if places or text_of(view, target) else None


def _try(
    checkout: Checkout, evidence: Evidence, known: KnownCopies, key: FileKey
) -> Location | None:
    """As `_look_at`, for a file whose failure must not end a search."""
    try:
        return _look_at(checkout, evidence, known, key)
    except NotParsed as failure:
        return Location("unknown", failure.reason)


def _exists(checkout: Checkout, target: Target) -> Location | None:
    is_folder = target.key.path.endswith("/")
    proof = file_in(checkout, target.key) if is_folder else target.key
    digest = checkout.digest(proof or target.key)
    if isinstance(digest, Unchecked) and not digest.exists:
        return Location("unknown", digest.reason)
    return Location("fresh", None, target, searched=is_folder) if proof and digest else None


def _range_in(
    evidence: Evidence, known: KnownCopies, file: SourceFile, view: FileVersion
) -> Location | None:
    if lines := _same_lines(evidence, known, file.key, view):
        return Location("fresh", None, Target("range", file.key, view.around(lines), lines), file)
    lines = _closest_lines(evidence, known, view)
    if _is_unfinished(evidence, view, [view.span_of(lines)] if lines else []):
        return Location("unknown", _UNFINISHED)
    if lines is None:
        return None
    return Location("changed", "edited", Target("range", file.key, view.around(lines), lines), file)


def _is_unfinished(evidence: Evidence, view: FileVersion, places: list[Span]) -> bool:
    """Whether a new syntax error may be why the code looks different, or cannot be found."""
    if not view.broken(view.whole):
        return False
    if not evidence.flawed:
        return not places or any(view.broken(_with_next_line(view, span)) for span in places)
    return any(map(view.broken, places)) and not was_broken(view.parser, evidence)


def _with_next_line(view: FileVersion, span: Span) -> Span:
    """The parser often ends a definition just before the line that it cannot read."""
    rest = view.text[span.end : span.end + 2000]
    return Span(span.start, min(span.end + len(rest) - len(rest.lstrip()) + 1, len(view.text)))


def _follow(
    checkout: Checkout, evidence: Evidence, known: KnownCopies, hint: Place
) -> Location | None:
    """The code at the place where it was last seen."""
    key = hint.key(checkout.roots)
    there = _look_at(checkout, evidence, known, key)
    if there and there.target:
        return _arrived(checkout, evidence, there)
    if there or not evidence.is_named:
        return there
    file = checkout.file(key)
    if isinstance(file, SourceFile) and any(s.name == hint.symbol for s in file.symbols):
        target = Target(evidence.form, key, hint.symbol)
        return _arrived(checkout, evidence, Location("changed", None, target, file))
    return None


def _arrived(checkout: Checkout, evidence: Evidence, there: Location) -> Location:
    """The verdict on a new place, from the one that it would get if it were the cited place."""
    assert there.target is not None
    key, symbol = there.target.key, there.target.symbol
    file = Place.of(checkout.roots, key)
    if evidence.is_named and symbol != evidence.symbol:
        where = "" if key == evidence.place.key(checkout.roots) else f" in {file}"
        return replace(there, freshness="changed", reason=f"renamed to {symbol}{where}")
    if evidence.form == "mention" and _last_segment(key.path) != _last_segment(evidence.path):
        return replace(there, freshness="changed", reason=f"renamed to {file}")
    if there.freshness == "fresh":
        return replace(there, freshness="moved", reason=f"moved to {file}")
    return replace(there, reason=f"moved to {file} and edited")


def _last_segment(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


def _search(checkout: Checkout, evidence: Evidence, known: KnownCopies) -> Location:
    likely = _new_related_files(checkout, evidence, known)
    found = known.candidates(lookalikes(checkout, evidence, NEAR, likely))
    scored = [
        (score, (alike, there))
        for alike in found
        if (there := _compare(checkout, evidence, known, alike))
        and (score := _score(evidence, alike, there, likely))
    ]
    top = max((score for score, _ in scored), default=0.0)
    best = [found for score, found in scored if score > top - _CLEAR_LEAD]
    if len(best) == 1 and not known.contested(best[0][0]):
        there = best[0][1]
        return _arrived(checkout, evidence, there) if there.target else there
    if best:
        places = [str(Place.of(checkout.roots, a.target.key, a.target.symbol)) for a, _ in best]
        return Location("missing", f"gone; it may have become {' or '.join(sorted(places)[:3])}")
    edited = evidence.form == "range" and _edited_elsewhere(checkout, evidence, known, likely)
    return edited or Location("missing", "gone")


def _new_related_files(checkout: Checkout, evidence: Evidence, known: KnownCopies) -> list[FileKey]:
    """The files that may have taken over from the cited one. There, a loose match is believed."""
    home = evidence.place.key(checkout.roots)
    if evidence.form != "range" and checkout.digest(home) is not None:
        return []
    return [key for key in related_files(checkout, evidence, NEAR) if not known.was_related(key)]


def _compare(
    checkout: Checkout, evidence: Evidence, known: KnownCopies, alike: Lookalike
) -> Location | None:
    if evidence.form == "range":
        is_home = alike.target.key == evidence.place.key(checkout.roots)
        return None if is_home else Location("fresh", None, alike.target, alike.file)
    if alike.target.symbol != evidence.symbol:
        return Location("changed", None, alike.target, alike.file)
    return _try(checkout, evidence, known, alike.target.key)


def _score(evidence: Evidence, alike: Lookalike, there: Location, likely: list[FileKey]) -> float:
    """The same code beats the same name, which beats mere likeness. Zero rules it out."""
    if there.freshness == "fresh" and evidence.form != "mention":
        return 4 + alike.same_name
    if not alike.same_name:
        same_short_name = _short(alike.target.symbol) == _short(evidence.symbol)
        return alike.likeness + 0.2 * same_short_name
    is_likely = alike.target.key in likely or evidence.form == "key"
    return 2 + alike.likeness if is_likely or alike.likeness >= _KEPT_ITS_NAME else 0


def _short(symbol: str | None) -> str:
    return (symbol or "").rpartition(".")[2]


def _edited_elsewhere(
    checkout: Checkout, evidence: Evidence, known: KnownCopies, likely: list[FileKey]
) -> Location | None:
    found = [_try(checkout, evidence, known, key) for key in likely]
    edited = [there for there in found if there and there.freshness == "changed"]
    return _arrived(checkout, evidence, edited[0]) if len(edited) == 1 else None


def _same_lines(
    evidence: Evidence, known: KnownCopies, key: FileKey, view: FileVersion
) -> Lines | None:
    """Where the very same code stands, unless all that is left of it are known copies."""
    found = view.copies_of(evidence)
    now = Counter(view.around(lines) for lines in found)
    own = [lines for lines in found if view.around(lines) == evidence.symbol]
    if own and len(own) >= known.count(key, evidence.symbol):
        return min(own, key=lambda lines: _distance(evidence, lines))
    new = [
        lines
        for lines in found
        if now[view.around(lines)] > known.count(key, view.around(lines)) and lines not in own
    ]
    # While its symbol stands, a short line that turns up in another is a coincidence.
    stayed = evidence.symbol is not None and view.spans_of(evidence.symbol)
    plausible = cited(view.parser, evidence).is_distinctive or not stayed
    none_lost = len(found) >= known.count_in(key)
    return new[0] if len(new) == 1 and plausible and none_lost else None


def _closest_lines(evidence: Evidence, known: KnownCopies, view: FileVersion) -> Lines | None:
    """What the edited lines became: the most similar ones, or failing that their whole symbol."""
    symbol = view.spans_of(evidence.symbol) if evidence.symbol else []
    scopes = [view.lines_of(span) for span in symbol or [view.whole]]
    words = vocabulary(evidence.text)
    length = evidence.text.count("\n") + 1
    by_line = [vocabulary(line) for line in view.text.split("\n")]
    running = [0, *accumulate(len(line & words) - len(line - words) / 2 for line in by_line)]
    taken = {n for first, last in view.copies_of(evidence) for n in range(first, last + 1)}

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
        if symbol or not known.was_neighbour(view.around(window))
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


def _distance(evidence: Evidence, lines: Lines) -> int:
    return abs(lines[0] - (evidence.start_line or 0))
