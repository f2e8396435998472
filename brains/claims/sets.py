"""Claims that count or list the members of a folder, a literal, an enum or a class.

`subject` names the owner, and `within` is where it is. For a `count`, `stated` is the number and
then each way of counting that gave it. For an `estimate` it is the number, one way, and the
least and the most that this may give. For `all` or `some` of the members it is one way, and then
the members.
"""

import math
import posixpath
import re
from collections.abc import Iterable, Iterator, Set
from dataclasses import replace
from itertools import chain, islice

from brains.claims.code import Code
from brains.claims.lookup import Lookup
from brains.claims.members import is_way_of, members_of, things
from brains.claims.model import Claim, ClaimVerdict, failed
from brains.claims.numbers import StatedNumber, numbers_in, spelled_like
from brains.claims.paths import is_in_product, only_meaning
from brains.claims.search import ClaimSearch
from brains.claims.statements import Words
from brains.files.roots import FileKey, Place
from brains.index.terms import count_terms, split_identifier
from brains.languages import data

_COUNTED = re.compile(
    r"[*`]* ?(?:[个個種种条件]|((?:[\w-]+ ){0,3}?[\w-]*[a-z]s|passed|passing)\b)", re.ASCII
)
_ANY_MEMBER = re.compile(
    r"\b(?:files|modules|entries|packages|crates|folders|directories|members|values|variants"
    r"|subclasses|implementations|methods|items|kinds|types)\Z"
)
_TABLE = re.compile("map|mapping|registry|table|list|names|types|definitions|configs?")
_ITEM = r"[`\"'*]{0,2}[\w.][\w./+-]{0,60}[`\"'*]{0,2}(?: \([^()]{1,60}\))?"
_BETWEEN = r", ?| ?\| ?|、| [/→] | -> |(?<=`)/(?=`)"
_LIST = re.compile(
    rf"(?<![\w./+`\"'*-]){_ITEM}(?:(?:{_BETWEEN}){_ITEM}){{1,60}}(?:,? (?:and|or) {_ITEM})?"
    r"|(?<![\w./~-])[\w-]{1,30}(?:/[\w-]{1,30}){2,20}(?![\w/-]|\.\w)"
)
# What stands before a member of a literal, an enum, a union or Go's typed constants.
_OPENING = re.compile(
    r"(?:\b(?:enum|class) (\w+)[^{}\n]*\s*\{?|(\w+)(?:: [^=\n]*)? = [\w.]*[\[({]+"
    r"|(\w+_\w+): Literal\[)[^\[\](){}]*\Z"
    r"|\btype (\w+) =[\s|\"'\w-]*\Z|\n\s*\w+ +([A-Z]\w+) = \"\Z"
)
_A_LIMIT = re.compile(
    r"(?i)(?:\b(?:under|below|than|max\w*|most|to|exceeds?|first|last)|[<>≤≥=])[\s:~*]*\Z"
)
_LEAST_ESTIMATE = 10
_NEAR = 0.12
_DRIFT = 1.25  # the factor by which a rough number may be off
_OPEN_ENDED = re.compile(
    r"(?i)\b(?:etc|e\.g|such as|like|including|include|among|and more)\b|\.\.\.|…"
)


def find(search: ClaimSearch) -> None:
    statement = search.statement
    for number in islice(numbers_in(statement), 20):
        counted = _COUNTED.match(statement.text, number.words.end)
        is_a_count = number.value >= 2 and number.value.is_integer() and len(number.scales) == 1
        if counted and is_a_count and not search.is_taken(number.words):
            what = counted[1] or ""
            if number.is_rough or not _offer_count(search, number.words, int(number.value), what):
                _offer_estimate(search, number, what.lower())
    for listed in islice(statement.find(_LIST), 10):
        items = re.split(rf",? (?:and|or) |{_BETWEEN}", re.sub(r" \([^()]*\)", "", listed.text))
        paths = (claim for claim in search.claims if claim.kind == "path")
        if not any(listed.start <= path.start < listed.end for path in paths):
            items = [part for item in items for part in item.rstrip("/").split("/")]
        members = list(dict.fromkeys(_folded(item) for item in items))
        if len(members) >= 3 and all(members):
            _offer_list(search, listed, items, members)


