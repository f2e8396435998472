"""A file as claims read it: its code without comments, as words, tokens and bound values.

This is a scan and not a parse, so it works in any language and takes linear time.
"""

import hashlib
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import islice
from string import ascii_letters, digits
from typing import Literal, NamedTuple

from brains.files.checkout import SourceFile
from brains.files.parsed import Symbol
from brains.languages.table import is_source_code

_QUOTED = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
_TRIPLE = r'"""(?s:.*?)(?:"""|\Z)' r"|'''(?s:.*?)(?:'''|\Z)"
_TEMPLATE = r"`(?:[^`\\]|\\(?s:.))*+`"
_SLASHES = r"(?<![:\\])//.*|/\*(?s:.*?)(?:\*/|\Z)"
_HASH = r"(?<![^\s;,:)\]}])#(?!\[).*"
_MARKUP = r"<!--(?s:.*?)(?:-->|\Z)"
# The strings and the comments of each family of files, by extension.
_SYNTAXES = {
    "py pyi pyw toml ex exs": (f"{_TRIPLE}|{_QUOTED}", "#.*"),
    "js jsx mjs cjs ts mts cts tsx go": (f"{_QUOTED}|{_TEMPLATE}", _SLASHES),
    "c h cc cpp cxx hh hpp hxx cu cuh m mm java kt kts scala swift cs rs zig dart groovy gradle"
    " proto json jsonc json5 css scss less": (_QUOTED, _SLASHES),
    "php tf hcl": (_QUOTED, f"{_SLASHES}|{_HASH}"),
    "vue svelte astro html htm": (r'"[^"\n]*"', f"{_MARKUP}|{_SLASHES}"),
    "xml csproj fsproj props targets plist": (r'"[^"\n]*"', _MARKUP),
    "sql lua hs": (_QUOTED, r"--\[\[(?s:.*?)(?:\]\]|\Z)|--.*|/\*(?s:.*?)(?:\*/|\Z)"),
}
_SYNTAX_OF = {name: syntax for names, syntax in _SYNTAXES.items() for name in names.split()}
_DOCSTRING_FOLLOWS = re.compile(r"(?:\A|[^\s(\[,=\\+])\s*\n[ \t]*[rRuU]?\Z|\A\s*[rRuU]?\Z")

_TOKEN = re.compile(
    rf"""(?:[a-zA-Z]{{1,2}})?(?P<string>{_QUOTED}|`[^`\n]*`)
      | (?P<number>0[xXoObB][\da-fA-F_]+|(?:\d[\d_]*(?:\.(?!\.)[\d_]*)?|\.\d+)(?:[eE][-+]?\d+)?)
        (?:[a-zA-Z]\w*)?
      | (?P<word>[\w$]+) | (?P<sign>\S)""",
    re.VERBOSE,
)
_LAYOUT = frozenset(",;()\\")  # formatters add and drop these
_BINDING = re.compile(
    r"""(?:["']\]?|\?)?[ \t]*(?:\{\s*get;[^}]{0,30}\}\s*|[\w.\[\]*]+[ \t]+(?==))?
        (?::=|:-|\?=|=>|=(?!=)|:(?!:))
      | ["']?[\])]?\s*(?:\?\?|\|\||\bor\b|\.unwrap_or\w*(?=\())
      | (?P<argument>["']\s*,)(?=\s*(?:default|["'\d]|[tT]rue|[fF]alse|[A-Z_]{3}))""",
    re.VERBOSE,
)
_USED_AFTER = re.compile(
    r"(?:[=!+\[]|\b(?:return|await|new|raise|throw|if|in|not|import))\s*[\w.]*\Z"
)
_IN_A_CONDITION = re.compile(r"""(?:[=!]= ?|\b(?:case|if|elif|while|in|not|and|or) )["']?\Z""")
_WORD = re.compile(r"\w+")
_NAME_SIGNS = ascii_letters + digits + "_"
_LONGEST_VALUE = 300  # tokens


class CodeToken(NamedTuple):
    """`text` is the same however a formatter spells it: a string has no quotes, 1_000 is 1000."""

    type: Literal["string", "number", "word", "sign"]
    text: str
    start: int
    end: int


