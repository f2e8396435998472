"""`blocks …`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from brains.errors import NotFound
from brains.files.text import decode
from gardener.cli.block_editor import edit_blocks
from gardener.cli.common import BrainOption, JsonOption, OperatorOption, Remote, as_caller
from gardener.cli.groups import runs_alone
from gardener.cli.output import Cell, count, one_line, plural, print_json, say, table

app = typer.Typer()

Name = Annotated[str, typer.Argument(help="The block's name.")]
VersionOption = Annotated[
    int | None,
    typer.Option("--store-version", help="Fail unless the blocks are still at this version."),
]


@app.callback(invoke_without_command=True)
def blocks(context: typer.Context, brain: BrainOption = None, as_json: JsonOption = False) -> None:
    """Name the parts of a codebase, so that agents know what belongs where."""
    if runs_alone(context):
        list_blocks(brain, as_json)


@app.command("list")
def list_blocks(brain: BrainOption = None, as_json: JsonOption = False) -> None:
    """List the blocks."""
    _report(_read(brain), as_json)


@app.command()
def show(name: Name, brain: BrainOption = None, as_json: JsonOption = False) -> None:
    """Show a block, with the members that the last reconcile recorded."""
    block = next((each for each in _read(brain)["blocks"] if each["name"] == name), None)
    if block is None:
        raise NotFound(f"There is no block named {name!r}.", "`gardener blocks` lists them.")
    if as_json:
        print_json(block)
        return
    say(f"{name}: {block['purpose']}", "bold")
    say(f"{block['state'].capitalize()}, at boundary version {block['boundary_version']}.")
    say(f"Paths: {' '.join(block['paths'])} ({plural(block['matches'], 'file')})")
    for member in block["members"]:
        print(f"  {one_line(member)}")


@app.command()
def unmapped(brain: BrainOption = None, as_json: JsonOption = False) -> None:
    """List the files that no ratified block claimed at the last reconcile."""
    answer = _read(brain)
    if as_json:
        print_json({key: answer[key] for key in ("unmapped", "unmapped_total")})
        return
    for path in answer["unmapped"]:
        print(one_line(path))
    if more := answer["unmapped_total"] - len(answer["unmapped"]):
        print(f"… and {more:,} more", file=sys.stderr)


@app.command()
def put(
    name: Name,
    paths: Annotated[list[str], typer.Argument(help="Folders, files or globs, from the root.")],
    purpose: Annotated[str, typer.Option(help="What belongs there, in a sentence or two.")],
    store_version: VersionOption = None,
    brain: BrainOption = None,
    operator: OperatorOption = False,
    as_json: JsonOption = False,
) -> None:
    """Create a candidate, or replace a block's purpose and paths."""
    remote = Remote(as_caller(operator), brain)
    body = {"store_version": _version(remote, store_version), "purpose": purpose, "paths": paths}
    _report(remote.call("PUT", "blocks", name, body=body), as_json)


@app.command()
def ratify(
    names: Annotated[list[str], typer.Argument(help="The blocks' names.")],
    store_version: VersionOption = None,
    brain: BrainOption = None,
    operator: OperatorOption = False,
    as_json: JsonOption = False,
) -> None:
    """Sign blocks off. Only an operator may."""
    remote = Remote(as_caller(operator), brain)
    answer = {"store_version": _version(remote, store_version)}
    for name in names:
        body = {"store_version": answer["store_version"]}
        answer = remote.call("POST", "blocks", name, "ratify", body=body)
    _report(answer, as_json)


@app.command()
def remove(
    name: Name,
    store_version: VersionOption = None,
    brain: BrainOption = None,
    operator: OperatorOption = False,
    as_json: JsonOption = False,
) -> None:
    """Remove a block. Its files stay as they are."""
    remote = Remote(as_caller(operator), brain)
    version = _version(remote, store_version)
    _report(remote.call("DELETE", "blocks", name, store_version=version), as_json)


@app.command()
def propose(
    brain: BrainOption = None, operator: OperatorOption = False, as_json: JsonOption = False
) -> None:
    """Suggest candidates from the tree's packages, in place of earlier suggestions."""
    _report(Remote(as_caller(operator), brain).call("POST", "blocks", "propose"), as_json)


@app.command()
def edit(
    ttl: Annotated[
        float, typer.Option(metavar="SECONDS", help="How long the lease outlasts a crash.")
    ] = 180,
    brain: BrainOption = None,
    operator: OperatorOption = False,
    as_json: JsonOption = False,
) -> None:
    """Open the blocks in $VISUAL or $EDITOR, and hold the lease meanwhile."""
    _report(edit_blocks(Remote(as_caller(operator), brain), ttl), as_json)


@app.command()
def export(
    file: Annotated[Path | None, typer.Argument(help="By default, standard output.")] = None,
    brain: BrainOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write the blocks as TOML that a team can commit."""
    answer = Remote(as_caller(False), brain).call("GET", "blocks", "export")
    if file:
        file.write_text(answer["toml"], encoding="utf-8")
    if as_json:
        print_json(answer)
    elif file:
        say(f"Wrote {file}.")
    else:
        sys.stdout.buffer.write(answer["toml"].encode())


@app.command("import")
def import_blocks(
    file: Annotated[Path, typer.Argument(help="As `blocks export` writes it.")],
    prune: Annotated[bool, typer.Option("--prune", help="Remove the blocks it lacks.")] = False,
    store_version: VersionOption = None,
    brain: BrainOption = None,
    operator: OperatorOption = False,
    as_json: JsonOption = False,
) -> None:
    """Take in all of a TOML file's blocks, or none."""
    text = decode(file.read_bytes())
    remote = Remote(as_caller(operator), brain)
    body = {"store_version": _version(remote, store_version), "toml": text, "prune": prune}
    _report(remote.call("POST", "blocks", "import", body=body), as_json)


def _read(brain: str | None) -> Any:
    return Remote(as_caller(False), brain).call("GET", "blocks")


def _version(remote: Remote, given: int | None) -> int:
    return remote.call("GET", "blocks", "export")["store_version"] if given is None else given


def _report(answer: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(answer)
        return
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


def _row(block: dict[str, Any]) -> list[Cell]:
    return [
        block["name"],
        (block["state"], "green" if block["state"] == "ratified" else "yellow"),
        (count(block["matches"]), None if block["matches"] else "red"),
        " ".join(block["paths"]),
        block["purpose"],
    ]
