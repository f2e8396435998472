"""Claims that a manifest names a package or a toolchain, perhaps at a version.

`stated` is the version and the manifest's way of giving it. Under `versions` it is every version
of a toolchain that the project targets. `own` is the project's own version.
"""

import re
from dataclasses import replace
from functools import lru_cache

from brains.claims.lookup import Declared, Lookup
from brains.claims.manifests import PACKAGE, TOOLCHAINS, VERSION
from brains.claims.model import Claim, ClaimVerdict, failed
from brains.claims.search import ClaimSearch
from brains.claims.statements import Statement, Words

_NAME = re.compile(
    r"(?<![\w/@.-])(?:\.NET(?: Framework| Standard| Core)?|C#|@?[A-Za-z][\w-]*(?:[./][\w-]+){0,4})",
    re.ASCII,
)
_VERSION = r"v?(?P<version>\d{1,4}(?:\.\d{1,4}){0,3}(?:-[a-z]+[.\d]*(?<!\.))?)(?![\w%]|\.\d)"
_VERSION_AFTER = re.compile(
    r"[`*]*\s?(?:\(|@|:|CSS|version|(?:is )?pinned (?:to|at)|at least|>=?|≥|==?|\^|~=?|\s)"
    rf"{{0,4}}[`*]*{_VERSION}",
    re.ASCII,
)
_ANOTHER_VERSION = re.compile(rf"(?:,? and |,? or |, ?| ?/ ?| ?[-–] ?| to ){_VERSION}", re.ASCII)
_OWN_VERSION = re.compile(
    rf"(?i)(?<![\w.])(?=v\d)(?:{_VERSION})"
    r"|\bversion\b[*:` ]*(?:is )?`?(?=\d+\.\d)(?P<plain>[\w.-]*\w)"
)
_AFFIXES = re.compile(
    r"^(?:go|python|node)-|(?:-(?:go|js|rs|py|binary)|(?<=[a-z]{4})\d|(?<=[a-z]{6})css)+$"
)
_USE = re.compile(
    r"\b(?:uses?|using|used|with|via|by|runs?|needs?|requires?|depends on|built on|through)"
    r" [*`]*\Z|[^\x00-\x7f] ?\Z",
    re.IGNORECASE,
)
# Packages that are also words of prose, and count only where the sentence sets them off.
_ORDINARY_WORDS = frozenset(
    """
    access archive async attrs base benchmark bin bootstrap browser buffer build bytes cache cat
    check cli client click color colors command commander common compression config connect
    console context cookie copy core cors coverage cron crypto css csv data date debug deploy dev
    diff directories docker docs edition either env error errors events exp express file files
    find form format fs future futures git glob go graph hash hex history home hook hooks html
    http https i18n ignore image image index insta install is jobs jq json just keyring lint list
    lock log logging make markdown marked match mcp memory metrics migrate mime mock mod model ms
    name net next node notify oauth once open openai os package parse parser path pg plugin
    process prompts pty queue rand random react read regex request requests resolve responses
    retry rich run runtime schema sdk semver send serve server shell six sql start store stream
    string sync sys syntax table tar task temp term test testing tests text time timeout tmp toml
    tool tools tower tracing tree type types typing ui url user util utils uuid validate validator
    version watch web wheel which ws xml yaml zip
    """.split()  # noqa: SIM905
)


def find(search: ClaimSearch) -> None:
    statement = search.statement
    known = {alias for each in search.lookup.declared(PACKAGE) for alias in _aliases(each.name)}
    for words in statement.find(_NAME):
        if search.is_taken(words):
            continue
        spellings = words.text.lower(), re.sub(r"\.?js$", "", words.text.lower())  # Node.js
        name = next((each for each in spellings if _folded(each) in known), None)
        claim = Claim(
            kind="dependency",
            test="named",
            quote=words.text,
            starts=(words.start,),
            subject=name or words.text,
        )
        if name and _offer_versions(search, claim, words):
            search.take(words)
        elif name and _is_a_package(statement, words):
            search.offer(claim, take=True)
        elif not name and statement.denies(words) and _is_set_off(statement, words):
            search.offer(replace(claim, absent=True))
    for found in _OWN_VERSION.finditer(statement.text):
        group = "version" if found["version"] else "plain"
        words = Words(found[group], found.start(group))
        if "." in words.text and not search.is_taken(words):
            _offer_own(search, words)


def _offer_versions(search: ClaimSearch, claim: Claim, name: Words) -> bool:
    versions = []
    found = _VERSION_AFTER.match(search.statement.text, name.end)
    while found:
        versions.append(Words(found["version"], found.start("version")))
        found = _ANOTHER_VERSION.match(search.statement.text, found.end())
    held = False
    for version in versions[:12]:
        for each in _declarations(search.lookup, claim):
            if _agrees(version.text, each.value):
                stated = version.text, each.source
                at = replace(claim, test="version", quote=version.text, starts=(version.start,))
                held |= bool(search.offer(replace(at, stated=stated, place=each.place), take=True))
                break
    _offer_all_versions(search, claim)
    return held


