"""Numbers and strings by their value, whatever their spelling."""

import re
import unicodedata
from contextlib import suppress
from decimal import Decimal

_NUMBER = re.compile(
    r"(?P<based>0x[0-9a-f]+|0b[01]+|0o[0-7]+)(?P<based_suffix>[g-oq-z]\w*)?"
    r"|(?P<decimal>(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?)(?P<suffix>[a-df-z]\w*)?"
)
_WORD = re.compile(
    r"[^\W\d]\w*|0[xX][0-9a-fA-F_]+|\d+(?:\.\d+){2,}"
    r"|\d{1,3}(?:,\d{3})+(?!\d)|\d+(?:_\d+)*(?:\.\d+)?(?:[eE][-+]?\d{1,3}\b)?"
)
_ESCAPE = re.compile(
    r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|u\{[0-9a-fA-F]{1,6}\}|U[0-9a-fA-F]{8}|N\{[^}]+\}"
    r"|[0-7]{1,3}|.)",
    re.DOTALL,
)
_COMMON_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "\n": "", "\\": "\\", "'": "'", '"': '"'}
_PYTHON_ESCAPES = {**_COMMON_ESCAPES, "a": "\a", "b": "\b", "f": "\f", "v": "\v"}
# Stands for the backslash of an escape that is left as written, which `\\` must not equal.
_UNDECODED = "\udc5c"


def number(spelling: str, *, one_type: bool = False) -> str:
    """`0X10` is `16` and `1.50` is `1.5`. `1` is not `1.0`, unless numbers have `one_type`."""
    plain = spelling.lower().replace("_", "").replace("'", "")
    match = _NUMBER.fullmatch(plain)
    if not match or re.fullmatch(r"0\d+[a-z]*", plain):  # octal in some languages, not in all
        return plain
    if match["based"]:
        return f"{Decimal(int(match['based'], 0))}{match['based_suffix'] or ''}"
    whole, _, fraction = f"{Decimal(match['decimal']):f}".partition(".")
    fraction = fraction.rstrip("0")
    if not fraction and not one_type and not match["decimal"].isdigit():
        fraction = "0"
    return f"{whole}.{fraction}".rstrip(".") + (match["suffix"] or "")


def words_of(text: str) -> frozenset[str]:
    """The names and numbers in any text, spelled as `Form.words` spells them."""
    return frozenset(
        number(word.replace(",", ""), one_type=True) if word[0].isdigit() else word
        for word in _WORD.findall(text)
    )


def unescape(body: str) -> str:
    """Decode the escapes on which the languages agree. Others equal only themselves."""

    def decode(match: re.Match[str]) -> str:
        escape = match[1]
        if escape[0] in "uU" and (character := _code_point(escape)):
            return character
        return _COMMON_ESCAPES.get(escape, _UNDECODED + escape)

    return _ESCAPE.sub(decode, body)


def unescape_python(body: str, *, is_bytes: bool) -> str:
    """Decode as Python does, which keeps the backslash of an escape that it does not know."""

    def decode(match: re.Match[str]) -> str:
        escape = match[1]
        if escape[0] in "01234567":
            return chr(int(escape, 8))
        if escape[0] in ("x" if is_bytes else "xuUN") and (character := _code_point(escape)):
            return character
        return _PYTHON_ESCAPES.get(escape, match[0])

    return _ESCAPE.sub(decode, body)


def _code_point(escape: str) -> str | None:
    name = escape[1:].strip("{}")
    with suppress(KeyError, ValueError, OverflowError):
        return unicodedata.lookup(name) if escape[0] == "N" else chr(int(name, 16))
    return None
