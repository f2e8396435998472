"""The time that a query names, as in "what did we decide in March 2025"."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_MONTHS = "january february march april may june july august september october november december"
_NUMBER_OF = {name: number for number, name in enumerate(_MONTHS.split(), 1)}
_ISO = re.compile(r"\b(?P<year>\d{4})-(?P<month>\d\d)(?:-(?P<day>\d\d))?\b", re.ASCII)
_SPELLED = re.compile(
    rf"""\b(?:(?P<day>\d\d?)(?:st|nd|rd|th)?,?\ (?:of\ )?|(?P<in>in\ ))?
    (?P<month>{"|".join(_NUMBER_OF)})\b
    (?:\ (?P<day_after>\d\d?)(?:st|nd|rd|th)?\b)?(?:,?\ (?P<year>\d{{4}}))?""",
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)


class Period(NamedTuple):
    year: int | None
    month: int
    day: int | None

    def closeness(self, moments: NDArray[np.datetime64]) -> NDArray[np.int64]:
        """1 for a moment in the month, 2 for one on the very day, else 0."""
        months = moments.astype("datetime64[M]")
        year, month = np.divmod(months.astype(np.int64), 12)
        day = (moments.astype("datetime64[D]") - months).astype(np.int64) + 1
        inside = (month + 1 == self.month) & (self.year is None or year + 1970 == self.year)
        return np.where(inside, 1 + (day == (self.day or 0)), 0)


def period_in(query: str) -> Period | None:
    if found := _ISO.search(query):
        return Period(int(found["year"]), int(found["month"]), _number(found["day"]))
    for found in _SPELLED.finditer(query):
        year, day = _number(found["year"]), _number(found["day"] or found["day_after"])
        if year or day or found["in"]:  # alone, "may" and "march" are verbs
            return Period(year, _NUMBER_OF[found["month"].lower()], day)
    return None


def _number(digits: str | None) -> int | None:
    return int(digits) if digits else None