def _offer_count(search: ClaimSearch, words: Words, count: int, counted: str) -> bool:
    """`counted` is the words after the number, up to a plural."""
    given = list(_owners(search, words))
    owners: Iterable[tuple[str, Place]] = given
    # A small number may agree by chance, unless its noun says what is counted.
    if count < 5 and not _ANY_MEMBER.search(counted):
        nouns = count_terms(counted).keys()
        owners = [(name, at) for name, at in given if not nouns.isdisjoint(count_terms(name))]
    if count >= 3 and counted:
        scopes = [place for _, place in given if not place.symbol]
        owners = chain(owners, _owners_by_noun(search, counted.lower(), scopes))
    for name, place in islice(owners, 30):
        ways = [
            way
            for way, all_ in members_of(search.lookup, place).items()
            if len(all_) == count and is_way_of(way, counted)
        ]
        if ways:
            claim = _claim("count", words, name, place, str(count), *ways)
            return bool(search.offer(claim, take=True))
    return False


def _offer_estimate(search: ClaimSearch, number: StatedNumber, counted: str) -> None:
    """A number that is only near what can be counted. It holds until that has drifted far.

    A runner counts a test once for each of its parameters. So an exact number of tests holds for
    as long as the tests that are written out stay as many.
    """
    words, stated, are_tests = number.words, number.value, _are_tests(search, counted)
    if stated < _LEAST_ESTIMATE or _A_LIMIT.search(search.statement.before(words.start)):
        return
    for name, place in _estimated(search, words, counted):
        counts = {
            way: len(all_)
            for way, all_ in members_of(search.lookup, place).items()
            if is_way_of(way, counted) and not (are_tests and way == "files")
        }
        way = min(counts, key=lambda way: abs(counts[way] - stated), default="")
        if way and abs(counts[way] - stated) <= _NEAR * stated:
            is_exact = are_tests and not number.is_rough
            least, most = [counts[way]] * 2 if is_exact else (stated / _DRIFT, stated * _DRIFT)
            figures = str(int(stated)), way, str(int(least)), str(math.ceil(most))
            search.offer(_claim("estimate", words, name, place, *figures), take=True)
            return


def _estimated(search: ClaimSearch, words: Words, counted: str) -> Iterator[tuple[str, Place]]:
    """Many things are near any number, so these are only what the text plainly counts."""
    scopes = [(name, place) for name, place in _owners(search, words) if not place.symbol]
    if _are_tests(search, counted):
        yield from (("the tests", things("test", at)) for _, at in [*scopes, ("", None)])
        return
    for name, place in scopes[:1] if counted else ():
        plural = re.split(r"[ -]", counted)[-1]
        if counted == "lines" and not place.path.endswith("/"):
            yield name, things("line of text", place)
        elif _ANY_MEMBER.search(plural) or count_terms(plural).keys() & _noun_of(place.path):
            yield name, place
        else:
            yield f"the {plural} of {name}", things(_singular(plural), place)


def _singular(plural: str) -> str:
    return re.sub(r"ies$", "y", plural) if plural.endswith("ies") else plural.removesuffix("s")


def _are_tests(search: ClaimSearch, counted: str) -> bool:
    is_rspec = counted in ("examples", "specs") and "rspec" in search.statement.text.lower()
    is_a_result = counted in ("passed", "passing") and "test" in search.statement.text.lower()
    return is_rspec or is_a_result or bool(re.search(r"\btests\Z", counted))


