"""Which files instruct agents, and which of their lines speak about the code."""

import re
from collections.abc import Sequence

from markdown_it import MarkdownIt
from pathspec import GitIgnoreSpec

from brains.errors import InvalidInput
from brains.files.checkout import Checkout
from brains.files.roots import FileKey

_BUILT_IN = re.compile(
    r"(?:^|/)(?:(?:AGENTS|CLAUDE)\.(?i:md)|\.cursorrules|\.cursor/rules/.+\.(?i:mdc?|txt)"
    r"|\.github/copilot-instructions\.md|\.github/instructions/.+\.instructions\.md)$"
)
_TREE_ENTRY = re.compile(r"[├└]─+ *([^\s#]+)")


def instruction_files(checkout: Checkout, extra_globs: Sequence[str] = ()) -> list[FileKey]:
    """`extra_globs` are written as in `.gitignore`."""
    try:
        extra = GitIgnoreSpec.from_lines(extra_globs)
    except ValueError as error:
        raise InvalidInput(f"Bad pattern for instruction files: {error}") from error
    return sorted(
        key
        for key in checkout.paths()
        if _BUILT_IN.search(key.path) or (extra_globs and extra.match_file(key.path))
    )


def statements(text: str) -> dict[int, str]:
    """The lines that may cite something, by number.

    Code blocks hold commands and examples, so only the entries of a drawn tree are taken from them.
    """
    lines = dict(enumerate(text.split("\n"), start=1))
    for token in MarkdownIt("commonmark").disable("inline").parse(text):
        is_comment = token.type == "html_block" and token.content.lstrip().startswith("<!--")
        if token.map and (token.type in ("fence", "code_block") or is_comment):
            for number in range(token.map[0] + 1, token.map[1] + 1):
                entry = _TREE_ENTRY.search(lines[number])
                lines[number] = entry[1] if entry else ""
    return {number: line.strip() for number, line in lines.items() if line.strip()}
