"""The quality judge: is there anything here to remember?"""

import re
import unicodedata

from brains.markers import holds_recalled_text
from brains.memory.judges.judgement import Judgement
from brains.memory.judges.lookalikes import visible

_REDACTION = re.compile(r"\[redacted [\w ]+\]")
_CHATTER = re.compile(
    r"""(?:(?:ok|okay|yes|no|yep|nope|sure|thanks|thank\ you|thx|done|got\ it|noted|hi|hello|hey
    |world|great|cool|nice|lgtm|sounds\ good|will\ do|please|continue|test|testing|todo|tbd|n\ a
    |none|null|undefined|nan|true|false|object|foo|bar|baz|blah|lol|hm+|asdf\w*|qwert\w*|\d+)\ )+
    |lorem\ ipsum\ .*""",
    re.VERBOSE,
)


def judge_quality(text: str) -> Judgement:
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
