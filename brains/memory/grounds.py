"""What a text is checked against: its claims, and the code that it cites."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from brains.anchors.capture import capture
from brains.claims.checker import take_claims
from brains.claims.lookup import ownership
from brains.context import Context
from brains.files.checkout import Checkout, SourceFile
from brains.files.roots import Place
from brains.index.terms import count_terms
from brains.memory.model import Citation, ClaimSet, Scope
from brains.memory.relevance import content_terms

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
    evidence = capture(context.citable, text, refs)
    claims = tuple(take_claims(context.citable, text, evidence))
    citations = tuple(Citation((each,)) for each in evidence)
    if claims:
        return Grounds(citations, (claims,))
    # Its files may be among those that wait to be read. The reconcile then takes its claims.
    return Grounds(citations, () if context.checkout.settled else None)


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
