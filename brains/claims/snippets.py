"""Claims on pieces of code in a text: a definition's parameters, and a quotation.

For a `signature`, `stated` has the parameters' names. It is `complete` if they were all that a
call needed.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, takewhile
from typing import NamedTuple

from brains.claims.code import Code, CodeToken, significant, tokens_of
from brains.claims.lookup import Lookup
from brains.claims.model import Claim, ClaimVerdict, failed
from brains.claims.names import defined_as, definitions
from brains.claims.search import ClaimSearch
from brains.claims.statements import Words
from brains.files.parsed import Symbol

_PARAMETERS = re.compile(r"\((?P<list>[^()\n]{1,200})\)")
_DECLARED = re.compile(  # with several parameters, of which the first has a type
    r"\s*(?:(?:pub|export|async|def|fn|func?|function) ){0,3}"
    r"(?!new\b|main\b|constructor\b)(?P<name>[A-Za-z]\w*)"
    r"\((?:&?(?:mut )?self, )?(?P<first>\w+)\??:? [\w&*\[][^(),]*,"
)
_TITLE = re.compile(
    r'(?:\*\*|["“])([A-Z][\w-]*(?: [\w&-]+){1,4})(?:\*\*|["”])(?!:)'
)  # of a workflow
_ANOTHER_PROGRAM = re.compile(
    r"(?:pip[3x]?|uvx?|np[mx]|pnpm|yarn|bunx?|cargo|go|git|gh|docker|brew|dotnet|bundle|python3?) "
)
_RECEIVERS = frozenset({"self", "cls", "this"})
_PLACEHOLDER = re.compile(r"\.\.\.|…|<[a-z][\w -]*>")


class _Parameter(NamedTuple):
    words: tuple[str, ...]  # its name among those of its type, since languages differ in order
    optional: bool


def find_signatures(search: ClaimSearch) -> None:
    lookup = search.lookup
    for name in _callables(search):
        written = _PARAMETERS.match(search.statement.text, name.end)
        if written is None or name.absent:
            continue
        listed = _parameters(tokens_of(written[0]))
        if not listed or not all(parameter.words for parameter in listed):
            continue
        for place in defined_as(lookup, name):
            for code, symbol in definitions(lookup, place):
                taken = _parameters_of(code, symbol)
                names = _names(listed, taken)
                claim = Claim(
                    kind="signature",
                    test="complete" if not _unstated(names, taken) else "partial",
                    quote=name.quote + written[0],
                    starts=(name.start,),
                    subject=name.subject,
                    stated=names,
                    within=place,
                )
                if all(names) and search.offer(claim, take=True):
                    break
            else:
                continue
            break


def _callables(search: ClaimSearch) -> list[Claim]:
    """In a block of code, only what is declared: the arguments of a call may have any names."""
    declared = _DECLARED.match(search.statement.text)
    if declared is None:
        named = [claim for claim in search.claims if claim.kind in ("name", "place")]
        return [] if search.statement.in_code else named
    name, start = declared["name"], declared.start("name")
    claim = Claim(kind="name", test="product", quote=name, starts=(start,), subject=name)
    homes = search.lookup.having(name, sign=rf"\b{name}\([^()]*\b{declared['first']}\b")
    defining = (code for code in islice(homes, 20) if code.definitions(name))
    return [replace(claim, place=search.lookup.place(code.key)) for code in islice(defining, 1)]


def test_signature(claim: Claim, lookup: Lookup) -> ClaimVerdict:
    assert claim.within is not None
    found = definitions(lookup, claim.within)
    if not found:
        return ClaimVerdict("unclear", reason=f"{claim.subject} is no longer defined")
    for code, symbol in found:
        taken = _parameters_of(code, symbol)
        remaining = iter(taken)
        in_order = all(any(name in each.words for each in remaining) for name in claim.stated)
        if in_order and not (claim.test == "complete" and _unstated(claim.stated, taken)):
            return lookup.holds_at(code, symbol.start)
    code, symbol = max(found, key=lambda at: sum(_is_in(claim, p) for p in _parameters_of(*at)))
    taken = _parameters_of(code, symbol)
    names = [_name_in(each, code) for each in taken if not each.optional or _is_in(claim, each)]
    now = f"{claim.quote.partition('(')[0]}({', '.join(names)})"
    is_plain = claim.quote.endswith(f"({', '.join(claim.stated)})") and claim.test == "complete"
    takes = ", ".join(_name_in(each, code) for each in taken)
    reason = f"{claim.subject} now takes ({takes})"
    return failed(claim, reason, now if is_plain else None, lookup.place(code.key, symbol.name))


def _parameters_of(code: Code, symbol: Symbol) -> list[_Parameter]:
    named_at = next(
        (
            offset
            for offset in code.occurrences(symbol.short_name, symbol.start, symbol.end)
            if not code.string_at(offset) and code.text[offset - 1 : offset] != "@"
        ),
        symbol.start,
    )
    opening = code.text.find("(", named_at, symbol.end)
    return _parameters(code.tokens(opening, symbol.end)) if opening >= 0 else []


def _parameters(tokens: Iterator[CodeToken]) -> list[_Parameter]:
    """Those between the opening parenthesis that `tokens` starts with and the closing one."""
    groups: list[list[CodeToken]] = [[]]
    depth, previous = 0, ""
    for token in islice(tokens, 1, 1000):
        sign = token.text if token.type == "sign" else ""
        is_arrow = sign == ">" and previous in ("-", "=")
        depth += (sign in ("(", "[", "{", "<")) - (sign in (")", "]", "}", ">") and not is_arrow)
        previous = sign
        if depth < 0:
            break
        if sign == "," and depth == 0:
            groups.append([])
        else:
            groups[-1].append(token)
    parameters = []
    for group in filter(None, groups):
        texts = [token.text if token.type in ("word", "sign") else '"' for token in group]
        head = texts[: texts.index("=")] if "=" in texts else texts
        words = tuple(text for text in head if text.isidentifier() or text.startswith("$"))
        is_optional = "=" in texts or "?" in head or texts[0] in ("*", "/") or "." in texts[:2]
        if _RECEIVERS.isdisjoint(words) and (words or texts[0] not in ("*", "/", ".")):
            parameters.append(_Parameter(words, is_optional))
    return parameters


def _names(listed: list[_Parameter], taken: list[_Parameter]) -> tuple[str, ...]:
    """For each parameter that the text lists, a word that the definition has too."""
    known = {word for parameter in taken for word in parameter.words}
    shared = ([word for word in each.words if word in known] for each in listed)
    return tuple(min(words, key=lambda word: not word[0].islower(), default="") for words in shared)


def _unstated(names: tuple[str, ...], taken: list[_Parameter]) -> bool:
    """Whether a call needs a parameter that is not among these."""
    return any(not each.optional and set(names).isdisjoint(each.words) for each in taken)


def _is_in(claim: Claim, parameter: _Parameter) -> bool:
    return not set(claim.stated).isdisjoint(parameter.words)


def _name_in(parameter: _Parameter, code: Code) -> str:
    type_comes_first = re.search(r"\.(?:java|cs|php|dart|cu|[ch]\w{0,2})$", code.key.path)
    words = [word for word in parameter.words if word not in ("mut", "_")] or ["_"]
    return words[-1 if type_comes_first else 0]


def find_quotes(search: ClaimSearch) -> None:
    """A code span of several tokens, unless other claims have said what there is to say of it."""
    for span in search.statement.code_spans:
        inside = [claim for claim in search.claims if span.start <= claim.start < span.end]
        if any(claim.kind not in ("name", "place") for claim in inside):
            continue
        if _PLACEHOLDER.search(span.text) or any(
            len(c.quote) + 3 >= len(span.text) for c in inside
        ):
            continue
        wanted = _texts(span.text)
        is_telling = len(wanted) > 2 or (wanted and len(max(wanted, key=len)) > 4)
        is_a_word = span.text.isidentifier()
        if is_telling and not is_a_word and re.search(r"\w{3}", span.text):
            _offer_quote(search, span)
    for title in search.statement.find(_TITLE, 1):
        if not search.is_taken(title):
            search.offer(_quote(title, "title"))


def _offer_quote(search: ClaimSearch, span: Words) -> None:
    # Plain words in backticks are more often a command of another program than a piece of code.
    if _ANOTHER_PROGRAM.match(span.text):
        return
    if re.fullmatch(r"[a-z][\w .-]*", span.text) or not search.offer(_quote(span, "code")):
        search.offer(_quote(span, "string"))


def _quote(words: Words, test: str) -> Claim:
    return Claim(
        kind="quote", test=test, quote=words.text, starts=(words.start,), subject=words.text
    )


def test_quote(claim: Claim, lookup: Lookup) -> ClaimVerdict:
    wanted = _texts(claim.subject)
    words = sorted(set(re.findall(r"[^\W\d]\w*", claim.subject)), key=len)[-3:]
    words = words or re.findall(r"\d+", claim.subject)[:1]
    sign = re.escape(claim.subject)
    if claim.test == "code":  # its first names in a row, however they are laid out
        sign = r"\W+".join(takewhile(str.isidentifier, re.findall(r"\w+", claim.subject)))
        sign = sign if re.fullmatch(r"[^\"'`]*", claim.subject) else ""
    for code in lookup.having(*words, first=claim.place, sign=sign) if words else ():
        offsets: Iterator[int]
        if claim.test == "string":
            offsets = (at for at in code.occurrences(claim.subject) if _is_quoted(code, at, claim))
        elif claim.test == "title":
            names = () if code.is_source else code.bindings("name")
            offsets = (each[0].start for each in names if each and each[0].text == claim.subject)
        else:
            offsets = _runs(code, wanted, words[-1])
        if (offset := next(offsets, None)) is not None:
            return lookup.holds_at(code, offset)
    return failed(claim, f"the code no longer has {claim.subject}")


def _is_quoted(code: Code, offset: int, claim: Claim) -> bool:
    """Whether it is in a string. Several words must be all of it: help texts come and go."""
    string = code.string_at(offset)
    if string is None and not code.is_source:  # settings files need no quotes
        string = code.text[offset:].partition("\n")[0].strip()
    return string is not None and (" " not in claim.subject or string == claim.subject)


def _runs(code: Code, wanted: list[str], word: str) -> Iterator[int]:
    """Where the code has these tokens in a row. Only the lines around `word` are scanned."""
    for offset in islice(code.occurrences(word), 200):
        start = code.text.rfind("\n", 0, max(0, offset - 40 * len(wanted))) + 1
        around = significant(code.tokens(start, offset + 80 * len(wanted) + len(word)))
        if "\0".join(["", *wanted, ""]) in "\0".join(["", *(token.text for token in around), ""]):
            yield offset


def _texts(code: str) -> list[str]:
    return [token.text for token in significant(tokens_of(code))]
