"""Claims that a name or a cited definition has a value.

`stated` is the value as the code has it, what the text's number is multiplied by to give that, the
name that it was bound to, and "named" if the text speaks of that name. A `binding` is an
assignment, default or key named `subject`. A `definition` may have the value anywhere in it, or in
a constant that it uses.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

from brains.claims.code import Code, CodeToken, digest_of, number_text, whole_words
from brains.claims.lookup import Lookup
from brains.claims.model import Claim, ClaimVerdict, failed
from brains.claims.names import defined_as, definitions, helpers, is_code_like
from brains.claims.numbers import StatedNumber, numbers_in, spelled_like
from brains.claims.search import Cited, ClaimSearch
from brains.claims.statements import Words
from brains.files.roots import Place
from brains.index.terms import STOP_WORDS, count_terms, split_identifier
from brains.secrets import redact

_KEYWORDS = {"true", "false", "none", "null", "nil"}
_SWITCHES = {"1": '"true"', "0": '"false"'}  # as the environment spells them
_CONSTANT = re.compile(r"_?[A-Z][A-Z\d_]{2,}|(?i:default|max|min)[A-Z_]\w+")
_BOUND_TO = re.compile(r"""(\w+)["']?\s*(?::[\w\[\]|<>. ]{0,40})?(?::?=|:)\s*[\w.]*[(\[]?\s*\Z""")
# Words of a sentence or of a name that say nothing about which value is meant.
_VAGUE = STOP_WORDS | frozenset(
    """
    default defaults max maximum min minimum limit most least per after before every each up only
    ms sec secs second seconds minute minutes hour hours day days bytes value set now times
    """.split()  # noqa: SIM905
)
_SMALL_DEFINITION = 3000  # characters; in a larger one, a small number may agree by chance
_IS = re.compile(
    r"""[`*"']*\s*[(|]?\s*(?:[=:|]|(?:is |are )?(?:set to|defaults? to|default:?|is|are|to)\b"""
    r"""|[^\x00-\x7f]{1,6})\s*[`*"']*"""
)
_PLAIN_VALUE = 9  # tokens, as in `Duration::from_secs(5)`
_FILES_TRIED = 30
_BINDERS_TRIED = 8  # a name that more files have is too common for its value to be meant


class _Value(NamedTuple):
    text: str  # a number as `number_text` gives it; any other value in quotes
    name: str  # what it is bound to, if anything
    code: Code
    offset: int


def find(search: ClaimSearch) -> None:
    statement = search.statement
    if re.match(r"\s*(?:export|set|env)\s", statement.text):  # what to set, not what is set
        return
    for number in islice(numbers_in(statement), 20):
        if not number.is_rough and not search.is_taken(number.words):
            _offer_number(search, number)
    for name in [claim for claim in search.claims if claim.kind in ("name", "place")][:20]:
        if not name.absent:
            _offer_strings_of_name(search, name)
    for cited in search.anchors:
        _offer_strings(search, _definition_claim(cited), _cited_values(search.lookup, cited))


def _offer_number(search: ClaimSearch, number: StatedNumber) -> None:
    lookup = search.lookup
    names = search.near(number.words, "name", "place", any_sentence=True)
    for name in names:
        bound = _bound_values(lookup, _last_part(name), name.within or name.place)
        if _offer_among(search, number, _binding_claim(_last_part(name)), bound):
            return
    if number.value not in (0, 1) and not search.statement.in_code:
        cited = chain(
            search.anchors, (Cited(place) for name in names for place in defined_as(lookup, name))
        )
        for each in islice(cited, 8):
            if _offer_among(search, number, _definition_claim(each), _cited_values(lookup, each)):
                return
        for path in search.near(number.words, "path"):
            if (file := path.within or path.place) and path.test != "glob":
                related = (v for v in _cited_values(lookup, Cited(file)) if _is_named(search, v))
                if _offer_among(search, number, _definition_claim(Cited(file)), related):
                    return
    if number.value not in (0, 1) and (value := _named_in_words(search, number)):
        _offer_among(search, number, _binding_claim(value.name), [value])


def _offer_among(
    search: ClaimSearch, number: StatedNumber, claim: Claim, values: Iterable[_Value]
) -> bool:
    scales = {number_text(number.value * scale): scale for scale in reversed(number.scales)}
    found = [value for value in islice(values, 2000) if value.text in scales]
    if not found:
        return False
    value = max(found, key=lambda value: _is_named(search, value))
    is_named = _is_named(search, value)
    if claim.test == "definition" and not is_named and abs(number.value) <= 10:
        assert claim.within is not None
        sizes = (s.end - s.start for _, s in definitions(search.lookup, claim.within))
        if sum(sizes) > _SMALL_DEFINITION or not claim.within.symbol:
            return False
    stated = value.text, number_text(scales[value.text]), value.name, "named" * is_named
    return _offer(search, replace(claim, stated=stated), number.words, value)


