"""Claims that the code has a name: anywhere (`name`), or in a file, folder or definition (`place`).

A claim is taken on strict terms and tested on lenient ones, since a false alarm costs the most.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from brains.claims.code import Code
from brains.claims.lookup import Lookup, ownership
from brains.claims.model import Claim, ClaimVerdict, Edit, failed
from brains.claims.paths import only_meaning
from brains.claims.search import ClaimSearch
from brains.claims.statements import LETTER, Statement, Words
from brains.files.parsed import Symbol
from brains.files.roots import FileKey, Place

_PART = rf"(?!\d){LETTER}+"
_NAME = re.compile(rf"(?<!{LETTER})(?<!\\)(?<!--){_PART}(?:(?:\??\.|::|->|#){_PART}){{0,8}}")
_WHOLE_SPAN = re.compile(
    r"(?:</?|[@$#:&*.]|new |await )?(?P<name>[^\W\d]\w*(?:(?:\??\.|::|->|#|-)\w+){0,8})"
    r"[!?]?(?:\s*/?>|<.*>|\[\])?(?:\(.*\)|\s*[=:].*)?"
)
_CODE_LIKE = re.compile(r"[^\W_]_[^\W_]|^_+[^\W_]|^[a-z][a-z\d]+[A-Z][a-z]")
_HUMPED = re.compile(r"[A-Z].*[a-z\d][A-Z]|[A-Z]{2}[a-z]{2}")
_JOINT = re.compile(r"\??\.|::|->|#")
_IN_A_PATH = re.compile(r"(?<![\w.~-])[\w.~-]*/[\w./-]*(?:\.[a-z]\w*|/)(?![\w/])|~?\.?/[\w./-]+")
_DECLARES_A_TYPE = re.compile(r"\b(?:class|struct|interface|trait|enum|type|record)\s+\Z")
_TIES = re.compile(r"\b(?:calls?|uses?|raises?|throws?|returns?|wraps?|reads?|sets?|takes?)\b")
_IMPORTS = re.compile(r"(?:\bfrom|\bimport| -m) \Z")
_KEYWORDS = re.compile(r"(?i)true|false|null|none|nil|var|let|const|async|await|any|str|int|bool")
_TOOL_MARK = r"@[\w.]*(?<![a-z])tool\b"
_TOOL = rf"(?ms){_TOOL_MARK}.*?(?:^[ \t]*(?:async )?def (\w+)|\Z)"
_OF_SEVERAL_PARTS = ("qualified", "module")
_FILES_TRIED = 40


def find(search: ClaimSearch) -> None:
    statement = search.statement
    for words in statement.find(_IN_A_PATH):
        if not re.match(r"\w", statement.before(words.start, 1)):
            search.take(words)
    for words, is_marked in _mentions(statement):
        if search.is_taken(words):
            continue
        if _JOINT.search(words.text):
            _offer_qualified(search, words, is_marked=is_marked)
        else:
            _offer_plain(search, words, is_marked=is_marked)
    for claim in [claim for claim in search.claims if claim.kind == "name" and not claim.absent]:
        if claim.test not in _OF_SEVERAL_PARTS and _offer_place(search, claim):
            search.claims.remove(claim)  # the place says all that the name does


def is_code_like(word: str) -> bool:
    """Whether its spelling alone shows that this is no word of prose."""
    return bool(_CODE_LIKE.search(word))


def definitions(lookup: Lookup, place: Place) -> list[tuple[Code, Symbol]]:
    """The definition at this place, or else all of that name, since it may have become any."""
    name = place.symbol or ""
    found: list[tuple[Code, Symbol]] = []
    for code in lookup.having(name.rpartition(".")[2], first=place):
        found += [(code, symbol) for symbol in code.definitions(name) if symbol.name == name]
        if (found and code.key == lookup.key(place)) or len(found) >= _FILES_TRIED:
            break
    return found


def defined_as(lookup: Lookup, claim: Claim) -> Iterator[Place]:
    """The definitions that a claim's name may mean."""
    if claim.within and claim.test == "member":
        yield claim.within
        return
    name = claim.subject
    for code in islice(lookup.having(name.rpartition(".")[2], first=claim.place), 8):
        if claim.test not in _OF_SEVERAL_PARTS:
            yield from (lookup.place(code.key, symbol.name) for symbol in code.definitions(name))


