"""The `share` command. It writes the files, since the daemon never writes in a tree."""

import os
from pathlib import Path
from typing import Annotated

import typer

from brains.errors import Conflict, InvalidInput
from brains.files.notes import SHARED_FOLDER
from gardener.cli.invocation import Invocation, as_operator
from gardener.cli.output import Json, one_line, say
from gardener.wording import plural


@as_operator
def share(
    run: Invocation,
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="The memories to share.")
    ] = None,
    all: Annotated[bool, typer.Option("--all", help="All that can be shared.")] = False,
) -> None:
    """Write memories into .gardener/memories/, for teammates to get by pulling."""
    answer = run.brain.post("share", ids=ids or [], all=all)
    root, files = Path(answer["root"]), answer["files"]
    for file in files:
        if not file["written"] and not _write(root, file):
            reason = f"{file['path']} says something else; remove it to share this text"
            answer["skipped"][file["id"]] = reason
    if new := [f["id"] for f in files if not f["written"] and f["id"] not in answer["skipped"]]:
        written = {file["id"]: file for file in run.brain.post("share", ids=new)["files"]}
        files = [written.get(file["id"], file) for file in files]
    answer["files"] = [file for file in files if file["id"] not in answer["skipped"]]
    if ids and answer["skipped"]:
        reasons = (f"{id} was not shared: {why}." for id, why in answer["skipped"].items())
        raise Conflict(" ".join(reasons))
    run.report(answer, _print)


def _write(root: Path, file: Json) -> bool:
    """False if there is another text in that file, which may be a teammate's correction."""
    folder = root / SHARED_FOLDER
    if not root.is_dir():
        raise InvalidInput(f"{root} is not a folder here.", "Run this on the daemon's machine.")
    if os.path.realpath(folder) != str(folder):
        raise InvalidInput(f"{folder} leads through a link.", "Make it a plain folder.")
    path, data = folder / Path(file["path"]).name, file["text"].encode()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if os.path.lexists(path):
            return path.is_file() and bool(path.read_bytes() == data)
        with open(path, "xb") as written:
            written.write(data)
    except OSError as error:
        raise InvalidInput(f"Cannot write {path}: {error.strerror}.") from None
    return True


def _print(answer: Json) -> None:
    for file in answer["files"]:
        remark = "" if file["written"] else " (not served as a note; see `gardener alerts`)"
        say(one_line(f"{file['id']}: {file['path']}{remark}"))
    for id, reason in answer["skipped"].items():
        say(one_line(f"{id}: not shared: {reason}"), "dim")
    shared = plural(len(answer["files"]), "file")
    say(f"Shared {shared}." + (f" Commit {SHARED_FOLDER}/." if answer["files"] else ""), "bold")
