"""`import` and `export`."""

import os
import sys
import tempfile
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from brains.errors import InvalidInput
from brains.files.text import decode
from brains.memory.transfer.model import NOTE_SUFFIXES
from gardener.cli.common import BrainOption, JsonOption, OperatorOption, Remote, as_caller
from gardener.cli.output import one_line, plain, plural, print_json, say


def import_(
    paths: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Files, or folders of Markdown notes.")
    ],
    format: Annotated[
        str | None,
        typer.Option(help="gardener, plur, mem0, mcp or notes. By default it is recognised."),
    ] = None,
    scope: Annotated[str, typer.Option(help="project, global or private.")] = "project",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would happen, and write nothing.")
    ] = False,
    brain: BrainOption = None,
    operator: OperatorOption = False,
    as_json: JsonOption = False,
) -> None:
    """Bring in memories from PLUR, mem0, the MCP memory server, notes or a Gardener export."""
    files = [file for path in paths for file in _read(path)]
    body = {"files": files, "format": format, "scope": scope, "dry_run": dry_run}
    report = Remote(as_caller(operator), brain).call("POST", "import", body=body)
    if as_json:
        print_json(report)
    else:
        _show(report)


def export(
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="By default, standard output."),
    ] = None,
    format: Annotated[
        str | None, typer.Option(help="jsonl, or markdown (the default for a FILE named *.md).")
    ] = None,
    brain: BrainOption = None,
    operator: OperatorOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write the project's memories as JSON Lines that round-trip, or as Markdown for reading."""
    format = format or ("markdown" if output and _is_note(output.name) else "jsonl")
    answer = Remote(as_caller(operator), brain).call("GET", "export", format=format)
    if output:
        _write(output, answer.pop("text"))
    if as_json:
        print_json(answer)
    elif output:
        say(f"Wrote {output}.")
    else:
        text = plain(answer["text"]) if sys.stdout.isatty() else answer["text"]
        sys.stdout.buffer.write(text.encode())
    if not answer["complete"]:
        print(
            "This is only what an agent may read. For all of it, add --operator.", file=sys.stderr
        )


def _is_note(name: str) -> bool:
    return name.lower().endswith(NOTE_SUFFIXES)


def _read(path: Path) -> list[dict[str, str]]:
    try:
        if not path.is_dir():
            return [_file(path, path.name)]
        notes = [_file(note, note.relative_to(path).as_posix()) for note in _notes_in(path)]
    except OSError as error:
        raise InvalidInput(
            f"Cannot read {error.filename or path}: {error.strerror}. Nothing was imported."
        ) from None
    if not notes:
        raise InvalidInput(f"{path} holds no Markdown notes.", "Name the file to import.")
    return notes


def _notes_in(folder: Path) -> list[Path]:
    """Hidden folders hold an editor's settings and its trash."""

    def fail(error: OSError) -> None:
        raise error

    notes = []
    for parent, folders, names in os.walk(folder, onerror=fail):
        folders[:] = [name for name in folders if name[0] != "." and name != "node_modules"]
        notes += [Path(parent, name) for name in names if _is_note(name) and name[0] != "."]
    return sorted(note for note in notes if note.is_file())


def _file(path: Path, name: str) -> dict[str, str]:
    return {
        "name": os.fsencode(name).decode(errors="replace"),
        "text": decode(path.read_bytes()),
        "modified_at": datetime.fromtimestamp(path.stat().st_mtime, UTC).isoformat(),
    }


def _write(path: Path, text: str) -> None:
    """An earlier export is replaced only by a whole one, which only its owner can read."""
    try:
        if path.exists() and not path.is_file():  # a device or a pipe
            path.write_bytes(text.encode())
            return
        target = path.resolve()
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            draft = Path(scratch, target.name)
            draft.touch(0o600)
            draft.write_bytes(text.encode())
            draft.replace(target)
    except OSError as error:
        raise InvalidInput(f"Cannot write {path}: {error.strerror}.") from None


def _show(report: dict[str, Any]) -> None:
    for row in report["rows"]:
        if row["reason"]:
            result = (
                row["status"] if row["result"] == "imported" and row["status"] else row["result"]
            )
            known = f" ({row['id']})" if row["id"] else ""
            line = one_line(f"{row['where']}: {result}{known}: {row['reason']}")
            say(line, "dim" if result == "duplicate" else None)
    verb = "Would import" if report["dry_run"] else "Imported"
    say(
        f"{verb} {report['imported']:,} of {plural(len(report['rows']), 'row')}: "
        f"{report['duplicates']:,} already here, {report['skipped']:,} skipped.",
        "bold",
    )
    statuses = Counter(row["status"] for row in report["rows"] if row["result"] == "imported")
    waiting = statuses["pending"] + statuses["quarantined"]
    if waiting and not report["dry_run"]:
        say(f"Waiting for a person, in `gardener review`: {waiting:,}.")
