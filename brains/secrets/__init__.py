"""Finds secrets and personal numbers, and takes them out of text and of cited code.

Only the detectors' patterns and checksums are used. Nothing is ever verified over the network.
"""

import hashlib
import re
from collections.abc import Callable, Iterator

from brains.secrets.findings import Found
from brains.secrets.names import named_in_code, named_in_prose
from brains.secrets.numbers import personal_numbers
from brains.secrets.shapes import key_lines, private_keys, random_strings, vendor_tokens

# A secret that ran into another only shows once that one is gone.
_PASSES = 4


def redact(text: str) -> tuple[str, list[str]]:
    """The text with `[redacted KIND]` for each secret, and the kinds found, each once."""
    kinds: list[str] = []
    for _ in range(_PASSES):
        found = _disjoint([*private_keys(text), *_secrets(text), *named_in_prose(text)])
        if not found:
            break
        kinds += [secret.kind for secret in found]
        text = _replace(text, found, lambda _, kind: f"[redacted {kind}]")
    return text, list(dict.fromkeys(kinds))


def mask_secrets(text: str) -> str:
    """Code with a digest for each secret, so that it still parses and a new secret still shows."""
    for _ in range(_PASSES):
        found = _disjoint([*key_lines(text), *_secrets(text)])
        if not found:
            break
        text = _replace(text, found, _digest)
    return text


def _secrets(text: str) -> Iterator[Found]:
    yield from vendor_tokens(text)
    yield from named_in_code(text)
    yield from personal_numbers(text)
    yield from random_strings(text)


def _disjoint(found: list[Found]) -> list[Found]:
    """Joins findings that overlap, under the kind of the first."""
    joined: list[Found] = []
    for secret in sorted(found, key=lambda secret: secret.start):
        if joined and secret.start < joined[-1].end:
            joined[-1] = joined[-1]._replace(end=max(secret.end, joined[-1].end))
        else:
            joined.append(secret)
    return joined


def _replace(text: str, found: list[Found], stand_in: Callable[[str, str], str]) -> str:
    pieces, position = [], 0
    for start, end, kind in found:
        pieces += [text[position:start], stand_in(text[start:end], kind)]
        position = end
    return "".join([*pieces, text[position:]])


def _digest(secret: str, kind: str) -> str:
    # A formatter that changes the quotes changes which of them are escaped.
    value = re.sub(r"\\(['\"`])", r"\1", secret).encode(errors="replace")
    digest = hashlib.sha256(value).hexdigest()[:8]
    # A number stays a number: it may be a literal where no name is allowed.
    if secret.isdecimal() and kind != "secret":
        return f"1{int(digest, 16):011}"
    return f"MASKED_{digest}"
