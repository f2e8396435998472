"""The `blocks` commands, and editing the blocks in a person's own editor."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from brains.errors import GardenerError, InvalidInput, NotFound
from brains.files.text import decode
from gardener.cli.invocation import (
    Invocation,
    RemoteBrain,
    as_caller,
    runs_alone,
)
from gardener.cli.output import (
    Cell,
    Json,
    count,
    one_line,
    print_json,
    say,
    table,
    warn,
)
from gardener.clients.http import Refused
from gardener.wording import plural

app = typer.Typer()

Name = Annotated[str, typer.Argument(help="The block's name.")]
VersionOption = Annotated[
    int | None,
    typer.Option("--store-version", help="Fail unless the blocks are still at this version."),
]


@app.callback(invoke_without_command=True)
@as_caller
def blocks(run: Invocation, context: typer.Context) -> None:
    """Name the parts of a codebase, so that agents know what belongs where."""
    if runs_alone(context):
        run.report(run.brain.get("blocks"), _print_blocks)


@app.command("list")
@as_caller
def list_blocks(run: Invocation) -> None:
    """List the blocks."""
    run.report(run.brain.get("blocks"), _print_blocks)


@app.command()
@as_caller
def show(run: Invocation, name: Name) -> None:
    """Show a block, with the members that the last reconcile recorded."""
    for block in run.brain.get("blocks")["blocks"]:
        if block["name"] == name:
            run.report(block, _print_block)
            return
    raise NotFound(f"There is no block named {name!r}.", "`gardener blocks` lists them.")


@app.command()
@as_caller
def unmapped(run: Invocation) -> None:
    """List the files that no ratified block held at the last reconcile."""
    answer = run.brain.get("blocks")
    run.report({key: answer[key] for key in ("unmapped", "unmapped_total")}, _print_unmapped)


@app.command()
@as_caller
def put(
    run: Invocation,
    name: Name,
    paths: Annotated[list[str], typer.Argument(help="Folders, files or globs, from the root.")],
    purpose: Annotated[str, typer.Option(help="What belongs there, in a sentence or two.")],
    store_version: VersionOption = None,
) -> None:
    """Create a candidate, or replace a block's purpose and paths."""
    body = {"store_version": _version(run.brain, store_version), "purpose": purpose, "paths": paths}
    run.report(run.brain.call("PUT", "blocks", name, body=body), _print_blocks)


@app.command()
@as_caller
def ratify(
    run: Invocation,
    names: Annotated[list[str], typer.Argument(help="The blocks' names.")],
    store_version: VersionOption = None,
) -> None:
    """Approve blocks, so that recall names them. Only an operator may."""
    answer = {"store_version": _version(run.brain, store_version)}
    for name in names:
        answer = run.brain.post("blocks", name, "ratify", store_version=answer["store_version"])
    run.report(answer, _print_blocks)


@app.command()
@as_caller
def remove(run: Invocation, name: Name, store_version: VersionOption = None) -> None:
    """Remove a block. Its files stay as they are."""
    version = _version(run.brain, store_version)
    run.report(run.brain.call("DELETE", "blocks", name, store_version=version), _print_blocks)


@app.command()
@as_caller
def propose(run: Invocation) -> None:
    """Suggest candidates from the tree's packages, in place of earlier suggestions."""
    run.report(run.brain.post("blocks", "propose"), _print_blocks)


@app.command()
@as_caller
def edit(
    run: Invocation,
    ttl: Annotated[
        float, typer.Option(metavar="SECONDS", help="How long the lease outlasts a crash.")
    ] = 180,
) -> None:
    """Open the blocks in $VISUAL or $EDITOR, and hold the lease meanwhile."""
    run.report(_edit(run.brain, ttl), _print_blocks)


@app.command()
@as_caller
def export(
    run: Invocation,
    file: Annotated[Path | None, typer.Argument(help="By default, standard output.")] = None,
) -> None:
    """Write the blocks as TOML that a team can commit."""
    answer = run.brain.get("blocks", "export")
    if file:
        file.write_text(answer["toml"], encoding="utf-8")
    if run.as_json:
        print_json(answer)
    elif file:
        say(f"Wrote {file}.")
    else:
        sys.stdout.buffer.write(answer["toml"].encode())


@app.command("import")
@as_caller
def import_blocks(
    run: Invocation,
    file: Annotated[Path, typer.Argument(help="As `blocks export` writes it.")],
    prune: Annotated[bool, typer.Option("--prune", help="Remove the blocks it lacks.")] = False,
    store_version: VersionOption = None,
) -> None:
    """Import all of a TOML file's blocks, or none."""
    text = decode(file.read_bytes())
    version = _version(run.brain, store_version)
    answer = run.brain.post("blocks", "import", store_version=version, toml=text, prune=prune)
    run.report(answer, _print_blocks)


