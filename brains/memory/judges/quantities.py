"""Numbers with their units, so that two minutes and 120 s are the same."""

import math
import re
from dataclasses import dataclass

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
