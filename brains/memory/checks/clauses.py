"""A text as clauses: the words of each, their roles in it, and whether it denies.

Numbers are read with their units, so that two minutes and 120 s are the same.
"""

import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from brains.memory.checks import lexicon

# Quantities

_UNIT_TABLE = [
    ("time", 0.001, "ms millisecond"),
    ("time", 1, "s sec second"),
    ("time", 60, "m min minute"),
    ("time", 3600, "h hr hour"),
    ("time", 86400, "d day"),
    ("time", 7 * 86400, "week"),
    ("time", 30 * 86400, "month"),
    ("time", 365 * 86400, "year"),
    ("size", 1, "b byte"),
    ("size", 2**10, "kb kib kilobyte"),
    ("size", 2**20, "mb mib megabyte"),
    ("size", 2**30, "gb gib gigabyte"),
    ("size", 2**40, "tb tib terabyte"),
    ("share", 1, "% percent"),
    ("count", 1, "x time"),
    ("count", 1000, "k thousand"),
    ("count", 10**6, "million"),
]
_UNITS = {
    spelling: (dimension, factor)
    for dimension, factor, names in _UNIT_TABLE
    for name in names.split()
    for spelling in ([name, f"{name}s"] if len(name) > 1 else [name])
}
_UNIT = "|".join(sorted(_UNITS, key=len, reverse=True))
QUANTITY = re.compile(
    rf"(?P<bound>[<>])?v?(?P<digits>\d+(?:[.,:-]\d+)*)(?:[ -]?(?P<unit>{_UNIT}))?(?P<plus>\+)?"
    r"(?![\w/]|[.-]\w)",
    re.IGNORECASE | re.ASCII,
)

_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve"
_SPELLED = {word: str(number) for number, word in enumerate(_NUMBER_WORDS.split())} | {
    "twice": "2 times",
    "hourly": "every 1 hour",
    "daily": "every 1 day",
    "nightly": "every 1 day",
    "weekly": "every 1 week",
    "monthly": "every 1 month",
}
_REWRITES = [
    (r"\b(every|for|after|within|is)(?: an?)? (?=(?:second|minute|hour|day|week)\b)", r"\1 1 "),
    (r"\b(?:at least|(?:no less|more|greater) than|above) (?=\d)", ">"),
    (r"\b(?:at most|up to|(?:no more|less|fewer) than|below|under) (?=\d)", "<"),
    (r"(?<=\d) or (?:newer|later|higher|above|more)\b", "+"),
    (r"\b(?:about|around|roughly|approximately) (?=\d)", ""),
]


@dataclass(frozen=True, slots=True)
class Quantity:
    dimension: str
    digits: str
    amount: float | None  # None for a version, a date or a time of day
    bound: str  # "<" for a ceiling, ">" for a floor


def with_digits(text: str) -> str:
    """Spelled numbers and bounds, written as `QUANTITY` reads them."""
    spelled = rf"(?<![\w-])(?<!no )(?:{'|'.join(_SPELLED)})(?![\w-])"
    text = re.sub(spelled, lambda word: _SPELLED[word[0].lower()], text, flags=re.I | re.A)
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE)
    return text


def read_quantity(token: str) -> Quantity | None:
    match = QUANTITY.fullmatch(token)
    if not match:
        return None
    dimension, factor = _UNITS[(match["unit"] or "x").lower()]
    digits = re.sub(r",(?=\d{3}\b)", "", match["digits"])
    amount = float(digits) * factor if re.fullmatch(r"\d+(\.\d+)?", digits) else None
    bound = ">" if match["plus"] else match["bound"] or ""
    return Quantity(dimension, digits if factor == 1 else f"{amount}", amount, bound)


def disagree(a: Quantity, b: Quantity) -> bool:
    """True if one property cannot have both values."""
    if a.dimension != b.dimension:
        return False
    if a.bound != b.bound:
        return _out_of_bounds(a, b) or _out_of_bounds(b, a)
    if a.dimension == "count" or a.amount is None or b.amount is None:
        # Version 3.12 refines version 3, and 3.1 is not 3.10.
        shorter, longer = sorted([_parts(a), _parts(b)], key=len)
        return longer[: len(shorter)] != shorter
    return not math.isclose(a.amount, b.amount, rel_tol=0.025 if a.dimension == "size" else 1e-9)


