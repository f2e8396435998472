"""`gardener check`: the outdated lines of instruction files. It needs no daemon."""

from __future__ import annotations

import gc
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from brains.errors import DiskFull, InvalidInput
from gardener.cli.output import one_line, plain

if TYPE_CHECKING:
    from brains.anchors.evidence import CodeChange
    from brains.files.checkout import Checkout
    from brains.instructions.check import FileReport, Instructions, LineFinding
    from brains.instructions.saved import SavedClaims

_SAVED_FOR_S = 30 * 24 * 3600


class Format(StrEnum):
    TEXT = "text"
    GITHUB = "github"
    JSON = "json"


class _Result(NamedTuple):
    top: Path
    finding: LineFinding
    change: CodeChange
    fixed: bool


def check(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PATH]...",
            help="Markdown files, or folders to search. By default, the whole repository.",
        ),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Fail also on cited code that was merely edited.")
    ] = False,
    accept: Annotated[
        bool, typer.Option("--accept", help="Record that the lines found are still true.")
    ] = False,
    fix: Annotated[bool, typer.Option("--fix", help="Apply the suggestions to the files.")] = False,
    base: Annotated[
        str | None,
        typer.Option(
            "--base", metavar="REF", help="Report only what went wrong since this branch."
        ),
    ] = None,
    diff: Annotated[bool, typer.Option("--diff", help="Show how the cited code changed.")] = False,
    output: Annotated[
        Format, typer.Option("--format", help="`github` prints workflow annotations.")
    ] = Format.TEXT,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
) -> None:
    """List the lines of AGENTS.md, CLAUDE.md and their like that are no longer true."""
    if accept and (fix or base is not None):
        raise InvalidInput("--accept cannot be combined with --fix or --base.")
    gc.set_threshold(200_000)  # reading history makes millions of objects, and next to no cycles
    as_json = as_json or output is Format.JSON
    warns = strict or as_json or accept
    files: list[str] = []
    results: list[_Result] = []
    for top, chosen in _by_tree(paths or []).items():
        checkout, instructions, reports = _check_tree(
            top, chosen, edits=warns or diff, base=base, shared_only=accept or base is not None
        )
        files += [report.key.path for report in reports]
        for report in reports:
            fixed = _fix(top, report) if fix else set()
            for finding in (each for each in report.open if warns or each.fails):
                with_commit = diff or strict or finding.fails
                change = instructions.explain(checkout, finding, with_commit=with_commit)
                results.append(_Result(top, finding, change, finding.line in fixed))
        if accept:
            _accept(top, reports)
    failing = [r for r in results if not (accept or r.fixed) and (strict or r.finding.fails)]
    if as_json:
        entries = [_as_json(result, result in failing) for result in results if not result.fixed]
        listed = {"findings": [], "accepted": entries} if accept else {"findings": entries}
        if fix:
            listed["fixed"] = [_as_json(result, False) for result in results if result.fixed]
        typer.echo(json.dumps({"files": files, **listed, "failures": len(failing)}, indent=2))
    else:
        for result, following in zip_longest(results, results[1:]):
            level = "accepted" if accept else "fixed" if result.fixed else "error"
            if output is Format.GITHUB:
                typer.echo(_as_annotation(result, level))
            else:
                typer.echo(
                    _as_text(
                        result,
                        level,
                        with_diff=diff,
                        is_last=_line_of(result) != _line_of(following),
                    )
                )
        typer.echo(_summary(len(files), results, failing, accept=accept), err=True)
    if failing:
        raise typer.Exit(1)


def _by_tree(paths: list[Path]) -> dict[Path, list[Path]]:
    """The paths under the top of their repository, or under the folder that stands in for one.

    A file that is in no repository is checked against the one that the command runs in.
    """
    from brains.files.git import Repository

    here = Path.cwd().resolve()
    trees: dict[Path, list[Path]] = {}
    for given in paths or [here]:
        if not given.is_file() and not given.is_dir():
            raise InvalidInput(f"There is no file or folder {given}.")
        path = given.resolve()
        folder = path if path.is_dir() else path.parent
        repository = Repository.containing(folder)
        if repository is None and path.is_file():
            repository = Repository.containing(here)
        top = repository.top if repository else here if folder.is_relative_to(here) else folder
        trees.setdefault(top, []).append(path if paths else top)
    return trees


def _check_tree(
    top: Path, paths: list[Path], *, edits: bool, base: str | None, shared_only: bool
) -> tuple[Checkout, Instructions, list[FileReport]]:
    """`shared_only`: no note that is outside the tree or ignored, and so is in no commit."""
    from brains.anchors.checkouts import Readings, WorkTree
    from brains.files.notes import NOTE_FOLDERS, note_files
    from brains.files.roots import FileKey, Root
    from brains.instructions.check import Instructions
    from brains.instructions.files import instruction_files

    root, readings = Root(top.name, top), Readings()
    checkout = WorkTree([root], readings)
    named = (p.relative_to(top) if p.is_relative_to(top) else p for p in paths if p.is_file())
    chosen = {FileKey(root.name, path.as_posix()): frozenset[str]() for path in named}
    globs, folders = _added_by_settings(top)
    notes = (FileKey(root.name, path) for path in note_files(top, [*NOTE_FOLDERS, *folders]))
    found = {key: frozenset[str]() for key in notes if not shared_only or key in checkout.paths()}
    chosen |= {
        key: clients
        for key, clients in (found | instruction_files(checkout, globs)).items()
        if top in paths or any((top / key.path).is_relative_to(path) for path in paths)
    }
    with _saved_claims(top) as saved:
        instructions = Instructions(readings, saved)
        reports = instructions.check(checkout, dict(sorted(chosen.items())), edits=edits, base=base)
    return checkout, instructions, reports


