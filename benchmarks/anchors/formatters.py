"""A package is cited, then reformatted, then edited one token at a time.

The truth is that a formatter changes no code, and that each edit does. The tokens to edit are found
by Pygments, so that the product's own grammars have no say in them.
"""

import random
import re
import subprocess
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any, NamedTuple

from pygments.lexers import get_lexer_for_filename
from pygments.token import Comment, Keyword, Name, Number, Operator, String

from benchmarks.anchors.packages import Package
from benchmarks.anchors.trial import Tally, Trial, trial
from brains.anchors.evidence import HOLDS, Evidence
from brains.files.checkout import SourceFile
from brains.files.parsed import Symbol

COLUMNS = (
    *("Package", "Formatter", "Symbols", "False alarms", "Unknown", "File hash", "Text hash"),
    *("Files: alarms, unknown", "Ranges: alarms, unknown", "Edits", "Missed", "Unknown", "Refused"),
)
_RANGES = 200
_ROUNDS = 2
# Pygments takes some keywords and `%i` for names, and some comments among JSX attributes for code.
_KEYWORDS = {"as", "dyn", "get", "if", "infer", "is", "keyof", "mut", "set", "type", "where"}
_KEYWORDS |= {"expr", "ident", "item", "pat", "tt", "ty"}  # in Rust's macros
_NO_NAME_AFTER = re.compile(r"//|/\*|%$")
_LEXED_AS = {".h": ".cpp", "": ".sh", ".vue": ".ts", ".svelte": ".ts", ".astro": ".ts"}
# Comments that Pygments takes for strings.
_COMMENTS = {".ex": r'@doc (~\w)?("""[\s\S]*?"""|".*")', ".tf": r" # .*"}
_PAIRS = "== != === !== <= >= + - += -= ++ -- || && true false True False break continue and or"
_SWAPS = dict(zip(_PAIRS.split()[::2], _PAIRS.split()[1::2], strict=True))


class Edit(NamedTuple):
    ref: str
    at: int
    old: str
    new: str


def measure(package: Package) -> Tally:
    tally, chance = Tally(), random.Random(0)
    with trial() as product:
        product.put(package.fetch(), package.files())
        paths = sorted(path for path in product.tree.rglob("*") if path.is_file())
        for path in paths:
            path.write_text(package.disturb(path.read_text("utf-8")), "utf-8")
        product.ingest()
        before = product.files()
        symbols = product.cite(_texts(before), tally)
        files = product.cite((file.key.path for file in before if file.text.strip()), tally)
        ranges = product.cite(_ranges(before, chance), tally)

        # A formatter that has offences left to report exits with 1, as does one that gives up.
        ran = subprocess.run([*package.formatter, *paths], capture_output=True, text=True)
        if ran.stderr.strip():
            tally.note("formatter said", ran.stderr.strip()[:500])
        product.ingest()
        after = product.files()
        _compare_hashes(tally, before, after)
        held = {}
        for form, cited in (("symbol", symbols), ("file", files), ("range", ranges)):
            held |= _check_formatted(product, tally, form, cited)
        for _ in range(_ROUNDS):
            _check_edits(product, tally, after, held, chance)
    return tally


def row(package: Package, tally: Tally) -> list[object]:
    return [
        *(package.name, package.formatter_name, tally["symbol"]),
        *(tally["symbol alarm"], tally["symbol unknown"]),
        *(tally.share("file hash", "symbol"), tally.share("text hash", "symbol")),
        *(
            f"{tally[f'{f} alarm']}, {tally[f'{f} unknown']} of {tally[f]}"
            for f in ("file", "range")
        ),
        *(tally["edit"], tally["edit missed"], tally["edit unknown"], tally["refused"]),
    ]


def _texts(files: list[SourceFile]) -> dict[str, str]:
    texts: dict[str, str] = {}
    for file in files:
        for symbol in file.symbols:
            ref = f"{file.key.path}::{symbol.name}"
            texts[ref] = texts.get(ref, "") + file.text[symbol.start : symbol.end]
    return texts


def _ranges(files: list[SourceFile], chance: random.Random) -> list[str]:
    """One to six lines that start anywhere in a function, and so often cut through a statement."""
    starts = [
        (file.key.path, line, symbol.end_line)
        for file in files
        for lines in [file.text.split("\n")]
        for symbol in _functions(file)
        for line in range(symbol.start_line, symbol.end_line + 1)
        if re.search(r"\w", lines[line - 1])
    ]
    chosen = sorted(chance.sample(starts, min(_RANGES, len(starts))))
    return [f"{path}:{line}-{min(line + chance.randrange(6), last)}" for path, line, last in chosen]


def _functions(file: SourceFile) -> list[Symbol]:
    """Those that are not inside another. Terraform has blocks instead."""
    if file.key.path.endswith(".tf"):
        return list(file.symbols)
    found: list[Symbol] = []
    for symbol in sorted(file.symbols, key=lambda symbol: symbol.start):
        if symbol.kind in ("function", "method") and (not found or found[-1].end <= symbol.start):
            found.append(symbol)
    return found