def helpers(code: Code, symbol: Symbol) -> list[Symbol]:
    """The functions and constants of its file that a definition uses."""
    used = {token.text for token in code.tokens(symbol.start, symbol.end) if token.type == "word"}
    return [
        other
        for name in sorted(used)
        for other in code.definitions(name)
        if other.kind not in ("class", "module") and not symbol.start <= other.start < symbol.end
    ]


# Finding


def _mentions(statement: Statement) -> Iterator[tuple[Words, bool]]:
    """Each name, and whether it has a code span to itself or is written as a call."""
    for span in statement.code_spans:
        if whole := _WHOLE_SPAN.fullmatch(span.text):
            yield Words(whole["name"], span.start + whole.start("name")), True
    for words in statement.find(_NAME):
        after = statement.text[words.end : words.end + 3]
        is_tag = statement.before(words.start, 1) == "<" and after.lstrip().startswith("/>")
        is_call = after.startswith(("()", "!(")) or (
            after.startswith("(") and statement.is_code(words.start)
        )
        yield words, is_tag or (is_call and not statement.in_code)


def _offer_plain(search: ClaimSearch, words: Words, *, is_marked: bool) -> None:
    name, statement = words.text, search.statement
    claim = Claim(kind="name", test="product", quote=name, starts=(words.start,), subject=name)
    is_distinct = is_code_like(name) or (is_marked and bool(re.search(r"[A-Z-]", name)))
    if _KEYWORDS.fullmatch(name):
        return
    if len(name) < 3 or not (is_marked or is_distinct or _may_be_a_type(statement, words)):
        return
    if is_marked and _offer_tool(search, claim):
        return
    # An example may well use a name that only a test happens to share.
    may_be_in_tests = is_distinct and not statement.in_code
    sign = ""
    if is_marked and not is_distinct:
        sign = rf"{name}(?:[(\"'`]|\s*[:=])"
    elif not is_distinct and not _HUMPED.match(name):
        sign = rf"{name}(?<=[sectmd] {name})\b"  # after `class` and its like
    for code in islice(search.lookup.having(name, tests=may_be_in_tests, sign=sign), _FILES_TRIED):
        if statement.in_code and code.key.path.startswith(".github/"):
            continue  # an example's variable, which a workflow happens to have too
        for offset in islice(code.occurrences(name), 50):
            if _is_meant(code, offset, name, is_distinct=is_distinct, is_marked=is_marked):
                test = "product" if ownership(code.key.path) == "product" else "anywhere"
                place = search.lookup.place(code.key)
                search.offer(
                    _fingerprinted(replace(claim, test=test, place=place), code), take=True
                )
                return
    if is_distinct and statement.denies(words):
        search.offer(replace(claim, absent=True), take=True)


def _offer_tool(search: ClaimSearch, claim: Claim) -> bool:
    """A function that is served as a tool, if the text lists it or calls it one."""
    name, statement = claim.subject, search.statement
    is_listed = re.fullmatch(r"\s*[-*+|] [\s*`]*", statement.text[: claim.start])
    if is_listed or re.match(r"(?:\(\))?` tool\b", statement.text[claim.end :]):
        for code in islice(search.lookup.having(name, sign=_TOOL_MARK), _FILES_TRIED):
            if name in code.all_of(_TOOL):
                tool = replace(claim, test="tool", place=search.lookup.place(code.key))
                return bool(search.offer(_fingerprinted(tool, code), take=True))
    return False


def _may_be_a_type(statement: Statement, words: Words) -> bool:
    """A name with humps, or a capitalised word that no rule of prose explains."""
    if _HUMPED.match(words.text):
        return True
    follows_a_word = re.search(
        r"(?<![\w'])[a-z]+ \Z|[^\x00-\x7f] ?\Z", statement.before(words.start)
    )
    starts_a_title = re.match(r"[ -][A-Z]", statement.text[words.end : words.end + 2])
    return words.text.istitle() and bool(follows_a_word) and not starts_a_title


