"""The numbers that a statement gives, in digits or in English words, and their units."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from brains.claims.code import number_text
from brains.claims.statements import Statement, Words

_UNITS_AND_TEENS = """zero one two three four five six seven eight nine ten eleven twelve thirteen
    fourteen fifteen sixteen seventeen eighteen nineteen""".split()  # noqa: SIM905
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_IN_WORDS = {word: value for value, word in enumerate(_UNITS_AND_TEENS)}
_IN_WORDS |= {word: 10 * at for at, word in enumerate(_TENS, start=2)}
_IN_WORDS |= {
    f"{ten}-{unit}": _IN_WORDS[ten] + _IN_WORDS[unit]
    for ten in _TENS
    for unit in _UNITS_AND_TEENS[1:10]
}
_IN_WORDS |= {"twice": 2, "a dozen": 12, "a hundred": 100, "a thousand": 1000}
del _IN_WORDS["one"]  # far more often a pronoun

_NUMBER = re.compile(
    r"(?<![\w.#/])(?<!\w-)(?P<digits>0x[\da-f][\da-f_]{0,19}|\d{1,3}(?:,\d{3}){1,5}(?!\d)"
    r"|-?\d[\d_]{0,20}(?:\.\d{1,10})?)(?![\d_]|[.:/-]\d|\+(?!\s*\d)|[a-z]{1,3}\d)"
    rf"|\b(?P<words>{'|'.join(sorted(_IN_WORDS, key=len, reverse=True))})\b(?!-)",
    re.ASCII | re.IGNORECASE,
)
_ROUGHLY = re.compile(
    r"(?i)(?:\b(?:about|around|approx\w*\.?|roughly|nearly|almost|some)\s|[~≈约約]\s?)[*`]*\Z"
)
_NO_STATEMENT = re.compile(
    r"(?i)\b(?:over|more than|lines?|steps?|phase|issue|version|e\.g\.,?)\s[*`]*\Z"
)
_LIST_NUMBER = re.compile(r"[\s#>*-]*\d+[.)]\s")
# What the code may have for one of the text's unit: "5 seconds" may be 5000.
_SCALES = {
    "ms|millis\\w*": (1e-3,),
    "s|secs?|seconds?|秒": (1e3,),
    "m|mins?|minutes?|分钟|分": (60, 6e4),
    "h|hrs?|hours?|小时|時間": (60, 3600, 3.6e6),
    "d|days?|天|日": (24, 1440, 86_400, 8.64e7),
    "weeks?": (7, 604_800),
    "k": (1e3, 1024),
    "ki?b|kilobytes?": (1024, 1e3),
    "mi?b|megabytes?": (1024, 1024**2, 1e6),
    "gi?b|gigabytes?": (1024, 1024**3, 1e9),
    "%|percent": (0.01,),
}
_UNIT = re.compile(
    "[ -]?(?:" + "|".join(f"({unit})" for unit in _SCALES) + ")(?![a-z])", re.IGNORECASE
)


class StatedNumber(NamedTuple):
    words: Words
    value: float
    scales: tuple[float, ...]  # 1 comes first
    is_rough: bool  # "about 150"


def numbers_in(statement: Statement) -> Iterator[StatedNumber]:
    """Less what is only a bound, and what numbers a line, a step or an item of a list."""
    listed = _LIST_NUMBER.match(statement.text)
    for match in _NUMBER.finditer(statement.text, listed.end() if listed else 0):
        before = statement.before(match.start(), 20)
        if _NO_STATEMENT.search(before):
            continue
        value = float(_IN_WORDS[match[0].lower()] if match["words"] else number_text(match[0]))
        unit = _UNIT.match(statement.text, match.end())
        scales = list(_SCALES.values())[(unit.lastindex or 1) - 1] if unit else ()
        words = Words(match[0], match.start())
        yield StatedNumber(words, value, (1, *scales), bool(_ROUGHLY.search(before)))


def spelled_like(old: str, value: float) -> str | None:
    """A number written in the manner of `old`, or None if it has no short spelling."""
    text = number_text(value)
    if not re.fullmatch(r"-?\d+(?:\.\d{1,3})?", text):
        return None
    if not re.search(r"\d", old):
        word = {each: word for word, each in reversed(_IN_WORDS.items())}.get(int(value), text)
        word = text if value != int(value) else f"{word} times" if old == "twice" else word
        return word.capitalize() if old[0].isupper() else word
    if old.lower().startswith("0x"):
        return hex(int(value))
    separator = "," if "," in old else "_" if "_" in old else ""
    return f"{int(value):{separator}}" if value == int(value) else text
