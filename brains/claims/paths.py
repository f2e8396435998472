"""Claims that a path exists, or that a glob matches.

`subject` is the path as the text gives it. For an `exact` one, `within` is where it pointed, and
`stated` has the other places that it may mean. An `ending` is only the end of a path.
"""

import fnmatch
import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import unquote

from brains.claims.lookup import BUILD_OUTPUT, Lookup, ownership
from brains.claims.model import Claim, ClaimVerdict, failed
from brains.claims.search import ClaimSearch
from brains.claims.statements import Words
from brains.files.paths import key_of
from brains.files.roots import FileKey, Place
from brains.languages.table import is_source_code

_CHUNK = re.compile(r"""(?:(?!\]\()[^\s`"'“”‘’«»,;|<>=，。、；：！？（）「」『』【】…]){1,300}""")
_LINK = re.compile(r"\]\((?:<([^<>\n]{1,300})>|((?:[^\s()]|\([^\s()]*\)){1,300}))")
_BRACED_GLOB = re.compile(r"(?<![\w./*-])[\w./*-]{1,200}\{[\w,.-]{1,80}\}[\w./*-]{0,80}(?<!\.)")
_ASCII_RUN = re.compile(r"[!-~]+")
_SPACED = re.compile(r"(?: [^\s`,;]{1,80}){1,3}?(?:\.\w{1,8}\b|/)")
_INSIDE = re.compile(r"::.*|:\d+(?:[-–:]\d+)?$|#.*|(?<=\w):[A-Za-z_][\w.]*(?:\(\))?$")
_FILE_LIKE = re.compile(r"[^./]\.[A-Za-z]\w{0,11}$|(?:^|/)\.\w|/$|^[A-Za-z][a-z]+file$|^[A-Z]{6,}$")
PLACEHOLDER = re.compile(
    r"(?<![a-z])(?:foo|bar|baz|qux|x{3,}|x?yz|my|your|some|new|example|sample|name|specific|path/to"
    r"|n{3,}|yyyy)(?![a-z])|\.\.\.|\[\w+\]",
    re.IGNORECASE,
)
_SAYS_IT_IS_ABSENT = re.compile(
    r"\b(?:removed|deleted|renamed|moved|replace[ds]|former(?:ly)?|previous(?:ly)?|legacy|old|was"
    r"|no|not|never|don't|deprecated|creates?|created|generate[sd]?|if (?:present|it exists))\b",
    re.IGNORECASE,
)


def find(search: ClaimSearch) -> None:
    for words, is_marked in _candidates(search):
        if not search.is_taken(words):
            path = _normal(words.text)
            is_entry = words == search.statement.entry
            if is_entry or _FILE_LIKE.search(path) or (is_marked and "/" in path):
                _offer(search, words, path, may_be_an_ending=True)
            elif "/" in path:
                _offer(search, words, path, may_be_an_ending=False)


def unresolved(search: ClaimSearch) -> Iterator[Claim]:
    """The paths that named nothing, less placeholders and those that are said to be gone."""
    statement = search.statement
    links = {words.start for words in _links(search)}
    says_so = _SAYS_IT_IS_ABSENT.search(statement.text)
    taken = {at for claim in search.claims for at in range(claim.start, claim.end)}
    for words, _ in sorted(_candidates(search), key=lambda each: each[0].start):
        path = _normal(words.text)
        is_plain = re.fullmatch(r"[\w@./+~\[\]-]+", path) and _FILE_LIKE.search(path)
        is_path = words.start in links or ("/" in path.strip("/") and not says_so)
        if is_plain and is_path and taken.isdisjoint(range(words.start, words.end)):
            taken.update(range(words.start, words.end))
            places = [str(search.lookup.place(key)) for key in _spellings(search, path)]
            if places and not PLACEHOLDER.search(path):
                yield replace(_claim(words, path), stated=(*places, search.folder or "."))


