"""Whether two statements can both be true."""

import re

_NEGATIONS = frozenset({"not", "never", "no"})
_FUNCTION_WORDS = frozenset({"a", "an", "the", "is", "are", "do", "does", "in", "of", "to", "we"})


def subjects(text: str) -> frozenset[str]:
    """What a text is about. Two texts that contradict each other share at least one."""
    words = frozenset(re.findall(r"[^\W\d]\w*", text.casefold()))
    return words - _NEGATIONS - _FUNCTION_WORDS


def contradiction(a: str, b: str) -> str | None:
    """Why both cannot be true, or None. The reason quotes neither."""
    if not subjects(a) or subjects(a) != subjects(b):
        return None
    if _NEGATIONS.isdisjoint(a.casefold().split()) != _NEGATIONS.isdisjoint(b.casefold().split()):
        return "negation"
    if re.findall(r"\d+", a) != re.findall(r"\d+", b):
        return "different values"
    return None
