"""What a text is checked against: its claims, and the code that it cites."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from brains.anchors import references
from brains.anchors.capture import MAX_ANCHORS, capture, capture_targets
from brains.anchors.evidence import Evidence
from brains.anchors.references import Target
from brains.claims import paths
from brains.claims.checker import take_claims
from brains.claims.lookup import ownership
from brains.claims.model import Claim
from brains.context import Context
from brains.errors import GardenerError
from brains.files.checkout import Checkout, SourceFile
from brains.files.roots import FileKey, Place
from brains.index.terms import count_terms
from brains.memory.model import Citation, ClaimSet, Scope
from brains.memory.relevance import content_terms

_PART_OF_A_FILE = re.compile(r"::[\w.:-]*\w(?:\(\))?|:\d+(?:[-–]\d+)?|#[^\s`)\]]*[\w]")
_MOST_DEFINERS = 24  # a name that more files define is not looked up
_ANCHORS_OFFERED = 3
_FILES_LOOKED_AT = 8
_LEAST_SHARED_TERMS = 2


class Grounds(NamedTuple):
    """As in `Revision`."""

    citations: tuple[Citation, ...] = ()
    claims: tuple[ClaimSet, ...] | None = ()


def take_grounds(context: Context, scope: Scope, text: str, refs: Sequence[str]) -> Grounds:
    """Evidence for the anchors, and what the text states and cites. It may parse and run git."""
    # A global memory that only names `setup.py` means any project's, not this one's.
    if scope == "global" and not refs:
        return Grounds()
    evidence = capture(context.citable, refs)
    claims = tuple(take_claims(context.citable, text, evidence))
    evidence += found_anchors(context.citable, text, claims, evidence)
    citations = tuple(Citation((each,)) for each in evidence)
    if claims:
        return Grounds(citations, (claims,))
    # Its files may be among those that wait to be read. The reconcile then takes its claims.
    return Grounds(citations, () if context.checkout.settled else None)


def found_anchors(
    checkout: Checkout, text: str, claims: Sequence[Claim], given: Sequence[Evidence]
) -> list[Evidence]:
    """Evidence for the code that claims show a text to cite. Only what is in one place counts."""
    stated = [claim for claim in claims if not claim.absent]
    found = [cited for claim in stated if (cited := _path_cited(checkout, text, claim))]
    files = [*(each.place.key(checkout.roots) for each in given), *(t.key for t, _ in found)]
    found += [cited for claim in stated if (cited := _name_cited(checkout, text, claim, files))]
    forms = {each.form for each in given} | {target.form for target, _ in found}
    if forms & {"symbol", "range"}:
        found += [cited for claim in stated if (cited := _constant_cited(checkout, claim))]

    taken = {each.place for each in given if each.form != "range"}
    closer = {*files[: len(given)], *(t.key for t, _ in found if t.form != "mention")}
    targets: dict[Target, str] = {}
    for target, ref in found:
        is_taken = Place.of(checkout.roots, target.key, target.symbol) in taken
        if not is_taken and not (target.form == "mention" and target.key in closer):
            targets.setdefault(target, ref)
    room = MAX_ANCHORS - len(given)
    return capture_targets(checkout, dict(islice(targets.items(), room)), given=False)


def _path_cited(checkout: Checkout, text: str, claim: Claim) -> tuple[Target, str] | None:
    """A file or folder, or the part of a file that the text goes on to name."""
    place = claim.within or (claim.place if claim.fingerprint == "1" else None)
    if claim.kind != "path" or claim.test == "glob" or place is None:
        return None
    key = FileKey(place.key(checkout.roots).root, paths.meant(claim))
    part = _PART_OF_A_FILE.match(text, claim.end)
    if part and isinstance(file := checkout.file(key), SourceFile):
        with suppress(GardenerError):  # the file is still mentioned
            ref = claim.quote + part[0]
            return references.inside(file, references.parse(ref)), ref
    return Target("mention", key), claim.quote


def _name_cited(
    checkout: Checkout, text: str, claim: Claim, files: Sequence[FileKey]
) -> tuple[Target, str] | None:
    """A definition in a file that the text names; if the name is in backticks, in any file."""
    if claim.kind not in ("name", "place"):
        return None
    is_marked = any(text.count("`", text.rfind("\n", 0, at) + 1, at) % 2 for at in claim.starts)
    name = claim.within.symbol if claim.within and claim.test == "member" else claim.subject
    found = _definitions(checkout, files, name or "")
    if not found and is_marked:
        if claim.within and claim.test == "member":
            homes = [claim.within.key(checkout.roots)]
        else:
            definers = checkout.defining(claim.subject.rpartition(".")[2])
            homes = [key for key in definers if ownership(key.path)]
        found = _definitions(checkout, homes, name or "") if len(homes) <= _MOST_DEFINERS else set()
    called = "()" * text.startswith("(", claim.end)
    return (found.pop(), claim.quote + called) if len(found) == 1 else None


def _definitions(checkout: Checkout, keys: Sequence[FileKey], name: str) -> set[Target]:
    files = (checkout.file(key) for key in keys if not key.path.endswith("/"))
    return {
        Target("symbol", file.key, symbol.name)
        for file in files
        if isinstance(file, SourceFile)
        for symbol in references.symbols_called(file.symbols, name)
        if symbol.kind != "section"
    }


def _constant_cited(checkout: Checkout, claim: Claim) -> tuple[Target, str] | None:
    """The constant that has a stated value."""
    if claim.kind != "value" or claim.place is None or claim.line is None:
        return None
    file = checkout.file(claim.place.key(checkout.roots))
    for symbol in file.symbols if isinstance(file, SourceFile) else ():
        is_around = symbol.start_line <= claim.line <= symbol.end_line
        if is_around and symbol.kind in ("constant", "variable"):
            place = claim.place._replace(symbol=symbol.name)
            return Target("symbol", place.key(checkout.roots), symbol.name), str(place)
    return None


def fitting_anchors(checkout: Checkout, text: str) -> tuple[str, ...]:
    """References to the code that shares most with a text, best first."""
    terms = content_terms(text)
    files = (checkout.file(key) for key in checkout.resembling(text, _FILES_LOOKED_AT))
    fits = [
        max(found)
        for file in files
        if isinstance(file, SourceFile) and ownership(file.key.path) == "product"
        if (found := list(_fits(checkout, file, terms)))
    ]
    return tuple(ref for *_, ref in sorted(fits, reverse=True)[:_ANCHORS_OFFERED])


def _fits(checkout: Checkout, file: SourceFile, terms: set[int]) -> Iterator[tuple[int, int, str]]:
    """A term of the name counts twice. Of equals, the shorter definition is the better anchor."""
    parts = [(each.name, file.text[each.start : each.end]) for each in file.symbols]
    for name, code in parts or [("", file.text)]:
        shared = sum(
            len(terms & count_terms(each).keys()) for each in (name or file.key.path, code)
        )
        if shared >= _LEAST_SHARED_TERMS:
            yield shared, -len(code), str(Place.of(checkout.roots, file.key, name or None))