def _is_meant(code: Code, offset: int, name: str, *, is_distinct: bool, is_marked: bool) -> bool:
    """Whether this occurrence makes it likely that the text speaks of the code's name."""
    string = code.string_at(offset)
    if is_distinct:
        return string is None or not code.is_source or is_code_like(name) or string == name
    if string is not None:
        return is_marked and string == name
    if is_marked:
        return bool(
            re.match(r"\(|\s*[:=](?!=)", code.text[offset + len(name) : offset + len(name) + 4])
        )
    if _HUMPED.match(name):
        return code.is_source
    return bool(_DECLARES_A_TYPE.search(code.text[max(0, offset - 20) : offset]))


def _offer_qualified(search: ClaimSearch, words: Words, *, is_marked: bool) -> None:
    """`Owner.member` as a definition, as a chain in the code, or else as its parts."""
    parts = _JOINT.split(words.text)
    name = ".".join(parts)
    claim = Claim(
        kind="name", test="qualified", quote=words.text, starts=(words.start,), subject=name
    )
    looks_like_code = is_marked or any(is_code_like(p) or _HUMPED.match(p) for p in parts)
    if min(map(len, parts[-2:])) < 2 or not (looks_like_code or len(parts[-1]) > 3):
        return
    lookup = search.lookup
    by_module = (lookup.code(key) for key in _named_for(lookup, parts[-2]))
    by_class = lookup.having(parts[-1], parts[-2])
    for code in chain(islice(by_class, _FILES_TRIED), filter(None, by_module)):
        if parts[-1] not in code.file.text or ownership(code.key.path) != "product":
            continue
        for symbol in code.definitions(parts[-1]):
            if _answers_to(name, code, symbol):
                within = lookup.place(code.key, symbol.name)
                member = replace(claim, kind="place", test="member", within=within)
                search.offer(_fingerprinted(member, code, parts[-1], symbol.start), take=True)
                return
    is_imported = _IMPORTS.search(search.statement.before(words.start))
    if is_imported and search.offer(replace(claim, test="module"), take=True):
        return
    is_example = search.statement.in_code or (
        not is_marked and search.statement.is_code(words.start)
    )
    if looks_like_code and not is_example and search.offer(claim, take=True):
        return
    for part in re.finditer(r"\w+", words.text):
        _offer_plain(search, Words(part[0], words.start + part.start()), is_marked=False)


def _named_for(lookup: Lookup, module: str) -> Iterator[FileKey]:
    """The files of a module or package of this name."""
    for key in lookup.paths.keys_by_stem.get(module, ())[:_FILES_TRIED]:
        names = lookup.paths.entries.get(key, [""])[: 4 * _FILES_TRIED]
        yield from (FileKey(key.root, key.path + name) for name in names)


def _answers_to(name: str, code: Code, symbol: Symbol) -> bool:
    """`name` may be qualified by the symbol's module or package as well as by its class."""
    path = code.key.path
    homes = posixpath.splitext(path)[0], posixpath.dirname(path)
    return any(f".{home.replace('/', '.')}.{symbol.name}".endswith(f".{name}") for home in homes)


def _offer_place(search: ClaimSearch, name: Claim) -> bool:
    """The name in a file or folder beside it, or in the definition that the text is about."""
    lookup, words = search.lookup, Words(name.quote, name.start)
    claim = replace(name, kind="place", place=None, digests=())
    for path in search.near(words, "path"):
        within = only_meaning(path, lookup)
        if within is None or (not path.within and path.stated[0].endswith("/")):
            continue
        code = None if within.path.endswith("/") else lookup.code(within.key(lookup.roots))
        if code is None and not within.path.endswith("/"):
            continue
        test = "defined" if code and code.definitions(name.subject) else "used"
        candidate = replace(claim, test=test, within=within, stated=(path.quote,))
        if search.offer(_fingerprinted(candidate, code) if code else candidate):
            return True
    owners = [cited.place for cited in search.anchors if cited.place.symbol and not cited.lines]
    for other in search.near(words, "name", "place")[:1]:
        between = search.statement.text[other.end : name.start]
        if len(between) < 40 and _TIES.search(between):
            owners += islice(defined_as(lookup, other), 1)
    for owner in owners:
        if name.subject in (owner.symbol or "").split("."):
            continue
        for code, symbol in definitions(lookup, owner):
            if code.first(name.subject, symbol.start, symbol.end) is not None:
                inside = replace(claim, test="inside", within=owner)
                return bool(search.offer(_fingerprinted(inside, code, start=symbol.start)))
    return False


