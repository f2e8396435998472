"""`up`, `serve` and `down`."""

import os
import sys
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from brains.errors import GardenerError, InvalidInput, Unavailable
from gardener.cli.common import JsonOption, Remote, as_operator
from gardener.cli.output import plural, print_json, say
from gardener.clients import launch
from gardener.clients.http import Client
from gardener.home import Home
from gardener.names import free_name

_PROGRESS_STEP_S = 0.1


def up(
    path: Annotated[
        Path | None, typer.Argument(help="By default, the repository that holds this folder.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="By default, the folder's.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Allow a home folder or /.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Watch a folder: add and enable its brain, and start the daemon if need be."""
    root = (path.expanduser() if path else _repository_here()).resolve()
    if not root.is_dir():
        problem = "is not a folder" if root.exists() else "does not exist"
        raise InvalidInput(f"The root {root} {problem}.", "Give the path of a folder.")
    launch.ensure_running(Home.from_environment())
    client, started_at = as_operator(), time.monotonic()
    brain = Remote(client, _enabled(client, root, name, force, inside=path is None))
    status = _first_ingest(brain, quiet=as_json or not sys.stderr.isatty())
    if as_json:
        print_json(status)
        return
    seconds = time.monotonic() - started_at
    say(f"{brain.name}: {plural(status['files'], 'file')} indexed in {seconds:.1f} s.", "green")
    say(f"Watching {', '.join(root['path'] for root in status['roots'])} with {status['watcher']}.")
    if left_out := status["skipped_files"] + status["failed_files"]:
        say(f"{plural(left_out, 'file')} left out; `gardener files` says why.")
    _mention_alerts(brain)
    say("\nTry next, in that folder:")
    say('  gardener recall "where is the configuration read"')
    say('  gardener remember "What you want agents to know" --anchor path/to/file.py::function')
    say("  gardener connect claude    (or codex, or cursor)")
    say("  gardener open              (the console)")


def serve() -> None:
    """Run the daemon in the foreground."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy would start a thread for each core
    from gardener.heap import loading_for_good

    with loading_for_good():
        from gardener.server.serve import serve

    serve(Home.from_environment())


def down(as_json: JsonOption = False) -> None:
    """Stop the daemon and wait for it. Agents' clients will not start it again."""
    was_running = launch.stop(Home.from_environment())
    if as_json:
        print_json({"was_running": was_running})
    else:
        say("Gardener has stopped." if was_running else "Gardener was not running.")


def _repository_here() -> Path:
    from brains.files.git import Repository

    repository = Repository.containing(Path.cwd())
    # A home folder that is a repository of dotfiles is not this folder's project.
    return repository.top if repository and repository.top != Path.home() else Path.cwd()


def _enabled(client: Client, root: Path, name: str | None, force: bool, *, inside: bool) -> str:
    """Enables the brain of this root, or adds one. `inside`: a brain above it will do."""
    brains = client.call("GET", "/v1/brains")["brains"]
    for brain in brains:
        roots = [Path(each["path"]) for each in brain["roots"]]
        above = inside and not (root / ".git").exists() and any(map(root.is_relative_to, roots))
        if name in (None, brain["name"]) and (root in roots or above):
            Remote(client, brain["name"]).call("PATCH", body={"enabled": True})
            return str(brain["name"])
    name = name or free_name(root.name, [brain["name"] for brain in brains])
    body = {"name": name, "roots": [str(root)], "enabled": True, "force": force}
    client.call("POST", "/v1/brains", body)
    return name


def _first_ingest(brain: Remote, *, quiet: bool) -> Any:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=quiet) as bar:
        task = bar.add_task("Indexing", total=None)
        while True:
            status = brain.call("GET")
            if status["last_error"] or status["state"] in ("unavailable", "off"):
                cause = status["last_error"] or f"It is {status['state']}."
                raise Unavailable(f"{brain.name} cannot be indexed. {cause}")
            if status["state"] == "cold":
                brain.call("GET", "files", limit=0)  # any request warms it
            elif status["state"] != "catching_up" and status["last_scan_at"]:
                return status
            elif status["pending_files"]:
                done = status["files"] + status["skipped_files"] + status["failed_files"]
                bar.update(task, completed=done, total=done + status["pending_files"])
            time.sleep(_PROGRESS_STEP_S)


def _mention_alerts(brain: Remote) -> None:
    """A first reconcile, now, finds the instruction files' lines that were already stale."""
    try:
        brain.call("POST", "reconcile")
        kinds = [alert["kind"] for alert in brain.call("GET", "alerts")["alerts"]]
    except GardenerError as error:
        say(f"Memory is unavailable. {error.message}", "yellow")
        return
    if stale := kinds.count("stale_instruction"):
        lines = plural(stale, "line")
        say(f"Your instruction files have {lines} out of step; see `gardener check`.", "yellow")
    if others := len(kinds) - stale:
        say(f"{plural(others, 'open alert')}; see `gardener alerts`.", "yellow")