def _parts(quantity: Quantity) -> list[float]:
    return [float(part) for part in re.findall(r"\d+", quantity.digits)]


def _out_of_bounds(limit: Quantity, value: Quantity) -> bool:
    if limit.bound == ">":
        return value.bound != ">" and _parts(value) < _parts(limit)
    return limit.bound == "<" and _parts(value)[: len(_parts(limit))] > _parts(limit)


# Clauses

SUBJECT, VERB, OBJECT, CONDITION = "subject", "verb", "object", "condition"


@dataclass(frozen=True, slots=True)
class Word:
    key: str
    role: str  # One of the four above, or the preposition that governs it.
    is_name: bool = False
    quantity: Quantity | None = None
    attributive: bool = False  # It stands before another word of its phrase.
    denies: str = ""  # The key of "safe", if the word is "unsafe".


@dataclass(frozen=True, slots=True)
class Clause:
    words: tuple[Word, ...]
    keys: frozenset[str]
    verb: str  # Its key; empty for a bare "is", or when none was found.
    denied: bool
    linked: bool  # It has a form of "be".
    additive: bool  # It says "also", or "is a": it leaves room for other values.

    @property
    def passive(self) -> bool:
        return self.linked and bool(self.verb)


_CLAUSE_REWRITES = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in [
        (r"[`*\"“”]|\(\)", ""),
        (r"\b(?:can't|cannot)\b", "can not"),
        (r"(?-i:(?<=\s)None\b)", "NULL"),
        (r"\bwon't\b", "will not"),
        (r"n't\b", " not"),
        (r"\b(it|there|that)'s\b", r"\1 is"),
        (r"^let's .*|'(?:s|ll|ve|d)\b", ""),
        (r"'(?:re|m)\b", " are"),
        (r"\b(?:do not forget to|remember to|make sure to|not only|any more)\b", ""),
        (r"\b(?:no longer|no one|stopped(?= \w+ing)|avoid(?:s|ed)?)\b", "not"),
        (r"\blacks?\b", "has no"),
        (r"\bused to be\b", "formerly"),
        (r"\b(?:has|have|needs?) to\b", "must"),
        (
            r"\b(?:is|are) (?:set to|called|named)\b"
            r"|\s*(?:(?<![<>!=])=|:(?=\s+\S*[\d/_.]\S*(?: \S+)?$))\s*",
            " is ",
        ),
        (r"\b(?:turn|switch)(?:s|ed)? on\b|(?<=is )on(?=$| by| in| for| \w+ly)", "enabled"),
        (r"\b(?:turn|switch)(?:s|ed)? off\b|(?:(?<=is )|(?<=are ))off\b", "disabled"),
        (r"\b(read|opt)-(only|in|out)\b", r"\1\2"),
        (r"\b(prefer\w* .{1,60}?) (?:over|to)\b", r"\1 rather than"),
    ]
]
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|[;。]|\n\s*(?:[-*]\s|\n)|\s[-–—]\s")
_ASIDE = re.compile(
    r"\s\([^()]*\)|(?:,? (?:because|so that)|, (?:so|since|as|which|it|they|otherwise)"
    r"| since (?!v?\d)\w+| (?:in order )?to (?:keep|avoid|prevent|make|save|ensure))\b.*",
    re.IGNORECASE,
)
_UNKNOWN_SUBJECT = re.compile(
    r"(?:they|it(?! is|'s)|(?:this|that|these|those) (?:is|are|can|will))\b", re.I
)
_LABEL = re.compile(r"([\w./-]+(?: [\w./-]+){0,2}): ")
_CONTRAST = re.compile(r",? (?:rather than|instead of|but not|and not)\b|, not\b", re.IGNORECASE)
_JOINT = re.compile(r",? (?:and|but) (?=(?:\w+ ){0,2}?(?:is|are|does|do|has|must)\b|\w+s the\b)")
_NEGATING_PREFIX = re.compile(r"^(?:un|non|in|im|dis)(?=\w{4})|(?<=case)in|(?<=thread)un")
_UNSPACED = "\u3040-\u30ff\u4e00-\u9fff"
_TOKEN = re.compile(
    rf"[{_UNSPACED}]+|(?a:(?i:{QUANTITY.pattern}))|[~./$%@-]{{0,2}}\w(?:[\w./:@+#-]*[\w/+#])?|,"
)


