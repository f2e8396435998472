"""The members of a folder, a data file, a literal, an enum or a class, in each way of counting.

The names of the ways are stored in claims.
"""

import posixpath
import re
from collections import Counter
from itertools import islice

from brains.claims.code import Code, CodeToken
from brains.claims.lookup import Lookup, ownership
from brains.claims.manifests import collections
from brains.files.roots import FileKey, Place
from brains.index.terms import count_terms, split_identifier
from brains.languages import data

Members = dict[str, list[str]]  # by the way of counting

_TEST_FILE = re.compile(
    r"[._](?:test|spec)\.\w+$|(?:^|/)test_[^/]*\.py$|Tests?\.(?:java|cs|kt|php)$|\.bats$"
)
_TEST_CASE = re.compile(
    r"(?m)^\s*(?:(?:async )?def test_|func Test(?!Main)|(?:it|test)[ (]['\"`]|#\[(?:\w+::)?test\b"
    r"|@[Tt]est\b(?!\.)|\[(?:Fact|Test)\])"
)
_TABLE = re.compile(  # less those that a migration makes in passing
    r"(?i)\bcreate[ _]table (?:if not exists )?"
    r"""[:"`]?(\w+)(?<!_new|_old|_tmp)["`]?\s*(?:\(|,|do\b)"""
)
_GLUE = re.compile(r"(?:__init__|index|mod|base|README)\.\w+|\..*")
_ENDING = "ending in "
_MOST_FILES = 300  # that are read for one count


def things(noun: str, scope: Place | None = None) -> Place:
    """The owner of whatever is named for a noun, in a file, a folder or the whole first root."""
    return (scope or Place(None, ""))._replace(symbol=f"*{noun}")


def is_way_of(way: str, counted: str) -> bool:
    """What ends in "writer" is counted as "writers" only, since it might agree with any number."""
    word = way.removeprefix(_ENDING)
    return word == way or not count_terms(word).keys().isdisjoint(count_terms(counted))


def members_of(lookup: Lookup, owner: Place) -> Members:
    if owner.symbol == "*test":
        return _tests(lookup, owner)
    if owner.symbol == "*line of text":
        file = lookup.file(lookup.key(owner))
        return {"lines": file.text.splitlines()} if file else {}
    if owner.symbol and owner.symbol.startswith("*"):
        return _named_for(lookup, owner, owner.symbol[1:])
    if owner.symbol:
        for code in islice(lookup.having(owner.symbol, first=owner), 10):
            if found := _in_code(code, owner.symbol):
                return found | _subclasses(lookup, owner.symbol, found)
        return {}
    if owner.path.endswith("/"):
        return _in_folder(lookup, owner)
    file = lookup.file(lookup.key(owner)) if data.is_data(owner.path) else None
    return (lookup.parsed(collections, file) if file else None) or {}


def _tests(lookup: Lookup, scope: Place) -> Members:
    root, path = scope.key(lookup.roots)
    inside = [key for key in lookup.paths.keys if key.root == root and key.path.startswith(path)]

    def cases(keys: list[FileKey]) -> list[str]:
        files = filter(None, map(lookup.file, keys if len(keys) <= _MOST_FILES else ()))
        return [case for file in files for case in _TEST_CASE.findall(file.text)]

    keys = sorted(key for key in inside if _TEST_FILE.search(key.path))
    rust = [key for key in inside if key.path.endswith(".rs")]  # any of its files may have tests
    return {
        "files": [key.path for key in keys],
        "cases": cases(keys),
        "rust cases": cases(rust),
        "rust unit cases": cases([key for key in rust if "/tests/" not in f"/{key.path}"]),
        "rust integration cases": cases([key for key in rust if "/tests/" in f"/{key.path}"]),
    }


def _named_for(lookup: Lookup, scope: Place, noun: str) -> Members:
    """For "tool": files such as `a_tool.py`, types such as `ATool`, and each `@server.tool`."""
    root, path = scope.key(lookup.roots)
    stems = (
        posixpath.splitext(posixpath.basename(key.path))[0]
        for key in lookup.paths.keys
        if key.root == root and key.path.startswith(path) and noun in key.path.lower()
        if ownership(key.path) == "product"
    )
    found: Members = {"files": [s for s in stems if split_identifier(s)[1:][-1:] == [noun]]}
    patterns = {
        "types": rf"\b(?:class|struct|object) (?!Base|Abstract)(\w+){noun.title()}\b",
        "registrations": rf"(?mi)^\s*(?:@|#?\[)(?:\w+\.)*{noun}\b[^\n]*"
        rf"|\b(?:register|add)_?{noun}\((?!self)[^\n]*|\.{noun}\(\s*[\"'][^\n]*",
    }
    codes = [code for code in islice(lookup.mentioning(noun), _MOST_FILES) if code.is_source]
    # What a file must have for either, which is far quicker to look for.
    signs = noun.title(), *(f"{before}{noun}" for before in "@[._")
    for way, pattern in patterns.items():
        inside = (
            c
            for c in codes
            if c.key.path.startswith(path) and any(sign in c.file.text for sign in signs)
        )
        found[way] = [each for code in inside for each in code.all_of(pattern)]
    if noun == "table":
        schemas = (c for c in lookup.mentioning("create", "table") if c.key.path.startswith(path))
        created = (name for c in islice(schemas, _MOST_FILES) for name in _TABLE.findall(c.text))
        found["created"] = sorted(set(created))
    return found


