"""Whether a new memory takes the place of a refuted one. It is only ever an offer."""

import re

from brains.claims.model import Claim
from brains.context import Context
from brains.memory import consistency, lifecycle
from brains.memory.freshness import Assessment, assess_all
from brains.memory.model import Record, Revision
from brains.memory.relevance import content_terms
from brains.memory.serving import admits

_RESTATED = 0.6  # the share of a refuted text's other words that the new one has too
_TELLING = 4  # so many words are a statement, even where the new text has no claim of that kind
_OFFERED = 3


async def offer_to_supersede(context: Context, new: Record) -> str | None:
    """For the answer to a write: the refuted memories that it seems to replace, and how to."""
    alike = [
        record
        for record in consistency.alike(context.replica.index, new)
        if (any(record.claims()) or any(record.evidence())) and admits(context, record)
    ]
    judged = zip(alike, await assess_all(context, alike), strict=True)
    offers = []
    for old in [old for old, assessed in judged if _replaces(new.latest, assessed)][:_OFFERED]:
        if context.caller.is_operator or not lifecycle.needs_person_to_replace(old):
            how = f"send it again with `supersedes` set to {old.id}"
        else:
            how = "retire that one"
        offers.append(f"It seems to replace the refuted memory {old.id}: if so, {how}.")
    return " ".join(offers) or None


def _replaces(new: Revision, old: Assessment) -> bool:
    """It gives the same thing another value, speaks of what is gone, or says the rest again."""
    if old.support != "refuted" or old.other_branch:
        return False
    terms, rest = content_terms(new.text), content_terms(old.revision.text)
    stated = {(each.kind, each.subject) for claims in new.claims or () for each in claims}
    for claim, _ in old.failed:
        if claim.kind != "place" and (claim.kind, claim.subject) in stated:
            return True
        if claim.kind in ("path", "name", "command", "dependency") and _names(new.text, claim):
            return True
        rest -= content_terms(claim.quote)
    for claim, _ in old.claims:  # many statements name one file
        rest -= content_terms(claim.quote) if claim.kind == "path" else set()
    is_same_kind = {kind for kind, _ in stated} & {claim.kind for claim, _ in old.failed}
    is_telling = len(rest) >= (1 if is_same_kind else _TELLING)
    return is_telling and len(rest & terms) >= _RESTATED * len(rest)


def _names(text: str, claim: Claim) -> bool:
    """To the letter: a text with the word "lint" does not speak of `make lint`."""
    name = claim.description if claim.kind == "command" else claim.quote
    return bool(re.search(rf"(?i)(?<![\w-]){re.escape(name)}(?![\w-])", text))
