"""A quick guess at the names that a file defines, to tell which files are worth parsing.

It may list too many, since the parser has the last word.
"""

import re
import sys

from brains.sources.languages import language_of

_PYTHON = re.compile(
    r"^[ \t]*(?:(?:async +)?def|class|type) +(\w+)|^[ \t]{0,4}(\w[\w, ]*?) *[:=]", re.MULTILINE
)
# In other languages a name is declared before the first bracket, quote or "=" of its line.
_LEAD = re.compile(
    r"""^[ \t]*+(?!import |use |return |//|\* |/\*|\#\ )
        (?:func\ \([^)\n]*\)|pub\([^)\n]*\)|@\w+\([^)\n]*\))?+([^=({"'`\n]{2,200})""",
    re.MULTILINE | re.VERBOSE,
)
_HEADING = re.compile(r"^[#=]+ +(.+)|^(\S.*)\n[-=~^*#+]{3}", re.MULTILINE)


def declared(path: str, text: str) -> frozenset[str]:
    """The words of the names, so that one of several words, like a heading, is found by each."""
    language = language_of(path)
    pattern = _PYTHON if language == "python" else _LEAD if language else _HEADING
    leads = " ".join(match[match.lastindex or 0] for match in pattern.finditer(text))
    return frozenset(map(sys.intern, set(re.findall(r"\w+", leads))))
