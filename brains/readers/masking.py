"""Masking the secrets in a file's text as it is read, so that no hit can show them.

Names stay, and each value becomes the digest that evidence has for it. The detectors take a
microsecond for each character, so they see only the lines that a quick pattern picks.
"""

import hashlib
import re
from collections.abc import Iterable

from brains.secrets import is_placeholder, mask_secrets

_NAME = r"pass|pwd|secret|token|key|credential|auth|dsn"
_IN_SETTINGS = re.compile(rf"{_NAME}|bearer|webhook|://[^\s/]*@", re.IGNORECASE)
_LITERAL = re.compile(r"""[=:](?: ?["'][^\s"']{8,}["']|//[^\s/]*@)""")
_NAMED = re.compile(rf"(?:{_NAME})\w*\W{{0,3}}$", re.IGNORECASE)

# In code, an unquoted word is a variable. In settings it is the value, whatever it looks like.
_UNQUOTED = re.compile(
    r"""
    (?: (?:(?i:passw(?:or)?d|passphrase|secret(?:[_.-]?key)?) | _PASS | _PWD) [ \t]*[=:][ \t]*
      | (?:TOKEN | _KEY | (?i:api[_.-]?key|[_.-]token)) [ \t]*[=:][ \t]* (?=\S{8})
      | (?:^[ \t]*password | \blogin\ \S+\ password | ^ENV\ \w*PASSWORD) [ \t]+ (?=\S+$) )
    (?P<line> [^\s"'`$<>{\[|&*!\#=] .{0,1000}? ) (?<![,;\\]) (?=[ \t]+\#|[ \t]*$)
    | <\w*(?i:password|secret)> (?P<element> [^<\n]+ ) (?=</)
    """,
    re.VERBOSE | re.MULTILINE,
)


def mask_settings(text: str) -> str:
    """`.env` and the like, without the value of any setting that is named or shaped as a secret."""
    starts = (found.start() for found in _IN_SETTINGS.finditer(text))
    return _mask_lines(text, starts, unquoted=True)


def mask_code(text: str) -> str:
    """Source code, without the strings that it assigns to a secret's name, or a URL's password."""
    starts = (
        found.start()
        for found in _LITERAL.finditer(text)
        if found[0][-1] == "@" or _NAMED.search(text, max(0, found.start() - 30), found.start())
    )
    return _mask_lines(text, starts, unquoted=False)


def _mask_lines(text: str, offsets: Iterable[int], *, unquoted: bool) -> str:
    pieces: list[str] = []
    done = 0
    for offset in offsets:
        if offset >= done:
            start = text.rfind("\n", 0, offset) + 1
            end = text.find("\n", offset) % (len(text) + 1)
            line = _UNQUOTED.sub(_with_digest, text[start:end]) if unquoted else text[start:end]
            pieces += text[done:start], mask_secrets(line)
            done = end
    return "".join([*pieces, text[done:]])


def _with_digest(found: re.Match[str]) -> str:
    value = found["line"] or found["element"]
    if is_placeholder(value):
        return found[0]
    return f"{found[0].removesuffix(value)}MASKED_{hashlib.sha256(value.encode()).hexdigest()[:8]}"