def _owners_by_noun(
    search: ClaimSearch, counted: str, scopes: list[Place]
) -> Iterator[tuple[str, Place]]:
    """For "12 rules": `rules/`, `rules.json`, `ALL_RULES`, an enum `Rule`, or each `SomeRule`."""
    lookup = search.lookup
    *before, plural = re.split(r"[ -]", counted)
    if _are_tests(search, counted) or (
        plural == "files" and re.search(r"(?i)test|jest", search.statement.text)
    ):
        yield from (("the tests", things("test", scope)) for scope in [*scopes, None])
        return
    if _ANY_MEMBER.search(plural) and before:  # "7 parser modules"
        plural = before[-1] + "s"
    noun = _singular(plural)
    tables = (name for name in lookup.paths.by_name if noun in name and data.is_data(name))
    for name in (f"{plural}/", f"{noun}/", *islice(sorted(tables, key=len), 4)):
        keys = (key for key in lookup.paths.by_name.get(name, ()) if is_in_product(_above(key)))
        yield from ((key.path, lookup.place(key)) for key in islice(keys, 3))
    for code in islice(lookup.mentioning(noun.removesuffix("y")), 60):
        for name in code.names_with(noun[:-1] or noun) if code.is_source else ():
            if _holds_all(code, name, noun, plural):
                yield name, lookup.place(code.key, name)
    yield from ((f"the {plural}", things(noun, scope)) for scope in [*scopes, None])


def _holds_all(code: Code, name: str, noun: str, plural: str) -> bool:
    """Whether a name is that of a constant or an enum which would list the noun's kind."""
    parts = split_identifier(name)
    if parts[-1] == plural or (noun in parts and _TABLE.fullmatch(parts[-1])):
        return (name.isupper() or len(parts) > 1) and any(code.bindings(name))
    is_a_type = noun in parts and name[0].isupper()
    return is_a_type and bool(re.search(rf"enum {name}\b|class {name}\(.*Enum", code.file.text))


def _above(key: FileKey) -> str:
    """The folder that has this file or folder."""
    return re.sub(r"[^/]+/?\Z", "", key.path)


def _offer_list(search: ClaimSearch, words: Words, items: list[str], members: list[str]) -> None:
    statement = search.statement
    around = statement.before(words.start, 30) + statement.text[words.end : words.end + 12]
    is_open = "etc" in members or bool(_OPEN_ENDED.search(around))
    members = [member for member in members if member != "etc"]
    label = count_terms(statement.before(words.start, 80)).keys()
    given = list(_owners(search, words))
    if label & count_terms("table").keys():
        given.append(("the schema", things("table")))
    guessed = chain(_folders_of(search.lookup, items), _owners_of(search.lookup, items))
    is_prose = "/" in words.text and not re.search(r"[\s`]", words.text)  # as in "read/write/sync"
    for name, place in chain(given, guessed):
        # Some of the members of what the text does not name may be so by chance.
        is_named = not is_prose and ((name, place) in given or label & _noun_of(name))
        ways = members_of(search.lookup, place)
        found = {way: set(map(_folded, all_)) for way, all_ in ways.items()}
        for way in sorted(found, key=lambda way: found[way] != set(members)):
            is_all = found[way] == set(members) and not is_open
            if is_all or (is_named and found[way] >= set(members)):
                search.offer(_claim("all" if is_all else "some", words, name, place, way, *members))
                return


def _noun_of(owner: str) -> Set[int]:
    """The words of a folder's, a type's or a constant's name. A variable's say too little."""
    name = posixpath.basename(owner.rstrip("/"))
    return set() if owner.isidentifier() and owner[0].islower() else count_terms(name).keys()


def _owners(search: ClaimSearch, words: Words) -> Iterator[tuple[str, Place]]:
    """The folders, data files and names that the sentence or an anchor gives."""
    for claim in search.near(words, "path", "name", "place"):
        if words.start <= claim.start < words.end:
            continue
        if claim.kind != "path" and claim.place:
            yield claim.subject, claim.place._replace(symbol=claim.subject.rpartition(".")[2])
        elif place := only_meaning(claim, search.lookup):
            yield claim.subject, place
    for cited in search.anchors:
        name = (cited.place.symbol or "").rpartition(".")[2]
        yield name or cited.place.path, cited.place._replace(symbol=name or None)


