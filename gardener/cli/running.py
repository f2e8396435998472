"""The commands that run the daemon (`up`, `serve`, `down`, `service`) and `open` its console."""

import os
import sys
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from brains.errors import Conflict, GardenerError, InvalidInput, Unavailable
from brains.files.roots import obstacle_to
from gardener.cli.invocation import (
    JsonOption,
    OperatorOption,
    RemoteBrain,
    caller_client,
    operator_client,
)
from gardener.cli.output import (
    one_line,
    print_json,
    report,
    say,
    warn,
)
from gardener.clients import launch, systemd
from gardener.clients.http import Client
from gardener.clients.table import connect_examples
from gardener.home import Home
from gardener.names import free_name
from gardener.wording import plural

service = typer.Typer(help="Run the daemon as a systemd user unit.", no_args_is_help=True)

_PROGRESS_STEP_S = 0.1
_FILES_MENTIONED = 3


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
    if obstacle := obstacle_to(root):
        raise InvalidInput(obstacle.message, obstacle.hint)
    launch.ensure_running(Home.from_environment())
    client, started_at = operator_client(), time.monotonic()
    brain = RemoteBrain(client, _enable_brain(client, root, name, force, inside=path is None))
    status = _wait_for_index(brain, quiet=as_json or not sys.stderr.isatty())
    if as_json:
        print_json(status)
        return
    seconds = time.monotonic() - started_at
    say(f"{brain.name}: {plural(status['files'], 'file')} indexed in {seconds:.1f} s.", "green")
    say(f"Watching {', '.join(root['path'] for root in status['roots'])} with {status['watcher']}.")
    if left_out := status["skipped_files"] + status["failed_files"]:
        say(f"{plural(left_out, 'file')} left out; `gardener files` says why.")
    if systemd.system_unit_runs(Home.from_environment()):  # the commands below need a token
        say("\nNext, issue a token and connect an agent with it; see docs/service.md.")
    else:
        _suggest_commands()
    _mention_alerts(brain)
    _mention_instructions(brain)


def _suggest_commands() -> None:
    say("\nTry next, in that folder:")
    say('  gardener recall "where is the configuration read"')
    say('  gardener remember "What you want agents to know" --anchor path/to/file.py::function')
    say("  {:<26} ({})".format(*connect_examples()))
    say("  gardener open              (the console)")


def serve() -> None:
    """Run the daemon in the foreground."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy would start a thread for each core
    from gardener.heap import loading_for_good

    with loading_for_good():
        from gardener.logs import explained, writes_to_journal
        from gardener.server.serve import serve

    try:
        serve(Home.from_environment())
    except GardenerError as error:
        if not writes_to_journal():
            raise
        warn(f"<3>{one_line(explained(error))}")  # the priority of an error
        raise typer.Exit(2) from None


def down(as_json: JsonOption = False) -> None:
    """Stop the daemon and wait for it. Agents' clients will not start it again."""
    was_running = launch.stop(Home.from_environment())
    sentence = "Gardener has stopped." if was_running else "Gardener was not running."
    report({"was_running": was_running}, as_json, sentence)


@service.command()
def install(as_json: JsonOption = False) -> None:
    """Write the user unit and start it. `up` and `down` then go through it."""
    from gardener.settings import load_settings

    if url := os.environ.get("GARDENER_URL"):
        raise Conflict(
            f"GARDENER_URL names the daemon at {url}, so no command would use a user unit.",
            "Unset it to run a daemon of your own.",
        )
    home = Home.from_environment()
    load_settings(home.settings)  # the journal is a poor place to learn of a typo
    systemd.install(home)
    launch.stop(home)  # one that `up` started, or the unit as it was before
    systemd.start()
    carried = list(systemd.carried_variables())
    if as_json:
        print_json({"unit": str(systemd.unit_file()), "environment": carried})
        return
    say(f"Installed and started {systemd.unit_file()}.", "green")
    if carried:
        say(f"It keeps this shell's {', '.join(carried)}.")
    say(f"It starts when you log in. Its log: {systemd.JOURNAL}")
    say("To keep it running after you log out: loginctl enable-linger")


@service.command()
def uninstall(as_json: JsonOption = False) -> None:
    """Stop and remove the user unit. Settings, memories and indexes stay."""
    removed = systemd.uninstall(Home.from_environment())
    if as_json:
        print_json({"removed": removed})
    elif removed:
        say(f"Removed {systemd.unit_file()}. `gardener up` starts the daemon without it.")
    else:
        say("The user unit was not installed.")


