"""Text as a reader sees it, whatever characters it was spelled with."""

import re
import unicodedata

# Blank to the eye, though Unicode does not class them as format characters.
_BLANKS = frozenset("\u034f\u115f\u1160\u2800\u3164\uffa0")
_LATIN = str.maketrans(
    "АВЕКМНОРСТУХІЈЅаеорсухіјѕԁһӏԛԝкпгтΑΒΕΖΗΙΚΜΝΟΡΤΥΧαεικνορτυχıɡɑօսո’‘ʼ‐‑",
    "ABEKMHOPCTYXIJSaeopcyxijsdhlqwknrtABEZHIKMNOPTYXaeikvoptuxigaoun'''--",
)
_SMALL_CAPITALS = str.maketrans("ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘʀꜱᴛᴜᴠᴡʏᴢ", "abcdefghijklmnoprstuvwyz")
_FLAG = re.compile("\U0001f3f4[\U000e0061-\U000e007a]{4,6}\U000e007f")
_CONCEALING = re.compile("[\U000e0020-\U000e007e\u202e]|[\ufe00-\ufe0f\U000e0100-\U000e01ef]{4}")


def visible(text: str, gap: str = "") -> str:
    """The text with `gap` in place of each character that shows as nothing."""
    if text.isascii():
        return text
    return "".join(gap if c in _BLANKS or unicodedata.category(c) == "Cf" else c for c in text)


def as_latin(text: str) -> str:
    """Lower-case Latin letters for those that look like them, without accents."""
    decomposed = unicodedata.normalize("NFKD", text)
    bare = "".join(c for c in decomposed if unicodedata.category(c) != "Mn")
    return bare.translate(_LATIN).translate(_SMALL_CAPITALS).lower()


def conceals_text(text: str) -> bool:
    """True if a model would read words here that a person would not see, or see reversed."""
    return bool(_CONCEALING.search(_FLAG.sub("", text)))