def _compare_hashes(tally: Tally, before: list[SourceFile], after: list[SourceFile]) -> None:
    digests = {(file.key, file.digest) for file in after}
    rewritten = [file for file in before if (file.key, file.digest) not in digests]
    if not rewritten:
        raise RuntimeError(f"The formatter changed nothing. {tally.notes[-1:]}")
    old, new = _texts(rewritten), _texts(after)
    tally["file hash"] = len(old)
    tally["text hash"] = sum(text != new.get(ref) for ref, text in old.items())


def _check_formatted(
    product: Trial, tally: Tally, form: str, cited: dict[str, Evidence]
) -> dict[str, Evidence]:
    """Returns those that are still fresh: only they can show that an edit is noticed."""
    fresh = {}
    for ref, evidence in cited.items():
        tally[form] += 1
        verdict = product.check(evidence)
        if verdict.freshness == "fresh":
            fresh[ref] = evidence
        else:
            outcome = "unknown" if verdict.freshness == "unknown" else "alarm"
            tally.note(f"{form} {outcome}", f"{ref} ({verdict.reason})")
    return fresh


def _check_edits(
    product: Trial,
    tally: Tally,
    files: list[SourceFile],
    cited: dict[str, Evidence],
    chance: random.Random,
) -> None:
    """Edit one token in every function, for speed all at once.

    An edit that breaks the syntax can hide its neighbours, so each unknown is tried again alone.
    """
    batch = {file: list(_choose_edits(file, cited, chance)) for file in files}
    unknown = _try_edits(product, tally, batch, cited)
    while unknown:
        alone = {file: [edits.pop()] for file, edits in unknown.items()}
        for (edit,) in _try_edits(product, tally, alone, cited).values():
            tally["edit"] += 1
            tally.note("edit unknown", edit)
        unknown = {file: edits for file, edits in unknown.items() if edits}


def _try_edits(
    product: Trial, tally: Tally, batch: dict[SourceFile, list[Edit]], cited: dict[str, Evidence]
) -> dict[SourceFile, list[Edit]]:
    """Returns the edits whose verdict is unknown, and counts the others."""
    for file, edits in batch.items():
        text = file.text
        for _, at, old, new in reversed(edits):
            text = text[:at] + new + text[at + len(old) :]
        (product.tree / file.key.path).write_text(text, "utf-8")
    product.ingest()
    unknown: dict[SourceFile, list[Edit]] = {}
    for file, edits in batch.items():
        for edit in edits:
            freshness = product.check(cited[edit.ref]).freshness
            if freshness == "unknown":
                unknown.setdefault(file, []).append(edit)
                continue
            tally["edit"] += 1
            if freshness in HOLDS:
                tally.note("edit missed", edit)
    return unknown


def _choose_edits(
    file: SourceFile, cited: dict[str, Evidence], chance: random.Random
) -> Iterator[Edit]:
    possible = list(_edits(file))
    for symbol in _functions(file):
        ref = f"{file.key.path}::{symbol.name}"
        inside = [edit for edit in possible if symbol.start <= edit[0] < symbol.end]
        if inside and ref in cited:
            yield Edit(ref, *chance.choice(inside))


def _tokens(file: SourceFile) -> Iterator[tuple[int, Any, str]]:
    """Pygments does not know the markup of components, so it is given only their functions."""
    suffix = PurePath(file.key.path).suffix
    lexer = get_lexer_for_filename("a" + _LEXED_AS.get(suffix, suffix))
    is_component = _LEXED_AS.get(suffix) == ".ts"
    spans = [(s.start, s.end) for s in _functions(file)] if is_component else [(0, len(file.text))]
    code = re.sub(_COMMENTS.get(suffix, "(?!)"), lambda comment: " " * len(comment[0]), file.text)
    for start, end in spans:
        for at, kind, text in lexer.get_tokens_unprocessed(code[start:end]):
            yield start + at, kind, text


def _edits(file: SourceFile) -> Iterator[tuple[int, str, str]]:
    """Each name, number, string, operator and keyword that has a replacement of its own kind."""
    for at, kind, text in _tokens(file):
        if kind in Comment or kind in String.Doc or not file.text.startswith(text, at):
            continue
        if text in _KEYWORDS or _NO_NAME_AFTER.search(
            file.text, file.text.rfind("\n", 0, at) + 1, at
        ):
            continue
        if text in _SWAPS and (kind in Operator or kind in Keyword or kind in Name):
            if not (text == "+" and "+" in file.text[at - 1 : at + 2 : 2]):
                yield at, text, _SWAPS[text]
        elif kind in Name and kind not in Name.Builtin and text.isidentifier():
            yield at, text, text + "x"
        elif kind in Number and text.isdigit() and len(text) < 10:
            yield at, text, str(int(text) + 1)
        elif kind in String and (word := re.search(r"(?<![\\\w])[a-z]{3,}", text)):
            # One more space is the least edit of a string, and none of Ruby's `%w[a b]`.
            spaced = text.startswith(" ", word.end()) and kind not in String.Other
            yield at + word.start(), word[0], word[0] + (" " if spaced else "x")