def _offer_strings_of_name(search: ClaimSearch, name: Claim) -> None:
    statement, lookup = search.statement, search.lookup
    follows = statement.text[name.end : name.end + 80]
    if re.match(r"=\S", follows) and name.subject.isupper() and "default" not in follows:
        return  # NAME=value before a command, or in a sample of settings
    if name.subject.isupper() or re.search(r"""[`"'“=:]|\b(?:is|to)\b""", follows[1:]):
        bound = _bound_values(lookup, _last_part(name), name.within or name.place)
        _offer_strings(search, _binding_claim(_last_part(name)), bound, after=name.end)
    others = (
        words
        for words in statement.marked
        if not search.is_taken(words) or _is_a_name(search, words, name)
    )
    if any(others) and len(statement.marked) > 1 and not statement.in_code:
        for place in islice(defined_as(lookup, name), 1):
            cited = Cited(place)
            _offer_strings(search, _definition_claim(cited), _cited_values(lookup, cited))


def _is_a_name(search: ClaimSearch, words: Words, but: Claim) -> bool:
    return any(c.kind == "name" and c.start == words.start and c != but for c in search.claims)


def _offer_strings(
    search: ClaimSearch, claim: Claim, values: Iterable[_Value], after: int | None = None
) -> None:
    """The strings among `values` that the statement has. `after` is where their name ends."""
    statement = search.statement
    marked = {words.text.strip("\"'") for words in statement.marked}
    for value in islice(values, 2000):
        content = value.text[1:-1]
        if not value.text.startswith('"') or len(content) < 2 or content in STOP_WORDS:
            continue
        text = statement.text.lower() if content in _KEYWORDS else statement.text
        for start in whole_words(text if len(text) == len(statement.text) else "", content):
            words = Words(statement.text[start : start + len(content)], start)
            # An ordinary word may agree by chance, unless it comes right after the name.
            is_beside = after is not None and bool(_IS.fullmatch(statement.text, after, start))
            is_plain = content in _KEYWORDS or (content.isalpha() and content[1:].islower())
            is_set_off = content in marked and content not in _KEYWORDS
            is_a_word = claim.subject.isalpha() and claim.subject.islower() and not claim.within
            if (
                is_beside or (not is_a_word and (is_set_off or not is_plain))
            ) and not _is_spoken_for(search, words):
                stated = value.text, "1", value.name, "named" * _is_named(search, value)
                _offer(search, replace(claim, stated=stated), words, value)


def _is_spoken_for(search: ClaimSearch, words: Words) -> bool:
    """A string that is also a name says more as a value. Other claims keep their words."""
    overlapping = (c for c in search.claims if c.start < words.end and words.start < c.end)
    return any(c.kind not in ("name", "place") or c.quote != words.text for c in overlapping)


def _offer(search: ClaimSearch, claim: Claim, words: Words, value: _Value) -> bool:
    place = search.lookup.place(value.code.key)
    claim = replace(claim, quote=words.text, starts=(words.start,), place=place)
    if claim.subject == words.text:
        return False
    if claim.test == "definition":
        rest = {each.text for each in _values_of(claim, search.lookup)} - {value.text}
        claim = replace(claim, fingerprint=digest_of(sorted(rest)))
    if not search.offer(claim, take=True):
        return False
    search.claims[:] = [c for c in search.claims if c.start != words.start or c.kind == "value"]
    return True


def _binding_claim(name: str) -> Claim:
    return Claim(kind="value", test="binding", quote="", starts=(), subject=name)


def _definition_claim(cited: Cited) -> Claim:
    place = cited.place
    claim = _binding_claim(place.symbol or str(place))
    return claim if cited.is_key else replace(claim, test="definition", within=place)


def _last_part(name: Claim) -> str:
    return name.subject.rpartition(".")[2]


def _is_named(search: ClaimSearch, value: _Value) -> bool:
    """Whether the name that a value is bound to has a word of the statement."""
    parts = count_terms(value.name).keys() - count_terms("default the of to in is").keys()
    return not parts.isdisjoint(count_terms(search.statement.text))