def _version(brain: RemoteBrain, given: int | None) -> int:
    return brain.get("blocks", "export")["store_version"] if given is None else given


def _print_block(block: Json) -> None:
    say(f"{block['name']}: {block['purpose']}", "bold")
    say(f"{block['state'].capitalize()}, at boundary version {block['boundary_version']}.")
    say(f"Paths: {' '.join(block['paths'])} ({plural(block['matches'], 'file')})")
    for member in block["members"]:
        print(f"  {one_line(member)}")


def _print_unmapped(answer: Json) -> None:
    for path in answer["unmapped"]:
        print(one_line(path))
    if more := answer["unmapped_total"] - len(answer["unmapped"]):
        warn(f"… and {more:,} more")


def _print_blocks(answer: Json) -> None:
    if not answer["blocks"]:
        say("No blocks. `gardener blocks propose` suggests some from the tree's packages.")
        return
    print(table(("NAME", "STATE", "FILES", "PATHS", "PURPOSE"), map(_row, answer["blocks"])))
    notes = [f"Store version {answer['store_version']}."]
    if loose := answer["unmapped_total"]:
        notes.append(f"{plural(loose, 'file')} in no ratified block: `gardener blocks unmapped`.")
    if any(block["state"] == "candidate" for block in answer["blocks"]):
        notes.append("Sign a candidate off with `gardener blocks ratify NAME`.")
    say(" ".join(notes), "dim")


def _row(block: Json) -> list[Cell]:
    return [
        block["name"],
        (block["state"], "green" if block["state"] == "ratified" else "yellow"),
        (count(block["matches"]), None if block["matches"] else "red"),
        " ".join(block["paths"]),
        block["purpose"],
    ]


def _edit(brain: RemoteBrain, ttl_s: float) -> Any:
    """Runs the editor, and returns the blocks. Whatever goes wrong, what was typed is kept."""
    with _lease(brain, ttl_s) as renew:
        exported = brain.get("blocks", "export")
        descriptor, name = tempfile.mkstemp(prefix="gardener-blocks-", suffix=".toml")
        with open(descriptor, "w", encoding="utf-8") as file:
            file.write(exported["toml"])
        try:
            _run_editor(name, renew, every_s=ttl_s / 3)
            answer = _save(brain, decode(Path(name).read_bytes()), exported)
        except GardenerError as error:
            kept = f"Your edit is kept in {name}, for `gardener blocks import`."
            error.hint = f"{error.hint}\n{kept}" if error.hint else kept
            raise
        os.unlink(name)
        return answer


@contextmanager
def _lease(brain: RemoteBrain, ttl_s: float) -> Iterator[Callable[[], None]]:
    """Holds the lease, and yields a function that renews it. It is advisory, so may be refused."""
    holder = None

    def take() -> None:
        nonlocal holder
        holder = brain.post("lease", ttl_s=ttl_s)["holder"]

    try:
        take()
    except Refused as refusal:
        if refusal.status != 409:
            raise
        warn(f"{refusal.message} Your edits may conflict.")
    try:
        yield take
    finally:
        with suppress(GardenerError):  # it then runs out by itself
            if holder and brain.get("lease")["holder"] == holder:
                brain.call("DELETE", "lease")


def _run_editor(file: str, renew: Callable[[], None], *, every_s: float) -> None:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    interrupt = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is meant for the editor
    try:
        # Through a shell, since the variable may hold arguments too: `code --wait`.
        with subprocess.Popen(["sh", "-c", f'{editor} "$1"', "sh", file]) as process:
            while process.returncode is None:
                try:
                    process.wait(every_s)
                except subprocess.TimeoutExpired:
                    with suppress(GardenerError):  # the daemon may be restarting
                        renew()
    finally:
        signal.signal(signal.SIGINT, interrupt)
    if process.returncode:
        raise InvalidInput(
            f"The editor `{editor}` ended with status {process.returncode}. Nothing was changed.",
            "$VISUAL or $EDITOR names the editor.",
        )


def _save(brain: RemoteBrain, text: str, exported: Json) -> Any:
    if text == exported["toml"] or not text.strip():  # an emptied file calls the edit off
        return brain.get("blocks")
    version = exported["store_version"]
    return brain.post("blocks", "import", store_version=version, toml=text, prune=True)
