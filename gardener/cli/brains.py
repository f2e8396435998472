"""The `brain` commands, and `files` and `ingest`, which are about a brain's index."""

from pathlib import Path
from typing import Annotated

import typer

from gardener.cli.invocation import (
    BrainOption,
    Invocation,
    JsonOption,
    RemoteBrain,
    as_operator,
    operator_client,
)
from gardener.cli.output import (
    Json,
    report,
    say,
    table,
)
from gardener.clients import launch
from gardener.clients.http import Client
from gardener.home import Home
from gardener.names import free_name
from gardener.wording import plural

app = typer.Typer(help="Add, list, enable, disable and remove brains.", no_args_is_help=True)

NameArgument = Annotated[
    str | None, typer.Argument(help="By default, the brain that holds this folder.")
]


@app.command()
def add(
    given: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME] [ROOT]...", help="By default, this folder and its name."),
    ] = None,
    name: Annotated[str | None, typer.Option(help="By default, the first root's.")] = None,
    project: Annotated[str | None, typer.Option(help="Share this project's memories.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Allow a home folder or /.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Add a brain, and leave it off."""
    folders = list(given or ["."])
    if name is None and len(folders) > 1 and not {"/", "~"} & set(folders[0]) and folders[0] != ".":
        name = folders.pop(0)
    roots = [Path(folder).expanduser().resolve() for folder in folders]
    client = _started_client()
    taken = [brain["name"] for brain in client.call("GET", "/v1/brains")["brains"]]
    body = {
        "name": name or free_name(roots[0].name, taken),
        "roots": list(map(str, roots)),
        "project": project,
        "force": force,
    }
    brain = client.call("POST", "/v1/brains", body)
    name = brain["name"]
    report(brain, as_json, f"{name} is added, and off. `gardener brain enable {name}` watches it.")


@app.command("list")
def list_brains(as_json: JsonOption = False) -> None:
    """List the brains, with their projects and roots."""
    report(operator_client().call("GET", "/v1/brains"), as_json, _print_brains)


@app.command()
def enable(
    name: NameArgument = None, brain: BrainOption = None, as_json: JsonOption = False
) -> None:
    """Start watching a brain, and keep its index and memories up to date."""
    changed = RemoteBrain(_started_client(), name or brain).call("PATCH", body={"enabled": True})
    parent = changed["settings"]["worktree_of"]
    state = (
        "is enabled" if changed["enabled"] else f"stays off until {parent} watches its worktrees"
    )
    report(changed, as_json, f"{changed['name']} {state}.")


@app.command()
def disable(
    name: NameArgument = None, brain: BrainOption = None, as_json: JsonOption = False
) -> None:
    """Stop watching a brain. It keeps its index and its memories."""
    changed = RemoteBrain(operator_client(), name or brain).call("PATCH", body={"enabled": False})
    report(changed, as_json, f"{changed['name']} is off.")


@app.command()
def remove(
    name: NameArgument = None, brain: BrainOption = None, as_json: JsonOption = False
) -> None:
    """Remove a brain and its index. Its project's memories stay."""
    removed = RemoteBrain(operator_client(), name or brain).call("DELETE")
    report(removed, as_json, f"{removed['name']} is removed. Its project's memories are kept.")


@as_operator
def files(
    run: Invocation,
    path: Annotated[str | None, typer.Argument(help="A file or a folder to ask about.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="List indexed files too.")] = False,
) -> None:
    """Show which files were left out, and why. With --json, list every file."""
    if path is None:
        run.report(run.brain.get_all("files"), lambda answer: _print_files(answer, everything))
        return
    # As in a shell if this folder is the brain's, and otherwise from the brain's root.
    if run.brain.root_of(Path.cwd()) and not path.startswith(("@", "~/")):
        path = str(Path.cwd() / path)
    found = run.brain.get("files", "explain", path=path)
    reason = f": {found['reason']}" if found["reason"] else ""
    run.report(found, f"{found['path']} ({found['state']}){reason}")


@as_operator
def ingest(run: Invocation) -> None:
    """Compare every file with the index, now, and retry those that failed."""
    done = run.brain.post("ingest")
    sentence = "{files:,} files indexed; {changed:,} changed, {parsed:,} parsed."
    run.report(done, sentence.format_map(done))


def _started_client() -> Client:
    launch.ensure_running(Home.from_environment())
    return operator_client()


def _print_brains(answer: Json) -> None:
    rows = []
    for brain in answer["brains"]:
        roots = ", ".join(root["path"] for root in brain["roots"])
        rows.append([brain["name"], brain["state"], brain["project"] or "-", roots])
    print(table(("BRAIN", "STATE", "PROJECT", "ROOTS"), rows))


def _print_files(answer: Json, everything: bool) -> None:
    several_roots = len({file["root"] for file in answer["files"]}) > 1
    rows = [
        [file["state"], f"@{file['root']}/" * several_roots + file["path"], file["reason"] or ""]
        for file in answer["files"]
        if everything or file["state"] != "indexed"
    ]
    if rows:
        print(table(("STATE", "PATH", "REASON"), rows), end="\n\n")
    indexed = sum(file["state"] == "indexed" for file in answer["files"])
    say(f"{indexed:,} of {plural(answer['total'], 'file')} indexed. Ignored files are not listed.")
    say("`gardener files PATH` says why any one is left out.")