def _named_in_words(search: ClaimSearch, number: StatedNumber) -> _Value | None:
    """The one name that has this value and is spelled by the words around it.

    That is PAGE_SIZE for "the page size is 50", and DEBOUNCE_MS for "a 5 s debounce".
    """
    statement, words = search.statement, number.words
    before = re.split(r"[.;]\s", statement.before(words.start))[-1]
    after = re.split(r"[.,;)|]", statement.text[words.end : words.end + 40])[0]
    near = [*_telling_words(before)[::-1][:3], *_telling_words(after)[:2]]
    wanted = {number_text(number.value * scale) for scale in number.scales}
    said = count_terms(" ".join(near)).keys()
    best: dict[str, _Value] = {}
    most = 1 + (number.value < 10 and len(number.scales) == 1)  # a small number needs two words
    for word in near:
        stem = re.sub(r"(?:ies|ied|es|ed|ing|[sey])$", "", word) if len(word) > 4 else word
        for code in islice(search.lookup.mentioning(stem), _FILES_TRIED):
            for name in _setting_names(code, stem):
                parts = [part for part in split_identifier(name) if part not in _VAGUE]
                shared = sum(not said.isdisjoint(count_terms(part)) for part in parts)
                if shared < most or 2 * shared < len(parts):
                    continue
                plain = (each for each in code.bindings(name) if len(each) <= _PLAIN_VALUE)
                for value in (value for tokens in plain for value in _literals(code, tokens)):
                    if value.text in wanted:
                        value = value._replace(name=name)
                        best, most = ({} if shared > most else best), shared
                        best.setdefault("".join(parts), value)
    return next(iter(best.values())) if len(best) == 1 else None


def _telling_words(text: str) -> list[str]:
    words = (word.lower() for word in re.findall(r"(?<![\w/])[A-Za-z]{3,}(?![\w/])", text))
    return [word for word in words if word not in _VAGUE]


def _setting_names(code: Code, stem: str) -> list[str]:
    """The names with this stem that may hold a setting: constants, keys, and compound names."""
    names = code.names_with(stem)
    is_settings = not code.is_source and code.key.path.count("/") < 2
    return [
        n for n in names if is_settings or (code.is_source and (n.isupper() or is_code_like(n)))
    ]


def test(claim: Claim, lookup: Lookup) -> ClaimVerdict:
    wanted, scale, name, is_named = claim.stated
    values, switch = [], _SWITCHES.get(wanted)
    for value in _values_of(claim, lookup):
        is_same = value.text == wanted or (value.text, value.name) == (switch, claim.subject)
        if is_same and (not is_named or value.name == name or claim.test == "binding"):
            return lookup.holds_at(value.code, value.offset)
        values.append(value)
    named = [value for value in values if name and value.name == name]
    if not named and (same := next((v for v in values if v.text == wanted), None)):
        return lookup.holds_at(same.code, same.offset)
    if not _is_there(claim, lookup):
        return ClaimVerdict("unclear", reason=f"{claim.subject} is no longer set")
    if not values and claim.test == "binding":
        return ClaimVerdict("unclear", reason=f"{claim.subject} is now set in another way")
    alike = {v.text: v for v in named or values if _type(v.text) == _type(wanted)}
    if len(alike) > 1 and claim.test == "definition":  # the one that is new
        texts = {value.text for value in values}
        alike = {
            t: v for t, v in alike.items() if digest_of(sorted(texts - {t})) == claim.fingerprint
        }
    if len(alike) != 1:
        return failed(claim, f"{claim.subject} no longer has {claim.quote}", place=claim.place)
    [now] = alike.values()
    return _changed(claim, now, float(scale), lookup)


def _changed(claim: Claim, now: _Value, scale: float, lookup: Lookup) -> ClaimVerdict:
    subject = claim.subject if claim.test == "binding" else now.name or claim.subject
    place, written = lookup.place(now.code.key), f"{subject} = {now.text}"
    if "MASKED_" in now.text or redact(written)[0] != written or len(now.text) > 100:
        return failed(claim, f"{subject} has another value now", place=place)
    new = now.text[1:-1]
    if not now.text.startswith('"'):
        new = spelled_like(claim.quote, float(now.text) / scale) or ""
    elif new in _KEYWORDS and claim.quote.istitle():
        new = new.title()
    shown = now.text.strip('"') if now.text[1:-1] in _KEYWORDS else now.text
    is_bound = claim.test == "binding" or now.name
    reason = f"{subject} is now {shown}" if is_bound else f"{subject} now has {shown}"
    if not is_bound:
        reason += f", not {claim.quote}"
    return replace(failed(claim, reason, new, place), line=now.code.line_at(now.offset))


def _type(value: str) -> str:
    return "number" if value[0] != '"' else "keyword" if value[1:-1] in _KEYWORDS else "string"


def _is_there(claim: Claim, lookup: Lookup) -> bool:
    if claim.within is None:
        # Another file's `timeout` is another matter, while its `PAGE_SIZE` is the same constant.
        files = lookup.having(claim.subject, first=claim.place)
        if not claim.subject.isupper():
            files = (code for code in islice(files, 1) if code.key == lookup.key(claim.place))
        return any(True for code in files for _ in code.bindings(claim.subject))
    if claim.within.symbol:
        return bool(definitions(lookup, claim.within))
    return lookup.code(lookup.key(claim.within)) is not None


