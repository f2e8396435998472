"""What a detector reports, and what only stands in for a secret."""

import re
from typing import NamedTuple


class Found(NamedTuple):
    start: int
    end: int
    kind: str


FILLER = re.compile(r"x{6}|X{6}|\*{3}|\.{3}|…|MASKED_[0-9a-f]{8}|\[redacted")
_PLACEHOLDER = re.compile(
    r"""^(?:\$[A-Za-z_]+$|\$\(|%\w+%$|<.*>$|\[.*\]$|[~.]{0,2}/[\w.-]+/|\w+://|[^\w]*$|x+$)
    |\{[\w.\[\]() :|-]*\}|\$\{|\{\{|%s$|%\(\w+\)s
    |^(?:your|my|the|some|example|dummy|fake|sample|insert|replace)[\W_]?[a-z_ -]*$
    |^(?:change[_ -]?me|placeholder|redacted|todo|none|null|nil|true|false|required|optional
        |empty|unset|string|str|pass|test|include|omit|same-origin)$
    |^[a-z_ .-]*(?:password|passwd|secret|token|key)s?[a-z_ .:-]*$""",
    re.VERBOSE | re.IGNORECASE,
)


def is_placeholder(value: str) -> bool:
    return bool(FILLER.search(value) or _PLACEHOLDER.search(value))