def _in_folder(lookup: Lookup, folder: Place) -> Members:
    key = folder.key(lookup.roots)
    entries = [name for name in lookup.paths.entries.get(key, ()) if not name.startswith(".")]
    files = [name for name in entries if not name.endswith("/")]
    below = [file.path.removeprefix(key.path) for file in lookup.paths.files_in(key)]
    found = {
        "entries": entries,
        "modules": [name for name in entries if not _GLUE.fullmatch(name)],
        "folders": [name for name in entries if name.endswith("/")],
        "files": files,
        "files below": below,
    }
    extensions = Counter(posixpath.splitext(name)[1] for name in below)
    for extension in (each for each, _ in extensions.most_common(4) if each):
        found[f"{extension} files"] = [name for name in files if name.endswith(extension)]
        found[f"{extension} files below"] = [name for name in below if name.endswith(extension)]
    return found | _by_last_word([name.partition(".")[0] for name in found["modules"]])


def _by_last_word(names: list[str]) -> Members:
    """`json` and `xml` as the members that end in "writer", for `json_writer` and `XmlWriter`."""
    found: Members = {}
    for *before, last in filter(None, map(split_identifier, names)):
        if before and before != ["base"]:
            found.setdefault(_ENDING + last, []).append("_".join(before))
    return found


def _in_code(code: Code, name: str) -> Members:
    """The items of a literal, a union or an enum, or the members of a class."""
    for value in code.bindings(name):
        if len(items := _items(value)) > 1:
            return {"items": items}
    for offset in code.occurrences(name):
        declared = re.search(
            r"\b(enum|class|interface|trait|type)\s+\Z", code.text[max(0, offset - 20) : offset]
        )
        if declared and declared[1] == "enum":
            body = list(islice(code.tokens(code.text.find("{", offset)), 5000))
            return {"items": _items(body)}
        if declared:
            inside = [s for s in code.file.symbols if s.name.split(".")[-2:-1] == [name]]
            public = [symbol for symbol in inside if not symbol.short_name.startswith("_")]
            typed = re.findall(rf"(?m)^\s*(\w+)\s+{re.escape(name)}\s*=\s*(\S+)", code.text)  # Go
            heading = re.match(r"\(([\w\s,.]*)\)", code.text[offset + len(name) :][:2000])
            return {
                "items": [s.short_name for s in public if s.kind in ("constant", "variable")]
                or [value if value.startswith('"') else each for each, value in typed],
                "methods": [s.short_name for s in public if s.kind in ("method", "function")],
            } | _by_last_word(re.findall(r"\w+(?![\w.])", heading[1]) if heading else [])
    return {}


def _items(tokens: list[CodeToken]) -> list[str]:
    """The first string or name of each item in the outermost brackets, or in a union."""
    opening = next((at for at, t in enumerate(tokens) if t.type == "sign" and t.text == "="), -1)
    tokens = tokens[opening + 1 :] if tokens and tokens[0].text not in "[({" else tokens
    if all(token.type == "string" or token.text == "|" for token in tokens):
        return [token.text for token in tokens if token.type == "string"]
    runs: list[list[str]] = []  # one for each pair of brackets that may be the outermost
    depth, level, is_awaited = 0, 1, False
    for token, following in zip(tokens, [*tokens[1:], None], strict=True):
        sign = token.text if token.type == "sign" else ""
        if sign in ("(", "[", "{"):
            depth += 1
            wraps = depth == level + 1 and runs[-1] == [] and sign != "{" and level < 3
            if depth == level or (wraps and tokens[0].type == "word"):  # as in frozenset([…])
                level, is_awaited = depth, True
                runs.append([])
        elif sign in (")", "]", "}"):
            depth -= 1
            if depth < level and runs and len(runs[-1]) > 1:
                break
        elif sign == ";" and depth == level:
            break
        elif sign in (",", "#") and depth == level:
            is_awaited = sign == "," or is_awaited
        elif is_awaited and not sign and depth >= level and runs:
            is_an_attribute = depth > level and tokens[0].text == "{"
            if not is_an_attribute and not (following and following.text in (".", "::")):
                runs[-1].append(token.text)
                is_awaited = False
    return max(runs, key=len, default=[])


def _subclasses(lookup: Lookup, name: str, members: Members) -> Members:
    if "methods" not in members:
        return {}
    base = re.escape(name)
    heading = re.compile(
        rf"\bclass (\w+)[^{{\n]{{0,200}}?(?:[(:<,]|extends|implements)[^{{\n]{{0,200}}?\b{base}\b"
        rf"|\bimpl(?:<[^>]*>)? {base}(?:<[^>]*>)? for (\w+)"
    )
    found = (match for code in lookup.having(name) for match in heading.finditer(code.text))
    return {"subclasses": sorted({match[1] or match[2] for match in found})}
