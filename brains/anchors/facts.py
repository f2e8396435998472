"""What a memory states about cited code: its names and numbers, and which of them are gone."""

import re
from collections.abc import Iterable

from brains.anchors import wording


def stated(text: str, words: Iterable[str], source: str) -> list[str]:
    """The names and numbers of `text` that are among a normal form's `words`.

    An ordinary word counts only in quotes, or where `source`, the code, has it as a whole string.
    Otherwise "the result is cached" would hang on a variable that happens to be called `result`.
    """
    text = wording.without_paths(text)
    code = " ".join(words)
    names, values = set(wording.words(code)), wording.numbers(code)
    marked = {word for piece in wording.quoted(text) for word in wording.words(piece)}
    marked.update(wording.quoted(source))
    marked.update(re.findall(r"(?<=[a-z,] )[A-Z][a-z]\w*", text))
    facts = [
        word
        for word in wording.words(text)
        if word in names and (word in marked or wording.is_code_like(word))
    ]
    facts += [spelling for value, spelling in wording.numbers(text).items() if value in values]
    return list(dict.fromkeys(facts))


def lost(text: str, before: Iterable[str], after: Iterable[str], source: str) -> tuple[str, ...]:
    """What `text` states that was among the words `before` and is not among those `after`."""
    kept = set(stated(text, after, source))
    return tuple(fact for fact in stated(text, before, source) if fact not in kept)
