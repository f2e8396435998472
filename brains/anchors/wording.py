"""The names and numbers of a sentence that cited code has, or has lost."""

import re
from collections.abc import Iterable

from brains.index.terms import UNSPACED
from brains.languages.tokens import words_of

# A letter, digit or underscore of a script that puts spaces between its words.
_LETTER = rf"[^\W{UNSPACED}]"
_URL = r"\b[a-zA-Z][\w+.-]{1,20}://[^\s)>`]*|\bwww\.[^\s)>`]*|\b[\w.+-]{1,64}@[\w-]+\.[\w.:/-]+"
_PIECE = re.compile(
    rf"""
      (?P<ticks>`{{1,3}})(?P<code>[^`\n]+)(?P=ticks)
    | \]\(<?(?P<link>[^\s()<>]+)>?(?:\s+"[^"\n]*")?\)
    | {_URL}
    | (?P<bare>[^\s`()\[\]"'“”‘’,;|]+(?:\(\))?)
    """,
    re.VERBOSE,
)
_SEGMENT = r"(?:[\w@.+~-]|\[[\w.]+\]|\(\w+\)(?=/))+"
_PATH = re.compile(rf"/?{_SEGMENT}(?:/{_SEGMENT})*/?(?:::[\w.:-]+(?:\(\))?|:\d+(?:[-–]\d+)?|#.+)?")
_CODE_LIKE = re.compile(r"_|[a-z][A-Z]|[A-Z]{2}[a-z]{2}|[^\W\d]\d|\w(?:\.|::|#)\w|\(")
_NUMBER = re.compile(
    rf"(?<!{_LETTER})(?<!\.)"
    r"(?:0[xX][\da-fA-F_]+|\d{1,3}(?:,\d{3})+(?!\d)|\d[\d_]*(?:\.\d+)*(?:[eE]-?\d{1,2})?)"
)
_WORD = re.compile(rf"(?!\d){_LETTER}+|[{UNSPACED}]+")
_QUOTED = re.compile(r"""`([^`\n]+)`|"([^"\n]+)"|“([^”\n]+)”|(?<!\w)'([^'\n]+)'(?!\w)""")


def _unadorned(word: str) -> str:
    """Without the punctuation and emphasis around it. A glob keeps its star."""
    word = word.rstrip(".:!?")
    emphasised = re.fullmatch(r"(\*{1,2})([^*]+)\1", word)
    return emphasised[2].rstrip(".:") if emphasised else word


def _is_code_like(word: str) -> bool:
    """Whether its spelling alone shows that this is no ordinary word."""
    return bool(_CODE_LIKE.search(word))


def _numbers(text: str) -> dict[str, str]:
    """Each number by its value, with its spelling: `1,000`, `1_000` and `1e3` are one."""
    return {value: number for number in _NUMBER.findall(text) for value in words_of(number)}


def words(text: str) -> list[str]:
    return _WORD.findall(text)


def _quoted(text: str) -> list[str]:
    """What stands in quotes or backticks."""
    return ["".join(groups) for groups in _QUOTED.findall(text)]


def _without_paths(text: str) -> str:
    """The sentence without URLs, paths, line numbers and list numbers, which state nothing."""

    def kept(piece: re.Match[str]) -> str:
        if not piece["code"] and not piece["bare"]:
            return " "
        word = piece["code"] or _unadorned(piece["bare"])
        is_path = _PATH.fullmatch(word) and re.search(r"/.*\.[A-Za-z]|\.[A-Za-z]+[:#]|/$", word)
        return f" `{word.partition('::')[2]} ` " if is_path else piece[0]

    return re.sub(r"(?m)\b[Ll]ines? \d+(?:[-–]\d+)?|^[ #]*\d+[.)] ", " ", _PIECE.sub(kept, text))


def stated(text: str, code_words: Iterable[str], source: str) -> list[str]:
    """The names and numbers of `text` that are among a normal form's `code_words`.

    An ordinary word counts only in quotes, or where `source`, the code, has it as a whole string.
    Otherwise "the result is cached" would hang on a variable that happens to be called `result`.
    """
    text = _without_paths(text)
    code = " ".join(code_words)
    names, values = set(words(code)), _numbers(code)
    marked = {word for piece in _quoted(text) for word in words(piece)}
    marked.update(_quoted(source))
    marked.update(re.findall(r"(?<=[a-z,] )[A-Z][a-z]\w*", text))
    facts = [
        word for word in words(text) if word in names and (word in marked or _is_code_like(word))
    ]
    facts += [spelling for value, spelling in _numbers(text).items() if value in values]
    return list(dict.fromkeys(facts))


def lost(text: str, before: Iterable[str], after: Iterable[str], source: str) -> tuple[str, ...]:
    """What `text` states that was among the words `before` and is not among those `after`."""
    kept = set(stated(text, after, source))
    facts = (fact for fact in stated(text, before, source) if fact not in kept)
    # A word of a string is lost with the whole string, where the text has that.
    strings = [each for each in _quoted(source) if each in text and " " not in each]
    wholes = (next((each for each in strings if fact in words(each)), fact) for fact in facts)
    return tuple(dict.fromkeys(wholes))