@contextmanager
def _saved_claims(top: Path) -> Iterator[SavedClaims]:
    """The tree's, from the cache folder and back. A check that cannot use that is only slower."""
    from brains.anchors.comparing import digest_of
    from brains.instructions.saved import SavedClaims
    from gardener.home import Home, write_private

    indexes = Home.from_environment().indexes
    file = indexes / f".check-{digest_of(ascii(top))}.json"  # no brain's name starts with a dot
    text = ""
    with suppress(OSError, ValueError):
        text = file.read_text()
    saved = SavedClaims(top, text)
    yield saved
    if saved.has_news:
        with suppress(OSError, ValueError, DiskFull):
            for folder in (indexes.parent, indexes):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_private(file, saved.to_text())
            for other in indexes.glob(".check-*.json"):  # their trees may be long gone
                if other.stat().st_mtime < time.time() - _SAVED_FOR_S:
                    other.unlink()


def _fix(top: Path, report: FileReport) -> set[int]:
    from brains.instructions.files import replace_lines

    changes = {each.line: (each.text, each.suggestion) for each in report.open if each.suggestion}
    return replace_lines(top / report.key.path, changes) if changes else set()


def _accept(top: Path, reports: list[FileReport]) -> None:
    from brains.instructions.accepted import write_accepted

    entries = (finding.acceptance for report in reports for finding in report.findings)
    write_accepted(top, [report.key.path for report in reports], entries)


def _added_by_settings(top: Path) -> tuple[list[str], list[str]]:
    """For the brains of this tree: instruction files as patterns from its top, and note folders."""
    from brains.files.notes import NOTE_FOLDERS
    from gardener.home import Home

    path = Home.from_environment().settings
    if not path.exists():
        return [], []
    from gardener.settings import load_settings

    settings = load_settings(path)
    globs, folders = [], []
    for brain in map(settings.effective, settings.brains):
        roots = [root.path.resolve() for root in brain.named_roots()]
        for root in (each for each in roots if each.is_relative_to(top)):
            globs += [_below(root.relative_to(top).as_posix(), glob) for glob in brain.instructions]
        if roots[0].is_relative_to(top):
            named = (*NOTE_FOLDERS, *brain.notes)
            folders += [str(roots[0] / os.path.expanduser(each)) for each in named]
    return globs, folders


def _below(folder: str, glob: str) -> str:
    if folder == ".":
        return glob
    negation, pattern = ("!", glob[1:]) if glob.startswith("!") else ("", glob)
    depth = "" if "/" in pattern.rstrip("/") else "**/"
    return f"{negation}/{folder}/{depth}{pattern.lstrip('/')}"


def _message(result: _Result) -> str:
    change = result.change
    message = result.finding.message
    if change.diff and result.finding.now and result.finding.kind == "changed":
        message += f", +{change.added} -{change.removed} lines"
    if change.commit:
        message += f" ({change.commit[:8]}: {change.subject})"
    return one_line(message)


def _line_of(result: _Result | None) -> object:
    return result and (result.top, result.finding.path, result.finding.line)


def _as_text(result: _Result, level: str, *, with_diff: bool, is_last: bool) -> str:
    """A suggestion is for the whole line, so it follows the line's last finding."""
    path = one_line(os.path.relpath(result.top / result.finding.path))
    diff = result.change.diff.splitlines() if with_diff else []
    lines = [f"{path}:{result.finding.line}: {level}: {_message(result)}"]
    if result.finding.suggestion and is_last:
        label = "now" if result.fixed else "suggestion"
        lines.append(f"    {label}: {one_line(result.finding.suggestion.strip())}")
    return "\n".join(lines + [f"    {plain(line)}" for line in diff])


def _as_annotation(result: _Result, level: str) -> str:
    path = one_line(result.finding.path).replace("%", "%25")
    path = path.replace(":", "%3A").replace(",", "%2C")
    place = f"file={path},line={result.finding.line},title=Stale citation"
    message = _message(result).replace("%", "%25")
    if suggestion := result.finding.suggestion:
        message += "%0ASuggestion: " + one_line(suggestion.strip()).replace("%", "%25")
    return f"::{level if level == 'error' else 'notice'} {place}::{message}"


def _as_json(result: _Result, fails: bool) -> dict[str, object]:
    _, finding, change, _ = result
    return {
        "path": finding.path,
        "line": finding.line,
        "ref": finding.ref,
        "kind": finding.kind,
        "severity": "error" if fails else "warning",
        "message": finding.message,
        "lost": finding.lost,
        "now": finding.now and {"path": finding.now.path, "symbol": finding.now.symbol},
        "baseline": finding.baseline,
        "commit": change.commit,
        "diff": change.diff,
        "suggestion": finding.suggestion,
    }


def _summary(files: int, results: list[_Result], failing: list[_Result], *, accept: bool) -> str:
    if not files:
        return "No instruction files found. To check another Markdown file, name it."
    checked = f"Checked {_count(files, 'file')}"
    if not results:
        return f"{checked}: nothing is stale."
    if accept:
        from brains.instructions.accepted import FILE_NAME

        return f"{checked}: accepted {_count(len(results), 'finding')}. Commit {FILE_NAME}."
    fixed = {_line_of(result) for result in results if result.fixed}
    counts = f"fixed {_count(len(fixed), 'line')}, " * bool(fixed) + _count(len(failing), "error")
    if not failing:
        return f"{checked}: {counts}."
    can_fix = any(result.finding.suggestion for result in failing)
    return (
        f"{checked}: {counts}. Fix the lines{' (`--fix` applies the suggestions)' * can_fix},"
        " or run `gardener check --accept` if they are still true."
    )


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