def _fingerprinted(claim: Claim, code: Code, name: str = "", start: int = 0) -> Claim:
    name = name or claim.subject
    offset = code.first(name, start)
    return claim if offset is None else replace(claim, fingerprint=code.fingerprint(offset, name))


# Testing


def test(claim: Claim, lookup: Lookup) -> ClaimVerdict:
    match claim.test:
        case "qualified":
            return _as_a_chain(claim, lookup) or failed(claim, f"{claim.subject} is gone")
        case "module":
            return _test_module(claim, lookup)
        case "tool" if _anywhere(claim, lookup):
            return _test_tool(claim, lookup)
        case "member":
            return _test_member(claim, lookup)
        case "inside":
            return _test_inside(claim, lookup)
        case "defined" | "used":
            return _test_in_path(claim, lookup)
    return _anywhere(claim, lookup) or _gone(claim, lookup, claim.place)


def _anywhere(claim: Claim, lookup: Lookup) -> ClaimVerdict | None:
    for code in lookup.having(claim.subject, first=claim.place, tests=claim.test == "anywhere"):
        return lookup.holds_at(code, code.first(claim.subject) or 0)
    return None


def _as_a_chain(claim: Claim, lookup: Lookup) -> ClaimVerdict | None:
    """`a.b` as the code spells it, or as nested keys of a settings file."""
    parts = claim.subject.split(".")
    joined = re.compile(r"\s*(?:[?!]?\.|::|->|#)\s*".join(map(re.escape, parts)) + r"(?!\w)")
    for code in lookup.having(*parts, first=claim.place):
        for offset in code.occurrences(parts[0]):
            if joined.match(code.text, offset):
                return lookup.holds_at(code, offset)
        is_nested = not code.is_source and code.key.path.endswith(("toml", "ml", "json", "ini"))
        is_nested = is_nested and all(
            re.search(rf"{part}[\"']?\s*[:=\].]", code.text) for part in map(re.escape, parts)
        )
        if is_nested and (value := next(code.bindings(parts[-1]), None)):
            return lookup.holds_at(code, value[0].start)
    return None


def _test_module(claim: Claim, lookup: Lookup) -> ClaimVerdict:
    """`a.b` as Python imports it, which is the same when a module becomes a package."""
    path = claim.subject.replace(".", "/")
    files = (f"{path}.py", f"{path}/__init__.py")
    for key in (key for file in files for key in lookup.paths.ending_in(file)):
        if ownership(key.path) == "product":
            return ClaimVerdict("holds", lookup.place(key))
    return failed(claim, f"there is no module {claim.subject} any more")


def _test_tool(claim: Claim, lookup: Lookup) -> ClaimVerdict:
    """A function that only shares its name does not stand in for it."""
    name = claim.subject
    registered = re.compile(rf"""["']{name}["']|(?i:tool)\w*(?:\(\))?\(\s*[\w.]*\b{name}\s*[,)]""")
    for code in lookup.having(name, first=claim.place):
        if name in code.all_of(_TOOL) or (code.is_source and registered.search(code.text)):
            return lookup.holds_at(code, code.first(name) or 0)
    if any(any(code.all_of(_TOOL)) for code in lookup.mentioning("tool")):
        return failed(claim, f"there is no tool {name} any more")
    return ClaimVerdict("unclear", reason="tools are now declared in another way")


def _test_member(claim: Claim, lookup: Lookup) -> ClaimVerdict:
    assert claim.within is not None
    *_, owner, member = claim.subject.split(".")
    for code in lookup.having(member, first=claim.within):
        if code.key != lookup.key(claim.within) and owner not in code.text + code.key.path:
            continue
        for symbol in code.definitions(member):
            if _answers_to(claim.subject, code, symbol):
                return lookup.holds_at(code, code.first(member, symbol.start) or symbol.start)
    if kept := _as_a_chain(claim, lookup) or _kept_by_owner(lookup, claim.within, owner, member):
        return kept
    return _gone(claim, lookup, claim.within, member)