def test(claim: Claim, lookup: Lookup) -> ClaimVerdict:
    seen = lookup.key(claim.place)
    if seen and _is_meant(claim, lookup, seen) and lookup.exists(seen):
        return ClaimVerdict("holds", claim.place)
    matches = _matches(claim, lookup)
    if claim.test == "ending":
        matches = _likeliest(claim, lookup, matches)
    if claim.test == "ending" and seen and (package := _package_from(lookup, seen)):
        # Deeper files of that name do not stand in for the one that was split up.
        depths = (key.path.count("/") for key in matches)
        if not claim.stated[0].endswith("/") and all(
            depth > seen.path.count("/") for depth in depths
        ):
            return moved_to(claim, lookup, package)
    for key in matches:
        files = lookup.paths.files_in(key) if key.path.endswith("/") else [key]
        if there := next(filter(lookup.exists, files), None):
            return ClaimVerdict("holds", lookup.place(there))
    if claim.test == "glob":
        return failed(claim, f"nothing matches {claim.subject} any more")
    now = _successor(claim, lookup)
    return moved_to(claim, lookup, now) if now else failed(claim, f"{claim.subject} is gone")


def moved_to(claim: Claim, lookup: Lookup, now: FileKey) -> ClaimVerdict:
    """The verdict on a path that is now another, which is suggested as the text would spell it."""
    place = lookup.place(now)
    left_out = meant(claim).rstrip("/").removesuffix(claim.subject.rstrip("/").lstrip("./"))
    spelled = str(place)
    if claim.subject.startswith("../"):
        spelled = posixpath.relpath(now.path, claim.stated[-1] if claim.stated else ".")
    elif "/" not in claim.subject.rstrip("/") and claim.test == "ending":
        spelled = posixpath.basename(now.path.rstrip("/")) + "/" * now.path.endswith("/")
    elif now.path.startswith(left_out):
        spelled = spelled.replace(left_out, "", 1)
    elif "/" not in claim.subject.rstrip("/"):  # an entry of a drawn tree has left its branch
        return failed(claim, f"{claim.subject} is now {place}", place=place)
    lead = re.match(r"\./|@(?![^/]*/)|/|", claim.quote)
    reason = f"{claim.subject} is now {place}"
    return failed(claim, reason, (lead[0] if lead else "") + spelled, place)


def meant(claim: Claim) -> str:
    """The whole path of the file or folder that the claim was seen to be about."""
    if claim.within or not claim.place:
        return claim.within.path if claim.within else claim.subject
    above, ending, _ = f"/{claim.place.path}".rpartition(f"/{claim.stated[0]}")
    return (above + ending)[1:]


def only_meaning(claim: Claim, lookup: Lookup) -> Place | None:
    """The file or folder of a claim that was just taken, unless the product has several such."""
    if claim.test != "ending":
        return claim.within
    keys = _likeliest(claim, lookup, lookup.paths.ending_in(claim.stated[0]))
    return lookup.place(keys[0]) if len(keys) == 1 else None


def _candidates(search: ClaimSearch) -> Iterator[tuple[Words, bool]]:
    """Longer spellings come before their parts. With each comes whether it is set off as code."""
    statement = search.statement
    if statement.entry:
        yield statement.entry, True
    yield from ((words, True) for words in _links(search))
    yield from ((_without_inside(words), True) for words in statement.marked)
    yield from ((words, True) for words in statement.find(_BRACED_GLOB))
    for chunk in statement.find(_CHUNK):
        if not re.search(r"[./\\]|file\b|[A-Z]{6}", chunk.text):
            continue
        if "/" in chunk.text and (spaced := _SPACED.match(statement.text, chunk.end)):
            yield Words(chunk.text + spaced[0], chunk.start), False
        runs = [] if chunk.text.isascii() else _ASCII_RUN.finditer(chunk.text)
        for piece in [chunk, *(Words(run[0], chunk.start + run.start()) for run in runs)]:
            for words in _trimmed(piece):
                yield words, statement.is_code(chunk.start)


def _links(search: ClaimSearch) -> Iterator[Words]:
    for link in _LINK.finditer(search.statement.text):
        target = link[link.lastindex or 0]
        skipped = len("mdc:") * target.startswith("mdc:")  # how Cursor links to a file
        yield _without_inside(Words(target[skipped:], link.start(link.lastindex or 0) + skipped))


