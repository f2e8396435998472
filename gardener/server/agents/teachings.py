"""Finding what a person has asked, in so many words, to be remembered."""

import re

from brains.markers import without_recalled_text

_LONGEST = 500  # characters; a longer "sentence" was pasted
_LONGEST_MESSAGE = 50_000
_FEWEST_WORDS = 2

_FENCED = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1[^\n]*$|\Z)", re.MULTILINE | re.DOTALL)
# Clients put tools' output, notifications and selections into the prompt between tags.
_TAGGED = re.compile(
    r"<([a-z]+(?:[-_][a-z]+)+)\b[^<>]*>.*?(?:</\1>|\Z)|^<([a-z]+)\b[^<>]*>.*?</\2>",
    re.MULTILINE | re.DOTALL,
)
_STRING = re.compile(r"(\"\"\"|''').*?\1|/\*\s.*?\*/|<!--.*?-->", re.DOTALL)
_QUOTED_LINE = re.compile(r"\s{4}|\t|\s*(?:[>#$|+;%@\[{]|//|/\*|--|\d+[:\t→]|\S+:\d+:)")
_CODE_LINE = re.compile(r"\s(?:#|//)\s|\w\('|^\s*[\w.]+ = |^\s*(?:ERROR|WARN(?:ING)?|INFO|DEBUG)\b")
_BULLET = re.compile(r"\s*(?:[-*•]|\d+[.)])\s+")
_PROTECTED = re.compile(r"`[^`\n]*`|\"[^\"\n]*\"|“[^”\n]*”|\b(?:e\.g|i\.e|etc|vs)\.")
_SENTENCE_END = re.compile(r"[.!?]+(?=\s|$)")

_COURTESY = r"(?:(?:ok(?:ay)?|and|also|but|so|oh|no|btw|by the way|please|just|thanks)\b[,:]?\s+)*"
_FRAME = re.compile(
    _COURTESY + r"(?:"
    r"(?:always\s+)?(?:remember|keep in mind|bear in mind|(?:don['’]t|do not|never) forget)"
    r"(?:\s+(?:this|for (?:next time|the future)))?"
    r"(?:\s*[:,]|\s+that\b[:,]?|\s+(?=we\s|to (?:always|never)\s))"
    r"|(?:from now on|from here on(?: out)?|going forwards?|in (?:the )?future,"
    r"|for future reference)\s*[:,]?"
    r")\s*(?:please\s+)?(?:to\s+(?=always|never))?",
    re.IGNORECASE,
)
_CLOSING_FRAME = re.compile(r",?\s+(?:from now on|going forwards?)(?=[.!]*$)", re.IGNORECASE)
_ORDER = re.compile(_COURTESY + r"(?=(?:always|never|use|prefer|don['’]t|do not|we)\b)", re.I)


def teachings_in(message: str) -> list[str]:
    """Each is a sentence of the person's own prose that opens with a frame, less the frame."""
    found = []
    for sentence in _sentences(_own_words(message[:_LONGEST_MESSAGE])):
        if len(sentence) > _LONGEST or "?" in sentence[-3:]:
            continue
        taught = _unframed(sentence)
        if taught and len(taught.split()) >= _FEWEST_WORDS:
            found.append(taught)
    return found


def _unframed(sentence: str) -> str | None:
    if frame := _FRAME.match(sentence):
        rest = sentence[frame.end() :]
        return _unframed(rest) or rest  # "Remember that from now on we…"
    order = _ORDER.match(sentence)
    if order and _CLOSING_FRAME.search(sentence):
        return _CLOSING_FRAME.sub("", sentence[order.end() :])
    return None


def _own_words(message: str) -> list[str]:
    """The paragraphs and list items that are left without code, quotations and recalled text."""
    text = without_recalled_text(message.replace("\r\n", "\n"))
    for pasted in (_FENCED, _TAGGED, _STRING):
        text = pasted.sub("\n\n", text)
    paragraphs = [""]
    for line in text.split("\n"):
        if not line.strip() or _QUOTED_LINE.match(line) or _CODE_LINE.search(line):
            paragraphs.append("")
        elif line.lstrip()[0].islower() and not _FRAME.match(line.lstrip()):  # it was wrapped
            paragraphs[-1] += f" {line.strip()}"
        else:
            bullet = _BULLET.match(line)
            paragraphs.append(line[bullet.end() if bullet else 0 :].strip())
    return paragraphs


def _sentences(paragraphs: list[str]) -> list[str]:
    sentences = []
    for paragraph in paragraphs:
        masked = _PROTECTED.sub(lambda found: "x" * len(found[0]), paragraph)
        ends = [found.end() for found in _SENTENCE_END.finditer(masked)]
        for start, end in zip([0, *ends], [*ends, len(paragraph)], strict=True):
            sentences.append(paragraph[start:end].strip())
    return sentences
