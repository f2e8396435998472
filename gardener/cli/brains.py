"""`brain …`, `files`, `ingest` and `reconcile`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gardener.cli.common import BrainOption, JsonOption, Remote, as_operator
from gardener.cli.output import plural, print_json, say, table
from gardener.clients import launch
from gardener.clients.http import Client
from gardener.home import Home
from gardener.names import free_name

app = typer.Typer(help="Add, list, enable, disable and remove brains.", no_args_is_help=True)

NameArgument = Annotated[
    str | None, typer.Argument(help="By default, the brain that holds this folder.")
]

_OUTCOMES = {
    "applied": "Reconciled.",
    "unchanged": "Nothing needed to change.",
    "yielded": "Someone holds the lease, so nothing was written. It will try again.",
    "conflict": "Blocks or memories kept changing, so nothing was written. Try again.",
}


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
    client = _started()
    taken = [brain["name"] for brain in client.call("GET", "/v1/brains")["brains"]]
    body = {
        "name": name or free_name(roots[0].name, taken),
        "roots": list(map(str, roots)),
        "project": project,
        "force": force,
    }
    brain = client.call("POST", "/v1/brains", body)
    _report(brain, as_json, "{name} is added, and off. `gardener brain enable {name}` watches it.")


@app.command("list")
def list_brains(as_json: JsonOption = False) -> None:
    """List the brains, with their projects and roots."""
    answer = as_operator().call("GET", "/v1/brains")
    if as_json:
        print_json(answer)
        return
    rows = [
        [each["name"], each["state"], each["project"] or "-", ", ".join(_root_paths(each))]
        for each in answer["brains"]
    ]
    print(table(("BRAIN", "STATE", "PROJECT", "ROOTS"), rows))


@app.command()
def enable(
    name: NameArgument = None, brain: BrainOption = None, as_json: JsonOption = False
) -> None:
    """Opt a brain in: watch it, patrol it and reconcile it."""
    changed = Remote(_started(), name or brain).call("PATCH", body={"enabled": True})
    _report(changed, as_json, "{name} is enabled.")


@app.command()
def disable(
    name: NameArgument = None, brain: BrainOption = None, as_json: JsonOption = False
) -> None:
    """Stop watching a brain. It keeps its index and its memories."""
    changed = Remote(as_operator(), name or brain).call("PATCH", body={"enabled": False})
    _report(changed, as_json, "{name} is off.")


@app.command()
def remove(
    name: NameArgument = None, brain: BrainOption = None, as_json: JsonOption = False
) -> None:
    """Remove a brain and its index. Its project's memories stay."""
    removed = Remote(as_operator(), name or brain).call("DELETE")
    _report(removed, as_json, "{name} is removed. Its project's memories are kept.")


def files(
    everything: Annotated[bool, typer.Option("--all", help="List indexed files too.")] = False,
    brain: BrainOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show which files were left out, and why. With --json, list every file."""
    answer = Remote(as_operator(), brain).whole("files", "files")
    if as_json:
        print_json(answer)
        return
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


def ingest(brain: BrainOption = None, as_json: JsonOption = False) -> None:
    """Compare every file with the index, now, and retry those that failed."""
    done = Remote(as_operator(), brain).call("POST", "ingest")
    _report(done, as_json, "{files:,} files indexed; {changed:,} changed, {parsed:,} parsed.")


def reconcile(brain: BrainOption = None, as_json: JsonOption = False) -> None:
    """Bring alerts, anchors and blocks up to date, without waiting for quiet."""
    done = Remote(as_operator(), brain).call("POST", "reconcile")
    alerts = " Alerts: {alerts_raised:,} raised, {alerts_closed:,} closed."
    _report(done, as_json, _OUTCOMES[done["outcome"]] + alerts * (done["outcome"] == "applied"))


def _started() -> Client:
    launch.ensure_running(Home.from_environment())
    return as_operator()


def _root_paths(brain: Any) -> list[str]:
    return [root["path"] for root in brain["roots"]]


def _report(answer: Any, as_json: bool, sentence: str) -> None:
    if as_json:
        print_json(answer)
    else:
        say(sentence.format_map(answer))