def _trimmed(words: Words) -> Iterator[Words]:
    """With less and less of the punctuation and emphasis that may belong to the sentence."""
    seen = set()
    for leading, trailing in (("", ".:!?"), ("([{", ".:!?)]}"), ("([{*_", ".:!?)]}*_")):
        text = words.text.lstrip(leading)
        shorter = Words(text.rstrip(trailing), words.end - len(text))
        if "/..." in words.text:  # Go's way to say "and all below"
            shorter = Words(text.partition("/...")[0] + "/", shorter.start)
        is_emphasis = re.match(r"\*\*[^/]", shorter.text)
        if shorter.text and shorter not in seen and not is_emphasis:
            seen.add(shorter)
            yield _without_inside(shorter)


def _without_inside(words: Words) -> Words:
    return Words(_INSIDE.sub("", words.text), words.start)


def _normal(written: str) -> str:
    path = unquote(written) if "%" in written else written
    return path.replace("\\_", "_").replace("\\", "/").removeprefix("./")


def _claim(words: Words, path: str) -> Claim:
    return Claim(kind="path", test="exact", quote=words.text, starts=(words.start,), subject=path)


def _offer(search: ClaimSearch, words: Words, path: str, *, may_be_an_ending: bool) -> None:
    if not re.search(r"\w", path) or BUILD_OUTPUT.match(path):  # it may be ignored tomorrow
        return
    claim = _claim(words, path)
    lookup = search.lookup
    if "*" in path:
        if path.count("*") <= 6:
            search.offer(replace(claim, test="glob"), take=True)
        return
    spellings = _spellings(search, path)
    others = (*(str(lookup.place(key)) for key in spellings), search.folder or ".")
    for key in () if _only_names_a_file(search, words, path) else spellings:
        for meant in _as_file_or_folder(key.path):
            there = FileKey(key.root, meant)
            # The claim holds through any spelling, so `within` must be the one that is there.
            is_there = there in lookup.paths.keys or there in lookup.paths.entries
            exact = replace(claim, within=lookup.place(there), stated=others)
            if is_there and _offer_with_rivals(search, exact):
                return
    for ending in _tails(search, words, path) if may_be_an_ending else ():
        for meant in _as_file_or_folder(ending):
            if _offer_with_rivals(search, replace(claim, test="ending", stated=(meant,))):
                return
    if spellings and _FILE_LIKE.search(path) and search.statement.denies(words):
        within = lookup.place(spellings[-1])
        if path.endswith("/"):
            within = within._replace(path=within.path + "/")
        search.offer(replace(claim, within=within, stated=others, absent=True), take=True)


def _only_names_a_file(search: ClaimSearch, words: Words, path: str) -> bool:
    """Whether it says nothing of where a source file is, as a command, a link or a tree would."""
    statement = search.statement
    is_in_prose = not statement.in_code and statement.span_around(words.start) in (None, words)
    is_placed = words == statement.entry or statement.before(words.start).endswith("](")
    is_bare = words.text == path and not re.search("[/@]", path)
    return is_bare and is_source_code(path) and is_in_prose and not is_placed


def _offer_with_rivals(search: ClaimSearch, claim: Claim) -> bool:
    """The fingerprint counts the paths of that name: another of them is no successor later."""
    path = claim.within.path if claim.within else claim.stated[0]
    name = posixpath.basename(path.rstrip("/")) + "/" * path.endswith("/")
    named = search.lookup.paths.by_name.get(name)
    return bool(named and search.offer(replace(claim, fingerprint=str(len(named))), take=True))


def _as_file_or_folder(path: str) -> list[str]:
    return [path] if path.endswith("/") else [path, f"{path}/"]


def _spellings(search: ClaimSearch, path: str) -> list[FileKey]:
    """Where a path may point: below a drawn tree's folder, the text's own folder, or the root."""
    paths = [path]
    if path.startswith("@"):  # how Claude Code and Cursor include a file
        paths.append(path[1:])
    if path.startswith("/") and "." in posixpath.basename(path):  # not a URL's route
        paths.append(path.lstrip("/"))
    parent = search.statement.parent if search.statement.entry else ""
    if parent and search.statement.entry and path == _normal(search.statement.entry.text):
        # The top of a drawn tree is often the repository's own name.
        paths = [parent + path, parent.partition("/")[2] + path]
    joined = [posixpath.join(folder, each) for folder in (search.folder, "") for each in paths]
    keys = (key_of(search.lookup.roots, each) for each in joined)
    return list(dict.fromkeys(key for key in keys if key and key.path != "."))