class Code:
    """One version of one file. Comments and docstrings are blanked, so offsets stay true."""

    def __init__(self, file: SourceFile) -> None:
        self.file = file
        self.key = file.key
        self.is_source = is_source_code(file.key.path)
        self._strings: list[tuple[int, int]] = []
        self._found: dict[str, list[str]] = {}

    @cached_property
    def text(self) -> str:
        extension = self.key.path.rpartition("/")[2].rpartition(".")[2].lower()
        self._strings = []
        return _scanner(extension).sub(self._blanked, self.file.text)

    def occurrences(self, words: str, start: int = 0, end: int | None = None) -> Iterator[int]:
        """The offsets at which `words` stands whole."""
        return whole_words(self.text, words, start, end)

    def all_of(self, pattern: str) -> Sequence[str]:
        """Each match. They are kept, since many texts ask the same of the same files."""
        if pattern not in self._found:
            self._found[pattern] = re.findall(pattern, self.text)
        return self._found[pattern]

    def first(self, words: str, start: int = 0, end: int | None = None) -> int | None:
        return next(self.occurrences(words, start, end), None)

    def string_at(self, offset: int) -> str | None:
        """The content of the string literal that holds this offset."""
        after_all = offset, len(self.text)
        at = bisect_right(self._strings, after_all) - 1
        if at < 0 or offset >= self._strings[at][1]:
            return None
        return self.text[slice(*self._strings[at])].strip("\"'`")

    def line_at(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1

    def tokens(self, start: int, end: int | None = None) -> Iterator[CodeToken]:
        return tokens_of(self.text, start, end)

    def definitions(self, name: str) -> list[Symbol]:
        """Those with this name, or else those whose qualified name ends in it."""
        short = name.rpartition(".")[2]
        symbols = self._symbols.get(short, []) if self._may_define(short) else []
        exact = [symbol for symbol in symbols if symbol.name == name]
        return exact or [symbol for symbol in symbols if symbol.name.endswith(f".{name}")]

    def bindings(self, name: str) -> Iterator[list[CodeToken]]:
        """The value of each assignment, default, key or macro of this name."""
        for start in self.occurrences(name):
            end = start + len(name)
            if self.string_at(start) not in (None, name) and self.is_source:
                continue
            if bound := _BINDING.match(self.text, end):
                before = self.text[max(0, start - 60) : start]
                if bound[0].endswith(":") and self.is_source and _IN_A_CONDITION.search(before):
                    continue  # the colon opens a block
                # `getenv("PORT", 80)` binds a default, and a list of strings does not.
                if not bound["argument"] or before[:-1].rstrip().endswith("("):
                    yield self._value(bound.end())
            elif self.text.endswith("#define ", 0, start):
                yield self._value(end)
            elif self.text[start - 1 : start] == "<" and self.text[end : end + 1] == ">":
                yield self._rest_of_line(end + 1, "<")

    def fingerprint(self, offset: int, name: str) -> str:
        """A digest of the tokens around a name, which a rename leaves as they are."""
        start = self.text.rfind("\n", 0, offset) + 1
        before = list(significant(self.tokens(max(start, offset - 200), offset)))[-1:]
        tokens = [*before, *islice(significant(self.tokens(offset)), 14)]
        return digest_of("" if token.text == name else token.text for token in tokens)

    def names_with(self, part: str) -> list[str]:
        """Each identifier that has this lower-case word in it. It may stand only in a comment."""
        text = self.file.text
        starts = (at for each in {part, part.title(), part.upper()} for at in _offsets(text, each))
        names = []
        for start in sorted(starts):
            before = text[max(0, start - 60) : start]
            if rest := _WORD.match(text, start - len(before) + len(before.rstrip(_NAME_SIGNS))):
                names.append(rest[0])
        return list(dict.fromkeys(names))

    @cached_property
    def _symbols(self) -> dict[str, list[Symbol]]:
        by_name: dict[str, list[Symbol]] = {}
        for symbol in self.file.symbols if self.is_source else ():
            by_name.setdefault(symbol.short_name, []).append(symbol)
        return by_name

    def _may_define(self, name: str) -> bool:
        """Parsing is slow, and a name that is only called, passed or imported does not need it."""
        for offset in self.occurrences(name) if self.is_source else ():
            before = self.text[max(0, offset - 100) : offset].rpartition("\n")[2]
            if not (self.string_at(offset) is not None or _USED_AFTER.search(before)):
                return True
        return False

    def _value(self, start: int) -> list[CodeToken]:
        """The tokens of the expression that starts here."""
        if not self.is_source and re.match(
            r"""[ \t]*[^\s"'\[{\d]""", self.text[start : start + 40]
        ):
            return self._rest_of_line(start, "\n")  # settings files need no quotes
        value: list[CodeToken] = []
        depth = 0
        for token in islice(self.tokens(start), _LONGEST_VALUE):
            sign = token.text if token.type == "sign" else ""
            depth += (sign in ("(", "[", "{")) - (sign in (")", "]", "}"))
            outside = depth - (sign in ("(", "[", "{")) <= 0 and sign not in (")", "]", "}")
            if depth < 0 or (outside and (sign in (",", ";") or self._ends(value, token))):
                break
            value.append(token)
        return value

    def _ends(self, value: list[CodeToken], token: CodeToken) -> bool:
        """Whether a line break ends the expression before this token."""
        if not value or "\n" not in self.text[value[-1].end : token.start]:
            return False
        edges = (each.text for each in (value[-1], token) if each.type == "sign")
        return not any(sign in "*+|?.=&\\" for sign in edges)

    def _rest_of_line(self, start: int, stop: str) -> list[CodeToken]:
        written = self.text[start : start + 400].partition("\n")[0].partition(stop)[0]
        tokens = list(self.tokens(start, start + len(written.rstrip(" ,"))))
        if len(tokens) < 2 and all(token.type != "word" for token in tokens):
            return tokens
        return [CodeToken("string", written.strip(" ,"), tokens[0].start, tokens[-1].end)]

    def _blanked(self, match: re.Match[str]) -> str:
        found, start = match[0], match.start()
        if match.lastindex and not (
            found.startswith(('"""', "'''"))
            and _DOCSTRING_FOLLOWS.search(match.string[max(0, start - 200) : start])
        ):
            self._strings.append(match.span())
            return found
        if "\n" not in found:
            return " " * len(found)
        return "\n".join([" " * len(line) for line in found.split("\n")])


@lru_cache(maxsize=256)
def _scanner(extension: str) -> re.Pattern[str]:
    strings, comments = _SYNTAX_OF.get(extension, (_QUOTED, _HASH))
    return re.compile(rf"""(?=["'`#/<-])(?:(?P<string>{strings})|{comments})""")


def _offsets(text: str, part: str) -> Iterator[int]:
    at = -1
    while (at := text.find(part, at + 1)) >= 0:
        yield at


def whole_words(text: str, words: str, start: int = 0, end: int | None = None) -> Iterator[int]:
    """The offsets of `words` in `text`, where it is no part of a longer name."""
    while words and (start := text.find(words, start, end)) >= 0:
        after = start + len(words)
        if not (
            _is_joined(text[start - 1 : start], words[0])
            or _is_joined(text[after : after + 1], words[-1])
        ):
            yield start
        start += 1


def _is_joined(neighbour: str, edge: str) -> bool:
    if not (edge.isalnum() or edge == "_"):
        return neighbour == edge == "-"
    return neighbour == "_" or (neighbour.isalnum() and neighbour.isascii() >= edge.isascii())


def tokens_of(text: str, start: int = 0, end: int | None = None) -> Iterator[CodeToken]:
    for match in _TOKEN.finditer(text, start, len(text) if end is None else end):
        if match["string"]:
            content = re.sub(r"""\\(["'])""", r"\1", match["string"][1:-1])
            yield CodeToken("string", content, *match.span())
        elif match["number"]:
            yield CodeToken("number", number_text(match["number"]), *match.span())
        else:
            yield CodeToken("word" if match["word"] else "sign", match[0], *match.span())


def significant(tokens: Iterable[CodeToken]) -> Iterator[CodeToken]:
    """Less the signs that are a matter of layout."""
    return (token for token in tokens if token.type != "sign" or token.text not in _LAYOUT)


def number_text(number: str | float) -> str:
    """One spelling for each value: 1_000, 1e3 and 1000.0 are all 1000."""
    try:
        if isinstance(number, str):
            plain = number.replace("_", "").replace(",", "")
            number = int(plain, 0) if plain[:2].lower() in ("0x", "0o", "0b") else float(plain)
        return f"{number:.15g}"
    except (ValueError, OverflowError):
        return str(number)


def digest_of(words: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(words).encode(errors="replace")).hexdigest()[:12]
