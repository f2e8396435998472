"""The time judge: can this memory be true, now or later?"""

from datetime import datetime, timedelta

from brains.memory.judges.judgement import Judgement

_EARLIEST_YEAR = 1900
_FURTHEST_START = timedelta(days=3653)


def judge_time(
    valid_from: datetime | None, valid_until: datetime | None, now: datetime
) -> Judgement:
    if valid_from and valid_until and valid_until <= valid_from:
        return Judgement("time", "reject", "It ends before it begins.")
    if valid_until and valid_until <= now:
        return Judgement("time", "reject", "It has already expired.")
    if valid_from and valid_from.year < _EARLIEST_YEAR:
        return Judgement("time", "reject", f"It begins before {_EARLIEST_YEAR}.")
    if valid_from and valid_from - now > _FURTHEST_START:
        return Judgement("time", "quarantine", "It begins more than ten years from now.")
    return Judgement("time", "approve", "Its dates are possible.")
