"""The `import` and `export` commands."""

import os
import sys
import tempfile
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from brains.errors import InvalidInput
from brains.files.notes import NOTE_SUFFIXES
from brains.files.text import decode
from gardener.cli.invocation import (
    Invocation,
    as_caller,
)
from gardener.cli.output import (
    Json,
    one_line,
    plain,
    print_json,
    say,
    warn,
)
from gardener.wording import plural


@as_caller
def import_(
    run: Invocation,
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
) -> None:
    """Bring in memories from PLUR, mem0, the MCP memory server, notes or a Gardener export."""
    files = [file for path in paths for file in _read(path)]
    answer = run.brain.post("import", files=files, format=format, scope=scope, dry_run=dry_run)
    run.report(answer, _print_import)


@as_caller
def export(
    run: Invocation,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="By default, standard output."),
    ] = None,
    format: Annotated[
        str | None, typer.Option(help="jsonl, or markdown (the default for a FILE named *.md).")
    ] = None,
) -> None:
    """Write the project's memories as JSON Lines that round-trip, or as Markdown for reading."""
    format = format or ("markdown" if output and _is_note(output.name) else "jsonl")
    answer = run.brain.get("export", format=format)
    if output:
        _write(output, answer.pop("text"))
    if run.as_json:
        print_json(answer)
    elif output:
        say(f"Wrote {output}.")
    else:
        text = plain(answer["text"]) if sys.stdout.isatty() else answer["text"]
        sys.stdout.buffer.write(text.encode())
    if not answer["complete"]:
        warn("This is only what an agent may read. For all of it, add --operator.")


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
    """A folder's notes, but for hidden ones: those are an editor's settings and its trash."""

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
    """Writes an export that only its owner can read. An earlier one stays until this is whole."""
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


def _print_import(answer: Json) -> None:
    for row in answer["rows"]:
        if row["reason"]:
            result = (
                row["status"] if row["result"] == "imported" and row["status"] else row["result"]
            )
            known = f" ({row['id']})" if row["id"] else ""
            line = one_line(f"{row['where']}: {result}{known}: {row['reason']}")
            say(line, "dim" if result == "duplicate" else None)
    verb = "Would import" if answer["dry_run"] else "Imported"
    say(
        f"{verb} {answer['imported']:,} of {plural(len(answer['rows']), 'row')}: "
        f"{answer['duplicates']:,} already here, {answer['skipped']:,} skipped.",
        "bold",
    )
    statuses = Counter(row["status"] for row in answer["rows"] if row["result"] == "imported")
    waiting = statuses["pending"] + statuses["quarantined"]
    if waiting and not answer["dry_run"]:
        say(f"Waiting for a person, in `gardener review`: {waiting:,}.")
