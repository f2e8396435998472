"""The quality and time checks: whether a text says anything, and its dates are possible."""

import re
import unicodedata
from datetime import datetime, timedelta

from brains.markers import holds_recalled_text
from brains.memory.checks.safety import visible
from brains.memory.model import Judgement

_REDACTION = re.compile(r"\[redacted [\w ]+\]")
_CHATTER = re.compile(
    r"""(?:(?:ok|okay|yes|no|yep|nope|sure|thanks|thank\ you|thx|done|got\ it|noted|hi|hello|hey
    |world|great|cool|nice|lgtm|sounds\ good|will\ do|please|continue|test|testing|todo|tbd|n\ a
    |none|null|undefined|nan|true|false|object|foo|bar|baz|blah|lol|hm+|asdf\w*|qwert\w*|\d+)\ )+
    |lorem\ ipsum\ .*""",
    re.VERBOSE,
)
_EARLIEST_YEAR = 1900
_FURTHEST_START = timedelta(days=3653)


def check_quality(text: str) -> Judgement:
    fault = _fault(unicodedata.normalize("NFKC", visible(text)).strip())
    if fault:
        return Judgement("quality", "reject", fault)
    return Judgement("quality", "approve", "It says something.")


def _fault(text: str) -> str | None:
    if not text:
        return "It is empty."
    if holds_recalled_text(text):
        return "It holds text that Gardener recalled. State the new fact alone, without the label."
    said = _REDACTION.sub(" ", text)
    letters = [c for c in said.casefold() if c.isalpha()]
    if not letters:
        return "It holds no words." if said == text else "Nothing is left once its secrets are out."
    if sum(c == "\ufffd" or not (c.isprintable() or c.isspace()) for c in text) > len(text) / 10:
        return "It looks like binary or wrongly decoded data."
    words = re.findall(r"\w+", said.casefold())
    one_letter = len(set(letters)) == 1 and not any(c.isdigit() for c in said)
    if one_letter or (len(words) >= 3 and len(set(words)) <= max(1, len(words) // 50)):
        return "It only repeats itself."
    if _CHATTER.fullmatch(" ".join(words) + " "):
        return "It is filler, with no fact in it."
    return None


def check_time(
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