@lru_cache(maxsize=512)
def read_clauses(text: str) -> tuple[Clause, ...]:
    text = unicodedata.normalize("NFKC", text).replace("’", "'")
    clauses = (_clause(tokens) for part in _SENTENCE_END.split(text) for tokens in _split(part))
    return tuple(clause for clause in clauses if clause.words)


def _split(sentence: str) -> Iterator[list[str]]:
    sentence = " ".join(sentence.split()).rstrip(".!")
    if sentence.endswith(("?", ":")):
        return
    for pattern, replacement in _CLAUSE_REWRITES:
        sentence = pattern.sub(replacement, sentence)
    topic, sentence = _without_label(sentence)
    if _UNKNOWN_SUBJECT.match(sentence):
        return
    subject: list[str] = []
    for clause in _JOINT.split(_ASIDE.sub("", with_digits(sentence))):
        chosen, *rejected = [_tokens(part) for part in _CONTRAST.split(clause)]
        if not lexicon.HEDGES.isdisjoint(token.lower() for token in chosen):
            continue
        if subject and chosen and (chosen[0] in lexicon.AUXILIARIES or chosen[1:2] == ["the"]):
            chosen = subject + chosen
        start, verb = _find_predicate([token.lower() for token in chosen])
        subject = chosen[:start]
        yield chosen + topic
        # "Use uv, not pip" also says "do not use pip".
        yield from ([*chosen[: verb + 1], "not", *other, *topic] for other in rejected)


def _without_label(sentence: str) -> tuple[list[str], str]:
    """In "auth: the timeout is 5" the label says what the rest is for. "Note:" says nothing."""
    label = _LABEL.match(sentence)
    if not label:
        return [], sentence
    words, rest = label[1].lower().split(), sentence[label.end() :]
    if words[-1] in lexicon.IDLE_LABELS:
        return [], rest
    if lexicon.key_of(words[-1]) in lexicon.PROPERTIES and " " not in rest:
        return [], f"{label[1]} is {rest}"
    return [",", "for", *words], rest


def _tokens(clause: str) -> list[str]:
    """A leading phrase moves to the end, so that the subject comes first."""
    tokens = [match[0] for match in _TOKEN.finditer(clause)]
    if tokens and tokens[0].istitle():
        tokens[0] = tokens[0].lower()
    if tokens and (tokens[0] in lexicon.PREPOSITIONS | lexicon.CONDITIONS or tokens[1:2] == [","]):
        ends = (
            n
            for n, token in enumerate(tokens)
            if token in (",", "we") or (n > 1 and token == "the")
        )
        end = tokens.index(",") if "," in tokens else next(ends, 0)
        tokens = [*tokens[end:], ",", *tokens[:end]]
    return tokens[1:] if tokens[:1] == [","] else tokens