def open_console(
    browser: Annotated[bool, typer.Option(help="Start a browser with the link.")] = True,
    operator: OperatorOption = False,
    as_json: JsonOption = False,
) -> None:
    """Open the console in a browser, signed in."""
    import webbrowser

    link = caller_client(operator).call("POST", "/v1/console/link")
    if as_json:
        print_json(link)
        return
    print(link["url"], flush=True)
    minutes = link["expires_in_s"] / 60
    warn(f"The link signs one browser in, within {minutes:g} minutes.")
    if browser and not (_has_a_screen() and webbrowser.open(link["url"])):
        warn("No browser was started. Open the link in yours.")


def _has_a_screen() -> bool:
    """Whether a graphical browser can start. Python would try a text one, and use the link up."""
    signs = ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")
    return sys.platform == "darwin" or any(map(os.environ.get, signs))


def _repository_here() -> Path:
    from brains.files.git import Repository

    repository = Repository.containing(Path.cwd())
    # A home folder that is a repository of dotfiles is not this folder's project.
    return repository.top if repository and repository.top != Path.home() else Path.cwd()


def _enable_brain(
    client: Client, root: Path, name: str | None, force: bool, *, inside: bool
) -> str:
    """Enables the brain of this root, or adds one. `inside`: a brain above it will do."""
    brains = client.call("GET", "/v1/brains")["brains"]
    for brain in brains:
        roots = [Path(each["path"]) for each in brain["roots"]]
        above = inside and not (root / ".git").exists() and any(map(root.is_relative_to, roots))
        if name in (None, brain["name"]) and (root in roots or above):
            RemoteBrain(client, brain["name"]).call("PATCH", body={"enabled": True})
            return str(brain["name"])
    name = name or free_name(root.name, [brain["name"] for brain in brains])
    body = {"name": name, "roots": [str(root)], "enabled": True, "force": force}
    client.call("POST", "/v1/brains", body)
    return name


def _wait_for_index(brain: RemoteBrain, *, quiet: bool) -> Any:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=quiet) as bar:
        task = bar.add_task("Indexing", total=None)
        while True:
            status = brain.get()
            if status["last_error"] or status["state"] in ("unavailable", "off"):
                cause = status["last_error"] or " ".join(
                    [f"It is {status['state']}.", *status["notes"]]
                )
                raise Unavailable(f"{brain.name} cannot be indexed. {cause}")
            if status["state"] == "cold":
                brain.get("files", limit=0)  # any request warms it
            elif status["state"] != "catching_up" and status["last_scan_at"]:
                return status
            elif status["pending_files"]:
                done = status["files"] + status["skipped_files"] + status["failed_files"]
                bar.update(task, completed=done, total=done + status["pending_files"])
            time.sleep(_PROGRESS_STEP_S)


def _mention_alerts(brain: RemoteBrain) -> None:
    """Reconciles now, to report what was already stale."""
    try:
        brain.post("reconcile")
        kinds = [alert["kind"] for alert in brain.get("alerts")["alerts"]]
    except GardenerError as error:
        say(f"\nMemory is unavailable. {error.message}", "yellow")
        return
    if others := len(kinds) - kinds.count("stale_instruction"):
        say(f"\n{plural(others, 'open alert')}; see `gardener alerts`.", "yellow")


def _mention_instructions(brain: RemoteBrain) -> None:
    """How many lines of the instruction files are no longer true, and the first of them."""
    try:
        files = [each for each in brain.get("instructions")["files"] if each["checkable"]]
    except GardenerError as error:
        say(f"\nThe instruction files were not checked. {error.message}", "yellow")
        return
    wrong = [each for each in files if each["refuted"]]
    wrong.sort(key=lambda each: each["path"].count("/"))
    if files and not wrong:
        name = files[0]["path"] if len(files) == 1 else plural(len(files), "instruction file")
        lines = plural(sum(each["checkable"] for each in files), "checkable line")
        say(f"\n{one_line(name)}: {lines}, and none is refuted.", "green")
    for file in wrong[:_FILES_MENTIONED]:
        name, count, first = one_line(file["path"]), len(file["refuted"]), file["refuted"][0]
        share = f"{count:,} of {plural(file['checkable'], 'checkable line')}"
        say(f"\n{name}: {share} {'is' if count == 1 else 'are'} no longer true.", "yellow")
        say(f"  {name}:{first['line']}: {one_line(first['reason'])}")
        if first["suggestion"]:
            say(f"    suggestion: {one_line(first['suggestion'].strip())}")
    if wrong:
        others = len(wrong[_FILES_MENTIONED:])
        more = f", with those of {plural(others, 'more file')}" if others else ""
        say(f"`gardener check` lists all such lines{more}.")