def _folders_of(lookup: Lookup, items: list[str]) -> Iterator[tuple[str, Place]]:
    """The product's folders that have an entry for each of the first items."""
    homes = []
    for item in (each.strip("`\"'*.") for each in items[:3]):
        stems = {item, item.lower(), item.lower().replace("-", "_")}
        keys = (key for stem in stems for key in lookup.paths.keys_by_stem.get(stem, ()))
        homes.append({FileKey(key.root, _above(key)) for key in keys})
    shared = (key for key in set.intersection(*homes) if key.path and is_in_product(key.path))
    yield from ((key.path, lookup.place(key)) for key in sorted(shared)[:3])


def _owners_of(lookup: Lookup, items: list[str]) -> Iterator[tuple[str, Place]]:
    """The literals and enums that may hold these items, though the text does not name them."""
    written = [item.strip("`\"'*.") for item in items[:4]]
    for words in dict.fromkeys([tuple(written), tuple(item.lower() for item in written)]):
        for code in islice(lookup.having(*words), 12):
            for offset in islice(code.occurrences(words[0]), 10):
                opening = _OPENING.search(code.text[max(0, offset - 400) : offset])
                if opening and code.is_source:
                    name = opening[opening.lastindex or 0]
                    yield name, lookup.place(code.key, name)


def _claim(test: str, words: Words, name: str, place: Place, *stated: str) -> Claim:
    return Claim(
        kind="set",
        test=test,
        quote=words.text,
        starts=(words.start,),
        subject=name,
        stated=stated,
        within=place,
    )


def test(claim: Claim, lookup: Lookup) -> ClaimVerdict:
    assert claim.within is not None
    members = members_of(lookup, claim.within)
    ways = claim.stated[1:] if claim.test in ("count", "estimate") else claim.stated[:1]
    found = [members[way] for way in ways if members.get(way)]
    place = claim.within._replace(symbol=None) if claim.within.path else None
    if not found:
        return ClaimVerdict("unclear", reason=f"the members of {claim.subject} cannot be found")
    if claim.test == "count":
        counts = [len(each) for each in found]
        if int(claim.stated[0]) in counts:
            return ClaimVerdict("holds", place)
        successor = spelled_like(claim.quote, counts[0]) if len(set(counts)) == 1 else None
        reason = f"there are now {counts[0]} in {claim.subject}, not {claim.quote}"
        return failed(claim, reason, successor, place)
    if claim.test == "estimate":
        return replace(_test_estimate(claim, len(found[0])), place=place)
    stated, now = claim.stated[1:], {_folded(member): member for member in found[0]}
    below = {_folded(part) for path in members.get("files below", ()) for part in path.split("/")}
    gone = [member for member in stated if member not in now and member not in below]
    new = [now[member].strip('"') for member in now if member not in stated and claim.test == "all"]
    if not gone and not new:
        return ClaimVerdict("holds", place)
    changes = {"no longer has": gone, "now also has": new}
    said = (f"{verb} {', '.join(names[:5])}" for verb, names in changes.items() if names)
    return replace(failed(claim, f"{claim.subject} {' and '.join(said)}"), place=place)


def _test_estimate(claim: Claim, count: int) -> ClaimVerdict:
    _, way, least, most = claim.stated
    if int(least) <= count <= int(most):
        return ClaimVerdict("holds")
    if way == "lines":
        return failed(claim, f"{claim.subject} now has {count} lines, not {claim.quote}")
    if least != most:
        return failed(claim, f"there are now about {count} in {claim.subject}, not {claim.quote}")
    return failed(
        claim, f"the files now have {count} tests, and had {least} when {claim.quote} ran"
    )


def _folded(member: str) -> str:
    stem = re.sub(r"(?<=\w)\.[a-z]{1,6}$", "", member.strip("`\"'*./"))
    return re.sub(r"[\W_]", "", stem).casefold()
