"""Finding the claims of a text, and testing one. Both see files only through a `Checkout`."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace

from brains.claims import commands, dependencies, names, paths, sets, snippets, values
from brains.claims.lookup import Lookup, Trace
from brains.claims.model import Claim, ClaimKind, ClaimVerdict
from brains.claims.search import Cited, ClaimSearch
from brains.claims.statements import Statement, statements
from brains.files.checkout import Checkout

MAX_CLAIMS = 64

# In the order in which they may take a statement's words: `a.py` is a path before it is a name.
_FINDERS: tuple[Callable[[ClaimSearch], None], ...] = (
    paths.find,
    commands.find,
    dependencies.find,
    names.find,
    snippets.find_signatures,
    sets.find,
    values.find,
    snippets.find_quotes,
)
_TESTS: dict[ClaimKind, Callable[[Claim, Lookup], ClaimVerdict]] = {
    "path": paths.test,
    "name": names.test,
    "place": names.test,
    "value": values.test,
    "signature": snippets.test_signature,
    "command": commands.test,
    "dependency": dependencies.test,
    "quote": snippets.test_quote,
    "set": sets.test,
}


def find_claims(
    checkout: Checkout, text: str, anchors: Sequence[Cited] = (), folder: str = ""
) -> list[Claim]:
    """What the text states that holds in this checkout. Its paths may start at `folder`."""
    found: list[Claim] = []
    for _, start, statement in statements(text):
        if len(found) < MAX_CLAIMS:
            claims = search_statement(checkout, statement, anchors, folder).claims
            found += [replace(claim, starts=(start + claim.start,)) for claim in claims]
    return merged(found)[:MAX_CLAIMS]


def search_statement(
    checkout: Checkout, statement: Statement, anchors: Sequence[Cited] = (), folder: str = ""
) -> ClaimSearch:
    def confirm(claim: Claim) -> Claim | None:
        return _confirmed(checkout, claim) if len(search.claims) < MAX_CLAIMS else None

    search = ClaimSearch(statement, Lookup(checkout), folder, anchors, confirm)
    for find in _FINDERS:
        find(search)
    return search


def merged(claims: Iterable[Claim]) -> list[Claim]:
    """In the order of the text, with each claim once however often the text makes it."""
    first: dict[Hashable, Claim] = {}
    for claim in sorted(claims, key=lambda claim: claim.start):
        key = claim.kind, claim.test, claim.quote, claim.subject, claim.stated, claim.within
        starts = first[key].starts if key in first else ()
        first[key] = replace(first.get(key, claim), starts=tuple(sorted({*starts, *claim.starts})))
    return list(first.values())


def verdict_on(checkout: Checkout, claim: Claim) -> tuple[ClaimVerdict, Trace]:
    """The claim's verdict, and what that rests on."""
    lookup = Lookup(checkout)
    verdict = _TESTS[claim.kind](claim, lookup)
    if claim.absent and verdict.holds:
        reason = f"{claim.subject} has appeared in {verdict.place}"
        return ClaimVerdict("unclear", verdict.place, verdict.line, reason), lookup.trace
    if claim.absent:
        return ClaimVerdict("holds"), lookup.trace
    # While files wait to be read, finding nothing proves nothing.
    is_searched = not lookup.trace.is_local
    doubt = lookup.unread or (is_searched and not checkout.settled and "files wait to be read")
    if doubt and not verdict.holds:
        verdict = ClaimVerdict("unknown", reason=doubt)
    return verdict, lookup.trace


def _confirmed(checkout: Checkout, candidate: Claim) -> Claim | None:
    """The candidate, if it holds, with the digests that spare it any test while they stand."""
    verdict, trace = verdict_on(checkout, candidate)
    if not verdict.holds:
        return None
    claim = replace(candidate, place=verdict.place, line=verdict.line, digests=())
    if claim.place != candidate.place:  # a test looks there first, and then needs no search
        verdict, trace = verdict_on(checkout, claim)
    read = [(key, digest) for key, digest in trace.digests.items() if isinstance(digest, str)]
    if not verdict.holds or not trace.is_local or len(read) < len(trace.digests):
        return claim if verdict.holds else None
    place = Lookup(checkout).place
    return replace(claim, digests=tuple((place(key), digest) for key, digest in read))