def _kept_by_owner(lookup: Lookup, was: Place, owner: str, member: str) -> ClaimVerdict | None:
    """No longer a definition, it may still be set, imported or inherited."""
    if "." not in (was.symbol or ""):  # its owner is a module
        code = lookup.code(lookup.key(was))
        offset = code.first(member) if code else None
        return lookup.holds_at(code, offset) if code and offset is not None else None
    for code, symbol in definitions(lookup, was._replace(symbol=owner)):
        for offset in code.occurrences(member, symbol.start, symbol.end):
            before = code.text[max(0, offset - 6) : offset]
            if not code.string_at(offset) and re.search(r"(?:self\.|this\.|[^.>:])\Z", before):
                return lookup.holds_at(code, offset)
        named_at = code.first(owner, symbol.start) or symbol.start
        heading = re.split(r"\{|:\s*\n|\n\s*\n", code.text[named_at : named_at + 300])[0]
        for base in re.findall(r"\b[A-Z]\w+", heading)[1:4]:
            for other in lookup.having(base, member):
                for inherited in other.definitions(f"{base}.{member}"):
                    return lookup.holds_at(other, inherited.start)
    return None


def _test_inside(claim: Claim, lookup: Lookup) -> ClaimVerdict:
    assert claim.within is not None
    found = definitions(lookup, claim.within)
    for code, symbol in found:
        for each in [symbol, *helpers(code, symbol)]:
            if (offset := code.first(claim.subject, each.start, each.end)) is not None:
                return lookup.holds_at(code, offset)
    if not _anywhere(claim, lookup):
        return _gone(claim, lookup, claim.within)
    if not found:
        return ClaimVerdict("unclear", reason=f"{claim.within} is gone")
    reason = f"{claim.within.symbol} no longer has {claim.subject}"
    return failed(claim, reason, _renamed(claim, found[0][0]), lookup.place(found[0][0].key))


def _test_in_path(claim: Claim, lookup: Lookup) -> ClaimVerdict:
    assert claim.within is not None
    name, within = claim.subject, claim.within
    if within.path.endswith("/"):
        in_it = lookup.having(name, first=claim.place, tests=True, under=within.path)
        code, is_there = next(in_it, None), True
    else:
        code = lookup.code(lookup.key(within))
        is_there = code is not None
    offset = code.first(name) if code else None
    if code and offset is not None and (claim.test == "used" or code.definitions(name)):
        return lookup.holds_at(code, offset)
    others = list(islice(lookup.having(name), _FILES_TRIED))
    homes = [other for other in others if claim.test == "defined" and other.definitions(name)]
    if code and offset is not None and not homes:  # it is bound in a way that is no definition
        return lookup.holds_at(code, offset)
    if not others:
        return _gone(claim, lookup, within)
    if not is_there or (
        within.path.endswith("/") and lookup.key(within) not in lookup.paths.entries
    ):
        return ClaimVerdict("unclear", reason=f"{within} is gone")
    if len(homes) != 1:
        return failed(claim, f"{name} is no longer in {within}")
    now = lookup.place(homes[0].key, homes[0].definitions(name)[0].name)
    path = str(now._replace(symbol=None))
    spelled = path if "/" in claim.stated[0] else posixpath.basename(path)
    edit = Edit(claim.stated[0], path if spelled == claim.stated[0] else spelled)
    return ClaimVerdict(
        "fails", now, reason=f"{name} moved from {within} to {path}", successor=edit
    )


def _gone(claim: Claim, lookup: Lookup, was: Place | None, name: str = "") -> ClaimVerdict:
    code = lookup.code(lookup.key(was))
    new = _renamed(claim, code) if code else None
    if code is None or new is None:
        return failed(claim, f"{claim.subject} is gone")
    spelled = claim.quote.removesuffix(name or claim.subject) + new
    return failed(claim, f"{claim.subject} is now {spelled}", spelled, lookup.place(code.key, new))


def _renamed(claim: Claim, code: Code) -> str | None:
    """The one name that now stands where the claim's did, among the same tokens."""
    firsts: dict[str, int] = {}
    for match in re.finditer(
        r"[^\W\d][\w-]*" if "-" in claim.subject else r"[^\W\d]\w*", code.text
    ):
        firsts.setdefault(match[0], match.start())
    found = [name for name, at in firsts.items() if code.fingerprint(at, name) == claim.fingerprint]
    return found[0] if len(found) == 1 else None
