"""`gardener check`: stale citations in instruction files, found without a daemon."""

from __future__ import annotations

import json
import os
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from brains.errors import InvalidInput
from gardener.cli.output import one_line, plain

if TYPE_CHECKING:
    from brains.anchors.evidence import CodeChange
    from brains.instructions.check import LineFinding


class Format(StrEnum):
    TEXT = "text"
    GITHUB = "github"
    JSON = "json"


class _Result(NamedTuple):
    top: Path
    finding: LineFinding
    change: CodeChange


def check(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PATH]...",
            help="Markdown files, or folders to search. By default, the whole repository.",
        ),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Fail also on cited code that merely changed.")
    ] = False,
    accept: Annotated[
        bool, typer.Option("--accept", help="Record that the lines found are still true.")
    ] = False,
    diff: Annotated[bool, typer.Option("--diff", help="Show how the cited code changed.")] = False,
    output: Annotated[
        Format, typer.Option("--format", help="`github` prints workflow annotations.")
    ] = Format.TEXT,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
) -> None:
    """List stale citations in AGENTS.md, CLAUDE.md and other instruction files."""
    files: list[str] = []
    results: list[_Result] = []
    for top, chosen in _by_tree(paths or []).items():
        checked, found = _check_tree(top, chosen, accept=accept, thorough=diff or strict)
        files += checked
        results += found
    failing = [r for r in results if not accept and (strict or r.finding.fails)]
    if as_json or output is Format.JSON:
        entries = [_as_json(result, result in failing) for result in results]
        listed = {"findings": [], "accepted": entries} if accept else {"findings": entries}
        typer.echo(json.dumps({"files": files, **listed, "failures": len(failing)}, indent=2))
    else:
        for result in results:
            level = "accepted" if accept else "error" if result in failing else "warning"
            if output is Format.GITHUB:
                typer.echo(_as_annotation(result, level))
            else:
                typer.echo(_as_text(result, level, with_diff=diff))
        typer.echo(_summary(len(files), len(results), len(failing), accept=accept), err=True)
    if failing:
        raise typer.Exit(1)


def _by_tree(paths: list[Path]) -> dict[Path, list[Path]]:
    """The paths under the top of their repository, or under the folder that stands in for one."""
    from brains.files.git import Repository

    here = Path.cwd().resolve()
    trees: dict[Path, list[Path]] = {}
    for given in paths or [here]:
        if not given.is_file() and not given.is_dir():
            raise InvalidInput(f"There is no file or folder {given}.")
        path = given.resolve()
        folder = path if path.is_dir() else path.parent
        repository = Repository.containing(folder)
        top = repository.top if repository else here if folder.is_relative_to(here) else folder
        trees.setdefault(top, []).append(path if paths else top)
    return trees


def _check_tree(
    top: Path, paths: list[Path], *, accept: bool, thorough: bool
) -> tuple[list[str], list[_Result]]:
    from brains.anchors.checkouts import WorkTree
    from brains.files.roots import FileKey, Root
    from brains.instructions.accepted import write_accepted
    from brains.instructions.check import Instructions
    from brains.instructions.files import instruction_files

    root = Root(top.name, top)
    checkout = WorkTree([root])
    chosen = {FileKey(root.name, p.relative_to(top).as_posix()) for p in paths if p.is_file()}
    chosen.update(
        key
        for key in instruction_files(checkout, _extra_globs(top))
        if any((top / key.path).is_relative_to(path) for path in paths)
    )
    files = sorted(chosen)
    instructions = Instructions()
    found = instructions.check(checkout, files)
    names = [key.path for key in files]
    if accept:
        write_accepted(top, names, (finding.acceptance for finding in found))
    return names, [
        _Result(
            top,
            finding,
            instructions.explain(checkout, finding, with_commit=thorough or finding.fails),
        )
        for finding in found
        if not finding.accepted
    ]


def _extra_globs(top: Path) -> list[str]:
    """What the settings add for the brains of this tree, as patterns from its top."""
    from gardener.home import Home

    path = Home.from_environment().settings
    if not path.exists():
        return []
    from gardener.settings import load_settings

    settings = load_settings(path)
    return [
        _below(root.path.resolve().relative_to(top).as_posix(), glob)
        for brain in map(settings.effective, settings.brains)
        for root in brain.named_roots()
        if root.path.resolve().is_relative_to(top)
        for glob in brain.instructions
    ]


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


def _as_text(result: _Result, level: str, *, with_diff: bool) -> str:
    path = one_line(os.path.relpath(result.top / result.finding.path))
    diff = result.change.diff.splitlines() if with_diff else []
    lines = [f"{path}:{result.finding.line}: {level}: {_message(result)}"]
    return "\n".join(lines + [f"    {plain(line)}" for line in diff])


def _as_annotation(result: _Result, level: str) -> str:
    path = one_line(result.finding.path).replace("%", "%25")
    path = path.replace(":", "%3A").replace(",", "%2C")
    place = f"file={path},line={result.finding.line},title=Stale citation"
    command = "notice" if level == "accepted" else level
    return f"::{command} {place}::{_message(result).replace('%', '%25')}"


def _as_json(result: _Result, fails: bool) -> dict[str, object]:
    _, finding, change = result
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
    }


def _summary(files: int, findings: int, failures: int, *, accept: bool) -> str:
    if not files:
        return "No instruction files found. To check another Markdown file, name it."
    checked = f"Checked {_count(files, 'file')}"
    if not findings:
        return f"{checked}: nothing is stale."
    if accept:
        from brains.instructions.accepted import FILE_NAME

        return f"{checked}: accepted {_count(findings, 'citation')}. Commit {FILE_NAME}."
    return (
        f"{checked}: {_count(failures, 'error')}, {_count(findings - failures, 'warning')}."
        " Fix the lines, or run `gardener check --accept` if they are still true."
    )


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