def _find_predicate(words: list[str]) -> tuple[int, int]:
    """Where the subject ends and where the main verb stands. (0, -1) if nothing tells."""
    main = words[: next((n for n, w in enumerate(words) if w in lexicon.CONDITIONS), None)]
    start = next((n for n, word in enumerate(main) if word in lexicon.AUXILIARIES), None)
    if start is None and main and main[0] in lexicon.ORDERS | {"we", "not"}:
        start = 0
    if start is None:
        free = [n for n in range(1, len(main)) if _may_be_verb(main[n - 1], main[n])]
        known = [n for n in free if lexicon.key_of(main[n]) in lexicon.VERBS]
        inflected = [n for n in free if re.search(r"[^su]s$|ed$", main[n])]
        agreeing = [n for n in known if n in inflected or main[n - 1].endswith("s")]
        start = next(iter(agreeing or inflected or known), None)
    if start is None:
        return 0, -1
    helpers = lexicon.AUXILIARIES | lexicon.NEGATIONS | (lexicon.EMPTY_WORDS - lexicon.DETERMINERS)
    verb = start
    while verb + 1 < len(words) and words[verb] in helpers:
        verb += 1
    linking = not (lexicon.COPULAS | {"has", "have"}).isdisjoint(words[start:verb])
    return start, verb - 1 if linking and not _is_participle(words[verb]) else verb


def _may_be_verb(before: str, word: str) -> bool:
    opens_phrase = (
        before in lexicon.DETERMINERS
        or before in lexicon.PREPOSITIONS
        or before in ("before", "after")
    )
    return word.isalpha() and not opens_phrase and word not in _PHRASE_ENDS


def _is_participle(word: str) -> bool:
    return (word.endswith(("ed", "ing")) and word != "string") or word in _IRREGULAR_PARTICIPLES


_IRREGULAR_PARTICIPLES = frozenset(
    {
        "kept",
        "written",
        "built",
        "sent",
        "run",
        "made",
        "done",
        "held",
        "cut",
        "read",
        "chosen",
        "born",
    }
)
_FUNCTION_WORDS = lexicon.EMPTY_WORDS | lexicon.AUXILIARIES | lexicon.NEGATIONS | lexicon.ADDITIVES
_BOUNDARIES = lexicon.PREPOSITIONS | lexicon.CONDITIONS | {","}
_PHRASE_ENDS = _BOUNDARIES | _FUNCTION_WORDS


def _clause(tokens: list[str]) -> Clause:
    lowered = [token.lower() for token in tokens]
    start, verb = _find_predicate(lowered)
    words, role, denied = [], SUBJECT, False
    for n, word in enumerate(lowered):
        if n == start:
            role = OBJECT
        if word in lexicon.CONDITIONS:
            role = CONDITION
        elif word in _BOUNDARIES:
            role = role if role in (SUBJECT, CONDITION) or word == "of" else word
        elif word in lexicon.NEGATIONS and role != CONDITION:
            denied = not denied
        elif word not in _FUNCTION_WORDS or word in lexicon.NEGATIONS:
            following = lowered[n + 1] if n + 1 < len(lowered) else ","
            attributive = n + 1 != start and following not in _PHRASE_ENDS
            words.append(_word(tokens[n], VERB if n == verb else role, attributive))
        if word == "without":
            words.append(Word(word, CONDITION))
    main = next((word.key for word in words if word.role == VERB), "")
    kept = tuple(word for word in words if word.key not in lexicon.LIGHT_VERBS or word.is_name)
    linked = not lexicon.COPULAS.isdisjoint(lowered[start : verb + 1])
    indefinite = linked and not main and not {"a", "an"}.isdisjoint(lowered[verb : verb + 2])
    return Clause(
        kept,
        frozenset(word.key for word in kept),
        main,
        denied,
        linked=linked,
        additive=indefinite or not lexicon.ADDITIVES.isdisjoint(lowered),
    )


def _word(token: str, role: str, attributive: bool) -> Word:
    if quantity := read_quantity(token):
        key = f"{quantity.bound}{quantity.digits} {quantity.dimension}"
        return Word(key, role, quantity=quantity, attributive=attributive)
    lowered = token.lower()
    if not re.fullmatch(r"[a-z]+(?:-[a-z0-9]+)*", lowered):
        return Word(lowered, role, is_name=True, attributive=attributive)
    joined = lowered.replace("-", "")
    unprefixed = _NEGATING_PREFIX.sub("", joined)
    return Word(
        lexicon.key_of(joined),
        role,
        is_name=token != lowered or not joined.isalpha(),
        attributive=attributive,
        denies=lexicon.key_of(unprefixed) if unprefixed != joined else "",
    )