def _values_of(claim: Claim, lookup: Lookup) -> Iterator[_Value]:
    """A name's values are those in the file where it was seen, unless that has none of the type."""
    if claim.within:
        yield from _cited_values(lookup, Cited(claim.within), with_helpers=True)
        return
    for code in lookup.having(claim.subject, first=claim.place):
        is_decided = False
        for value in _bound_in(lookup, code, claim.subject):
            is_decided |= _type(value.text) == _type(claim.stated[0])
            yield value
        if is_decided and code.key == lookup.key(claim.place):
            return


def _bound_values(lookup: Lookup, name: str, first: Place | None = None) -> Iterator[_Value]:
    for code in islice(lookup.having(name, first=first), _BINDERS_TRIED):
        yield from _bound_in(lookup, code, name)


def _bound_in(lookup: Lookup, code: Code, name: str, depth: int = 2) -> Iterator[_Value]:
    for tokens in islice(code.bindings(name), 100):
        yield from (value._replace(name=name) for value in _literals(code, tokens))
        if depth:
            yield from _of_constants(lookup, code, tokens, {name}, depth - 1)
        # A table may give a variable's setting, as in `"APP_PAGE_SIZE": "page_size"`.
        key = tokens[0].text if len(tokens) == 1 and tokens[0].type == "string" else ""
        if key and name.endswith(f"_{key.upper()}") and code.string_at(code.first(name) or 0):
            yield from (value._replace(name=name) for value in _bound_in(lookup, code, key, 0))


def _cited_values(lookup: Lookup, cited: Cited, *, with_helpers: bool = False) -> Iterator[_Value]:
    spans: list[tuple[Code, int, int]] = []
    if cited.is_key and (settings := lookup.code(lookup.key(cited.place))):
        yield from _bound_in(lookup, settings, cited.place.symbol or "")
    elif cited.place.symbol:
        for code, symbol in definitions(lookup, cited.place):
            used = helpers(code, symbol)
            used = [each for each in used if with_helpers or each.kind in ("constant", "variable")]
            spans += [(code, each.start, each.end) for each in [symbol, *used]]
    elif file := lookup.code(lookup.key(cited.place)):
        spans = [(file, 0, len(file.text))]
    scanned = [(code, list(islice(code.tokens(start, end), 20_000))) for code, start, end in spans]
    for code, tokens in scanned:
        for value in _literals(code, tokens):
            if not cited.lines or cited.lines[0] <= code.line_at(value.offset) <= cited.lines[1]:
                bound = _BOUND_TO.search(code.text[max(0, value.offset - 100) : value.offset])
                yield value._replace(name=bound[1] if bound else "")
    for code, tokens in scanned[:1] if cited.place.symbol else ():
        yield from _of_constants(lookup, code, tokens, set(), 1)


def _of_constants(
    lookup: Lookup, code: Code, tokens: Sequence[CodeToken], passed: set[str], depth: int
) -> Iterator[_Value]:
    """The values of the constants among these tokens, also of those that are imported."""
    words = dict.fromkeys(token.text for token in tokens if token.type == "word")
    for name in islice((word for word in words if _CONSTANT.fullmatch(word)), 20):
        if name in passed:
            continue
        for home in islice(lookup.having(name, first=lookup.place(code.key)), _FILES_TRIED):
            if values := list(_bound_in(lookup, home, name, depth)):
                yield from values
                break


def _literals(code: Code, tokens: Sequence[CodeToken]) -> Iterator[_Value]:
    """A product such as `10 * 1024` gives its value as well as its factors."""
    product, factors = 1.0, 0
    for at, token in enumerate(tokens):
        signs = "".join(each.text for each in tokens[max(0, at - 2) : at] if each.type == "sign")
        if token.type == "string" and not re.fullmatch(r"-?\d+(?:\.\d+)?", token.text):
            text = token.text.lower() if token.text.lower() in _KEYWORDS else token.text
            yield _Value(f'"{text}"', "", code, token.start)
        elif token.type == "word" and token.text.lower() in _KEYWORDS:
            yield _Value(f'"{token.text.lower()}"', "", code, token.start)
        elif token.type in ("number", "string") and re.fullmatch(r"[-\d.e+]+", token.text):
            number = float(token.text) * (-1 if re.search(r"[=:(,\[]-\Z", signs) else 1)
            continues = signs == "*" and tokens[at - 2].type == "number"
            product, factors = (product * number, factors + 1) if continues else (number, 1)
            goes_on = [each.type for each in tokens[at + 1 : at + 3]] == ["sign", "number"]
            if not (goes_on and tokens[at + 1].text == "*"):
                yield _Value(number_text(product), "", code, tokens[at - 2 * factors + 2].start)
