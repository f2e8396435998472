"""A text as statements: its lines, with what Markdown and drawn trees say about each."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from brains.index.terms import UNSPACED

# A letter, digit or underscore of a script that puts spaces between its words.
LETTER = rf"[^\W{UNSPACED}]"

_URL = re.compile(
    r"(?<![\w+.-])(?:[a-zA-Z][\w+.-]{1,20}://|www\.|[\w.+-]{1,64}@[\w-]+\.(?=[a-z]{2}))"
    r"[!#-&(*-;=?-_a-~]*",
    re.ASCII,
)
_MARKED = re.compile(
    r"""(?<!`)(?P<ticks>`{1,3})(?P<code>[^`\n]{1,400})(?P=ticks)
      | "(?P<double>[^"`\n]{1,200})" | (?<!\w)'(?P<single>[^'`\n]{1,200})'(?!\w)
      | [“‘「『«„](?P<curly>[^“”‘’「」『』«»`\n]{1,200})[”’」』»“]""",
    re.VERBOSE,
)
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)[.!?](?=[*_)]*\s+[^a-z\s])|[。！？]")
_FENCE = re.compile(r"[\s>]*(`{3,}|~{3,})[^`]*")
_TREE_ENTRY = re.compile(
    r"(?P<drawing>[\s│|]*+(?P<branch>[├└╰┣┗][─━┬]*|(?<=\|)-+|[`+\\]-+|[-*](?= ))?\s*+)"
    r"(?:[^\w\s.@\[(/`*#$-]{1,3}\s*)?"  # an icon
    r"[`*]*(?P<name>[^\s`*#:]+)[`*]*(?P<rest>.*)"
)
_DENIAL = re.compile(
    r"\b(?:no|without|not (?:yet )?(?:use|have|need)|n't (?:use|have|need)|never uses?)"
    r"(?: (?:an?|any|the|more|longer(?: uses?| ha(?:s|ve))?))? [`*\"']*\Z",
    re.IGNORECASE,
)
_DENIED_AFTER = re.compile(
    r"[`*\"'()]* (?:(?:is|are) (?:no longer|not) used|(?:was|were|has been) (?:removed|deleted)"
    r"|(?:does not|doesn't|no longer) exists?)\b"
)


class Words(NamedTuple):
    """A piece of a statement, and where in the statement it starts."""

    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


@dataclass(frozen=True)
class Statement:
    """One line of a text. URLs are blanked, since nothing in them is the project's."""

    text: str
    in_code: bool = False  # it stands in a fenced block
    entry: Words | None = None  # the file or folder that it draws, as a line of a tree
    parent: str = ""  # the path that the tree gives above that entry

    @cached_property
    def code_spans(self) -> list[Words]:
        return [words for words, is_code in self._marked if is_code]

    @cached_property
    def marked(self) -> list[Words]:
        """What stands in backticks or quotes."""
        return [words for words, _ in self._marked]

    def span_around(self, offset: int) -> Words | None:
        """The code span that holds this offset."""
        at = bisect_right(self.code_spans, offset, key=lambda span: span.start) - 1
        return self.code_spans[at] if at >= 0 and offset < self.code_spans[at].end else None

    def is_code(self, offset: int) -> bool:
        return self.in_code or self.span_around(offset) is not None

    def sentence(self, offset: int) -> int:
        """The number of the sentence that holds this offset."""
        return bisect_right(self._sentence_ends, offset)

    def before(self, offset: int, length: int = 60) -> str:
        return self.text[max(0, offset - length) : offset]

    def denies(self, words: Words) -> bool:
        """Whether it says, in English, that there is no such thing."""
        return bool(
            _DENIAL.search(self.before(words.start)) or _DENIED_AFTER.match(self.text, words.end)
        )

    def find(self, pattern: re.Pattern[str], group: int | str = 0) -> Iterator[Words]:
        for match in pattern.finditer(self.text):
            if match[group]:
                yield Words(match[group], match.start(group))

    @cached_property
    def _marked(self) -> list[tuple[Words, bool]]:
        found = []
        for match in _MARKED.finditer(self.text):
            group = match.lastgroup or "code"
            start = match.start(group) + len(match[group]) - len(match[group].lstrip())
            if match[group].strip():
                found.append((Words(match[group].strip(), start), group == "code"))
        return found

    @cached_property
    def _sentence_ends(self) -> list[int]:
        ends = (match.end() for match in _SENTENCE_END.finditer(self.text))
        return [end for end in ends if not self.span_around(end - 1)]


class TextLine(NamedTuple):
    number: int
    start: int  # in the text
    statement: Statement


def statements(text: str) -> Iterator[TextLine]:
    """Each line that may state something. Those of an HTML comment state nothing."""
    fence, start = "", 0
    folders: list[tuple[int, str]] = []  # of a drawn tree, with the column of each
    for number, line in enumerate(_without_comments(text).split("\n"), start=1):
        marker = _FENCE.fullmatch(line)
        if marker and marker[1].startswith(fence):
            fence, folders = "" if fence else marker[1], []
        elif line.strip():
            entry, parent = _tree_entry(line, folders, in_code=bool(fence))
            blanked = _URL.sub(_blanked, line)
            yield TextLine(number, start, Statement(blanked, bool(fence), entry, parent))
        start += len(line) + 1


def _blanked(url: re.Match[str]) -> str:
    """The port of a local address is the project's, so it is left, as prose would give it."""
    local = re.match(r"\w+://(?:localhost|127\.0\.0\.1|0\.0\.0\.0):(\d+)", url[0])
    return (f"port {local[1]}".rjust(local.end()) if local else "").ljust(len(url[0]))


def _without_comments(text: str) -> str:
    return re.sub(r"(?ms)^[ \t]*<!--.*?(?:-->|\Z)", lambda c: re.sub(".", " ", c[0]), text)


def _tree_entry(
    line: str, folders: list[tuple[int, str]], *, in_code: bool
) -> tuple[Words | None, str]:
    """The entry that a line draws, and its folder. `folders` follows the tree from line to line."""
    drawn = _TREE_ENTRY.fullmatch(line)
    if drawn is None:
        return None, ""
    name, is_bullet = drawn["name"].rstrip(","), drawn["branch"] in ("-", "*")
    column = drawn.end("drawing")
    while folders and folders[-1][0] >= column:
        folders.pop()
    has_branch = bool(drawn["branch"]) and not is_bullet
    stands_alone = in_code or is_bullet or not re.match(r" \w", drawn["rest"])
    if not has_branch and not (stands_alone and (name.endswith("/") or (folders and "." in name))):
        return None, ""
    parent = "".join(folder for _, folder in folders)
    folders.append((column, "" if name in (".", "./") else name.rstrip("/") + "/"))
    return Words(name, drawn.start("name")), parent
