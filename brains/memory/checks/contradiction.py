"""The contradiction check: whether two statements can both be true.

Two clauses conflict when they say the same of the same thing, but for one difference: a denial, a
word's opposite, or the value of a property that has only one. Any other difference may be what
makes both true, so they do not conflict.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from itertools import product

from brains.memory.checks import lexicon
from brains.memory.checks.clauses import (
    CONDITION,
    OBJECT,
    SUBJECT,
    VERB,
    Clause,
    Word,
    disagree,
    read_clauses,
)

NEGATION = "One denies what the other states."
OPPOSITES = "They say opposite things of one subject."
VALUES = "They give different values for one property."

_DEFAULT = lexicon.key_of("default")


@lru_cache(maxsize=512)
def subjects(text: str) -> frozenset[str]:
    """What a text is about. Two texts that contradict each other share at least one."""
    words = (word for clause in read_clauses(text) for word in clause.words)
    return _topics(words)


def _topics(words: Iterable[Word]) -> frozenset[str]:
    """ "Use npm" and "use pnpm" share no word, but both are about package managers."""
    keys = {word.key for word in words if not word.quantity}
    return frozenset(
        keys | {f"family {lexicon.FAMILY_OF[key]}" for key in keys & lexicon.FAMILY_OF.keys()}
    )


def contradiction(a: str, b: str) -> str | None:
    """Why both cannot be true, or None. The reason quotes neither."""
    ours, theirs = read_clauses(a), read_clauses(b)
    # What both texts say is not in dispute, even if it sits oddly with the rest of either.
    shared = set(ours) & set(theirs)
    disputed = ([c for c in dict.fromkeys(side) if c not in shared] for side in (ours, theirs))
    about = [[(clause, _topics(clause.words)) for clause in side] for side in disputed]
    related = [(x, y) for (x, x_about), (y, y_about) in product(*about) if x_about & y_about]
    reasons = (rule(*pair) for rule in (_opposed, _values_differ) for pair in related)
    return next(filter(None, reasons), None)


def _beyond(clause: Clause, other: Clause) -> list[Word]:
    return [word for word in clause.words if word.key not in other.keys]


def _keys(words: Iterable[Word]) -> set[str]:
    return {word.key for word in words}


def _having(clause: Clause, role: str) -> set[str]:
    return {word.key for word in clause.words if word.role == role}


# Denials and opposites


def _opposed(a: Clause, b: Clause) -> str | None:
    reason = NEGATION if a.denied != b.denied else OPPOSITES
    a, b = _on_scales(a, b), _on_scales(b, a)
    if _sides_swapped(a, b):
        if lexicon.ORDERINGS.isdisjoint(a.keys):
            return None
        a = replace(a, denied=not a.denied)
    if a.denied == b.denied:
        return None
    denial, statement = (a, b) if a.denied else (b, a)
    return reason if _covers(denial, statement) else None


def _covers(denial: Clause, statement: Clause) -> bool:
    """A denial covers a narrower statement of the same thing, unless a case is set apart."""
    extra = _beyond(statement, denial)
    denied = denial.keys - {_DEFAULT}
    if not denied <= statement.keys or len(extra) > 2 * len(denied) - 1:
        return False
    if any(word.role == VERB or _sets_a_case_apart(word) for word in extra):
        return False
    if _having(denial, CONDITION) and not _having(statement, CONDITION):
        return False
    # "Never use mocks" is no answer to "mocks are slow", nor "the cache" to "the cache key".
    predicate = statement.keys - _having(statement, SUBJECT)
    other_head = any(word.role == SUBJECT and not word.attributive for word in extra)
    return not predicate.isdisjoint(denial.keys) and not (other_head and _having(denial, SUBJECT))


def _sets_a_case_apart(word: Word) -> bool:
    return word.role == CONDITION or (word.key in lexicon.ENVIRONMENTS and word.role != VERB)


def _on_scales(clause: Clause, other: Clause) -> Clause:
    """Reads "disabled" as "not enabled", and "unsafe" as "not safe" if the other says "safe"."""
    if not any(word.denies or word.key in lexicon.OPPOSED for word in clause.words):
        return clause
    words, denied = [], clause.denied
    for word in clause.words:
        prefixed = word.denies in other.keys - clause.keys and word.key not in lexicon.OPPOSED
        plain = word.denies if prefixed else word.key
        scale, denies = lexicon.OPPOSED.get(plain, (plain, False))
        if (prefixed or word.key in lexicon.OPPOSED) and _is_predicated(word, clause):
            word, denied = replace(word, key=scale), denied ^ denies ^ prefixed
        words.append(word)
    return replace(clause, words=tuple(words), keys=frozenset(_keys(words)), denied=denied)


def _is_predicated(word: Word, clause: Clause) -> bool:
    """In "the private API" the adjective picks a thing out; in "is private" it is the point."""
    if word.role in (SUBJECT, CONDITION):
        return False
    if word.role == VERB or word.key in lexicon.OPPOSED_VERBS or not word.attributive:
        return True
    scale, _ = lexicon.OPPOSED.get(word.key, ("", False))
    return scale in lexicon.ORDERINGS or (word.role == OBJECT and len(clause.words) == 2)


def _sides_swapped(a: Clause, b: Clause) -> bool:
    """ "The client calls the server" and "the server calls the client" use the same words."""
    if a.passive != b.passive and lexicon.ORDERINGS.isdisjoint(a.keys):
        return False
    for pivot in (a.keys & b.keys) & (lexicon.ORDERINGS | {a.verb}):
        (a_left, a_right), (b_left, b_right) = _sides(a, pivot), _sides(b, pivot)
        if (a_left - a_right) & (b_right - b_left) and (a_right - a_left) & (b_left - b_right):
            return True
    return False


def _sides(clause: Clause, pivot: str) -> tuple[set[str], set[str]]:
    keys = [word.key for word in clause.words]
    return set(keys[: keys.index(pivot)]), set(keys[keys.index(pivot) + 1 :])


# Values


def _values_differ(a: Clause, b: Clause) -> str | None:
    if a.denied or b.denied:
        return None
    ours, theirs = _beyond(a, b), _beyond(b, a)
    changed = _is_change(a) or _is_change(b)
    if changed:
        ours, theirs = _after_change(a, b), _after_change(b, a)
    other_verbs = all(any(word.role == VERB for word in side) for side in (ours, theirs))
    if not changed and (other_verbs or not lexicon.MANY_VALUED_VERBS.isdisjoint({a.verb, b.verb})):
        return None
    ours, theirs = ([word for word in side if word.role != VERB] for side in (ours, theirs))
    if not ours or not theirs or any(word.role == CONDITION for word in ours + theirs):
        return None
    if any(word.quantity for word in ours) and any(word.quantity for word in theirs):
        return VALUES if _amounts_differ(a, ours, b, theirs) else None
    return VALUES if _choices_differ(a, ours, b, theirs, changed=changed) else None


def _is_change(clause: Clause) -> bool:
    return clause.verb in lexicon.CHANGES and any(word.role == "to" for word in clause.words)


def _after_change(clause: Clause, other: Clause) -> list[Word]:
    """What differs, leaving out the old value in "moved from this to that"."""
    current = {word.key for word in other.words if word.role != "from" or not _is_change(other)}
    return [word for word in clause.words if word.key not in current and word.role != "from"]


def _amounts_differ(a: Clause, ours: list[Word], b: Clause, theirs: list[Word]) -> bool:
    if a.additive or b.additive or _is_label(a, ours) or _is_label(b, theirs):
        return False
    our_amounts, their_amounts = (
        [w.quantity for w in side if w.quantity] for side in (ours, theirs)
    )
    rest = [word for word in ours + theirs if not word.quantity]
    # One of them may name a unit that the other leaves out: "88", "120 characters".
    value_roles = {word.role for word in ours + theirs if word.quantity}
    if len(rest) > 1 or any(w.role not in value_roles or _sets_a_case_apart(w) for w in rest):
        return False
    if len(our_amounts) != len(their_amounts) or len({w.role for w in ours if w.quantity}) > 1:
        return False
    return len(our_amounts) == 1 and disagree(our_amounts[0], their_amounts[0])


def _is_label(clause: Clause, differing: list[Word]) -> bool:
    """In "worker 2" or "bug 120" the number tells which thing is meant."""
    return any(
        word.quantity
        and (word.role == SUBJECT or (before.key in lexicon.NUMBERED and before.role != SUBJECT))
        for before, word in zip(clause.words, clause.words[1:], strict=False)
        if word in differing
    )


def _choices_differ(
    a: Clause, ours: list[Word], b: Clause, theirs: list[Word], *, changed: bool
) -> bool:
    if any(len({word.role for word in side}) > 1 or len(side) > 3 for side in (ours, theirs)):
        return False
    differing = ours + theirs
    if any(word.key in lexicon.ENVIRONMENTS for word in differing) or _one_refines(ours, theirs):
        return False
    roles = {word.role for word in differing}
    if SUBJECT in roles:
        return _is_inverted(a, ours, b, theirs) or _is_inverted(b, theirs, a, ours)
    if roles & {"for", "per", "without", "during"}:
        return False
    families = [
        {lexicon.FAMILY_OF.get(word.key) for word in side} - {None} for side in (ours, theirs)
    ]
    if families[0] & families[1] and not _may_coexist(a, b, differing):
        return not (a.additive or b.additive) or not (a.verb or b.verb)
    named = [
        any(word.is_name or word.key in lexicon.FAMILY_OF for word in side)
        for side in (ours, theirs)
    ]
    if changed:
        return all(named)
    if len(roles) > 1 and a.verb and b.verb:
        return False
    return _has_one_value(a, b, roles, named)


def _may_coexist(a: Clause, b: Clause, differing: list[Word]) -> bool:
    """ "We use Python" leaves room for TypeScript. Without a verb, only a shared word relates."""
    if not a.keys & b.keys and not (a.verb == b.verb and a.verb in lexicon.LIGHT_VERBS):
        return True
    bare_use = a.verb in lexicon.LIGHT_VERBS and all(w.role in (SUBJECT, OBJECT) for w in a.words)
    return bare_use and not lexicon.COEXISTING.isdisjoint(_keys(differing))


def _has_one_value(a: Clause, b: Clause, roles: set[str], named: list[bool]) -> bool:
    verbs = {a.verb, b.verb} - {""}
    if not verbs:
        about = _having(a, SUBJECT)
        if not (about and a.linked and b.linked):
            return False
        if roles != {OBJECT}:  # "Is in Paris", but not "is compatible with Paris".
            return all(named) and not _having(a, OBJECT)
        is_property = not lexicon.PROPERTIES.isdisjoint(about)
        return all(named) or (is_property and not (a.additive or b.additive))
    if a.additive or b.additive or named[0] != named[1]:
        return False
    if a.verb != b.verb and not all(named):
        return False
    if verbs <= lexicon.ONE_VALUED_VERBS:
        # Something besides the verb must say whose value it is.
        return all(
            any(w.key in a.keys & b.keys and w.role not in roles | {VERB} for w in clause.words)
            for clause in (a, b)
        )
    if verbs <= lexicon.LIGHT_VERBS:  # One purpose is served by one tool.
        return roles == {OBJECT} and any(word.role in ("for", "as", "to") for word in a.words)
    return (
        all(named) and a.passive and b.passive and OBJECT not in roles and bool(_having(a, SUBJECT))
    )


def _is_inverted(a: Clause, ours: list[Word], b: Clause, theirs: list[Word]) -> bool:
    """The value comes first in `a` and last in `b`: "Ana owns it", "it is owned by Ben"."""
    if ours[0].role != SUBJECT or theirs[0].role not in (OBJECT, "by"):
        return False
    if a.verb or b.verb:
        return a.verb == b.verb and a.verb in lexicon.ONE_VALUED_VERBS and b.passive
    return not (a.additive or b.additive) and not lexicon.PROPERTIES.isdisjoint(a.keys & b.keys)


def _one_refines(ours: list[Word], theirs: list[Word]) -> bool:
    """A folder and a file in it, or a kind of thing and its name, are one answer."""
    for one, other in product(ours, theirs):
        shorter, longer = sorted([one.key, other.key], key=len)
        if longer.startswith(shorter.rstrip("/") + "/") or longer.endswith("/" + shorter):
            return True
        if (one.key in lexicon.PROPERTIES and other.is_name) or (
            other.key in lexicon.PROPERTIES and one.is_name
        ):
            return len(ours) == len(theirs) == 1 and one.is_name != other.is_name
    return False