def _tails(search: ClaimSearch, words: Words, path: str) -> list[str]:
    """The longest first: the folders of a drawn tree tell which of several files is meant."""
    above = search.statement.parent.split("/")[:-1] if words == search.statement.entry else []
    tails = ["/".join([*above[skipped:], path]) for skipped in range(len(above) + 1)]
    return [] if path.startswith(("/", "~", "..")) else tails


def _is_meant(claim: Claim, lookup: Lookup, file: FileKey) -> bool:
    """Whether this file shows that the claim holds."""
    if claim.test == "glob":
        return bool(_glob(claim.subject).match(f"/{file.path}"))
    wanted = f"/{claim.within.path if claim.within else claim.stated[0]}"
    path = f"/{file.path}"
    if claim.within:
        return path.startswith(wanted) if wanted.endswith("/") else path == wanted
    return wanted in path if wanted.endswith("/") else path.endswith(wanted)


def _matches(claim: Claim, lookup: Lookup) -> list[FileKey]:
    if claim.test == "glob":
        glob = _glob(claim.subject)
        return sorted(key for key in lookup.paths.keys if glob.match(f"/{key.path}"))
    if claim.within is None:
        return lookup.paths.ending_in(claim.stated[0])
    others = (key_of(lookup.roots, path) for path in claim.stated[:-1])
    return [
        claim.within.key(lookup.roots),
        *(FileKey(k.root, path) for k in others if k for path in _as_file_or_folder(k.path)),
    ]


def _likeliest(claim: Claim, lookup: Lookup, namesakes: list[FileKey]) -> list[FileKey]:
    """The product's come first. Those of tests and docs do not stand in for one of the product."""
    own = [key for key in namesakes if is_in_product(key.path)]
    others = [key for key in namesakes if not is_in_product(key.path)]
    if claim.place and is_in_product(meant(claim)):
        moved = _successor(claim, lookup)
        others = [key for key in others if key == moved]
    return own + others


def is_in_product(path: str) -> bool:
    """Whether a file or folder lies among the product's code, whatever it holds itself."""
    return ownership(f"{posixpath.dirname(path)}/") == "product"


def _glob(pattern: str) -> re.Pattern[str]:
    """It may start in any folder, and a folder that it matches is shown by a file in it."""
    whole = "*/" + pattern.lstrip("/").replace("**/", "*") + "*" * pattern.endswith("/")
    if braces := re.fullmatch(r"([^{}]*)\{([^{}]*)\}([^{}]*)", whole):
        choices = (braces[1] + each + braces[3] for each in braces[2].split(","))
        return re.compile("|".join(map(fnmatch.translate, choices)))
    return re.compile(fnmatch.translate(whole))


def _package_from(lookup: Lookup, file: FileKey) -> FileKey | None:
    package = FileKey(file.root, posixpath.splitext(file.path)[0] + "/")
    return package if package in lookup.paths.entries and ownership(file.path) else None


def _successor(claim: Claim, lookup: Lookup) -> FileKey | None:
    """The package that a file became, or the only path of a name that was the only one before."""
    was = claim.within or claim.place
    if was is None:
        return None
    key = FileKey(was.key(lookup.roots).root, meant(claim))
    is_folder = key.path.endswith("/")
    if not is_folder and (package := _package_from(lookup, key)):
        return package
    name = posixpath.basename(claim.subject.rstrip("/")) + "/" * is_folder
    named = lookup.paths.by_name.get(name, [])
    if len(named) != 1 or claim.fingerprint != "1":
        return None
    if is_folder and claim.place:  # a folder is known by what it held
        held = posixpath.basename(claim.place.path)
        files = lookup.paths.files_in(named[0])
        return named[0] if any(posixpath.basename(file.path) == held for file in files) else None
    return named[0]