def _offer_all_versions(search: ClaimSearch, name: Claim) -> None:
    """Several versions of one toolchain that are all that one manifest targets."""
    stated = [c for c in search.claims if c.test == "version" and c.subject == name.subject]
    if len(stated) > 1 and not search.statement.text[stated[-1].end :].startswith("+"):
        first, last = stated[0], stated[-1]
        is_range = re.fullmatch(r" ?[-–] ?| to ", search.statement.text[first.end : last.start])
        if not is_range:
            quote = search.statement.text[first.start : last.end]
            versions = (first.stated[1], *(claim.stated[0] for claim in stated))
            search.offer(replace(first, test="versions", quote=quote, stated=versions[::-1]))


def _offer_own(search: ClaimSearch, version: Words) -> None:
    is_history = re.search(
        r"(?i)\b(?:since|in|from|as of|before|until|added|removed|e\.g\.,?|like) [(`]?v?\Z"
        r"|--[\w-]+ v?\Z|\(v\Z",
        search.statement.before(version.start),
    )
    is_an_example = search.statement.in_code and "version" not in search.statement.text.lower()
    if is_history or is_an_example or search.statement.text[version.end :].startswith("+"):
        return
    for each in search.lookup.declared(VERSION):
        if each.value == version.text:
            claim = Claim(
                kind="dependency",
                test="own",
                quote=version.text,
                starts=(version.start,),
                subject=each.name,
                stated=(version.text, each.source),
                place=each.place,
            )
            search.offer(claim, take=True)
            return


def _is_set_off(statement: Statement, words: Words) -> bool:
    return not words.text.islower() or statement.span_around(words.start) == words


def _is_a_package(statement: Statement, words: Words) -> bool:
    if words.text in TOOLCHAINS and statement.is_code(words.start):
        return False  # a command runs whether or not a manifest pins its toolchain
    if _folded(words.text) not in _ORDINARY_WORDS and not words.text.isupper():
        return len(words.text) > 1
    span = statement.span_around(words.start)
    is_used = _USE.search(statement.before(words.start))
    ends_a_phrase = not re.match(
        r" (?!for|to|and|as|in|on)[a-z]", statement.text[words.end : words.end + 5]
    )
    return bool(is_used and (span == words or (not span and ends_a_phrase)))


def test(claim: Claim, lookup: Lookup) -> ClaimVerdict:
    name = claim.subject
    found = _declarations(lookup, claim)
    if claim.test == "named":
        return found[0].verdict if found else failed(claim, f"no manifest names {name} any more")
    if not found:
        return failed(claim, f"no manifest names {name} any more")
    found = [each for each in found if each.source == claim.stated[-1]] or found
    versions = list(dict.fromkeys(filter(None, (_version_in(each.value) for each in found))))
    if not versions:
        return ClaimVerdict("unclear", found[0].place, reason=f"no version of {name} is given now")
    if claim.test == "versions":
        stated = claim.stated[:-1]
        if all(any(_agrees(each, version) for each in stated) for version in versions):
            return found[0].verdict
        return failed(claim, f"{name} is now {', '.join(versions)}", place=found[0].place)
    for each in found:
        if _agrees(claim.stated[0], each.value):
            return each.verdict
    now = [_to_precision(version, claim.stated[0]) for version in versions]
    successor = now[0] if len(set(now)) == 1 else None
    shown = ", ".join(dict.fromkeys(each.value for each in found if each.value))
    return failed(claim, f"{name or 'the version'} is now {shown}", successor, found[0].place)


def _declarations(lookup: Lookup, claim: Claim) -> list[Declared]:
    """Those of the manifest where the claim was seen, for as long as that has any."""
    group = VERSION if claim.test == "own" else PACKAGE
    for manifest in (claim.place, None) if claim.place else (None,):
        found = [
            each
            for each in lookup.declared(group, manifest)
            if _folded(claim.subject) in _aliases(each.name) or claim.subject == each.name
        ]
        if found:
            return found
    return []


@lru_cache(maxsize=10_000)
def _aliases(name: str) -> tuple[str, ...]:
    """`cobra` for a Go module, `laravel` for `laravel/framework`, `sqlite` for `go-sqlite3`."""
    folded = re.sub(r"/v\d+$", "", _folded(name))
    *above, last = folded.split("/")
    is_scoped = name.startswith("@")
    is_main = last in (("core", "test", "cli") if is_scoped else ("core", "framework"))
    # `@playwright/test` is Playwright and `@biomejs/biome` is Biome, but `@types/node` is not Node.
    if not above or (is_scoped and not is_main and not above[-1].startswith(f"@{last}")):
        return folded, _AFFIXES.sub("", folded)
    short = above[-1].lstrip("@") if is_main else last
    return folded, f"{above[-1]}/{last}", short, _AFFIXES.sub("", short)


def _folded(name: str) -> str:
    return name.lower() if name.lower().startswith(".net") else re.sub(r"[_.]", "-", name.lower())


def _version_in(requirement: str) -> str | None:
    """The lowest version that a requirement allows."""
    found = re.search(r"(?<![<\d.])(?<!<=)(?<!< )\d+(?:\.\d+)*(?:-[a-z]+[.\d]*)?", requirement)
    return found[0] if found else None


def _agrees(stated: str, requirement: str) -> bool:
    """To the precision that was stated: "4" agrees with ^4.2.1."""
    alternatives = filter(None, map(_version_in, re.split(r"\|+", requirement)))
    return any(_to_precision(version, stated) == stated for version in alternatives)


def _to_precision(version: str, like: str) -> str:
    if "-" in like:
        return version
    parts = [*version.partition("-")[0].split("."), "0", "0", "0"]
    return ".".join(parts[: like.count(".") + 1])
