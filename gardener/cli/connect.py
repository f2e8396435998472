"""The `connect` and `disconnect` commands, and `mcp` and `hook`, which a client then runs."""

import os
import shutil
import sys
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer

from brains.errors import Conflict, GardenerError, NotFound
from gardener.cli.invocation import (
    BrainOption,
    JsonOption,
    RemoteBrain,
    operator_client,
)
from gardener.cli.output import (
    print_json,
    say,
    warn,
)
from gardener.clients import systemd
from gardener.clients.http import Client, Refused, brain_path
from gardener.clients.registration import (
    FileChange,
    changes_to_connect,
    changes_to_disconnect,
    registered_identity,
)
from gardener.clients.table import CLIENTS, AgentClient, ClientName
from gardener.home import Home, write_private

_CHOICES = f"One of: {', '.join(CLIENTS)}."
_AS_YOURSELF = (
    "Run `gardener connect` as yourself, with GARDENER_URL and an agent's token in GARDENER_TOKEN."
)

ClientArgument = Annotated[ClientName, typer.Argument(metavar="CLIENT", help=_CHOICES)]
OptionalClientArgument = Annotated[
    ClientName | None,
    typer.Argument(metavar="[CLIENT]", help=f"{_CHOICES} By default, each that is installed."),
]
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Only show what would change.")]
YesOption = Annotated[
    bool, typer.Option("--yes", "-y", "--operator", help="Do not ask, even on a terminal.")
]
IdentityOption = Annotated[
    str, typer.Option("--as", metavar="NAME", help="The file in the `tokens` folder to act with.")
]


def connect(
    name: OptionalClientArgument = None,
    brain: BrainOption = None,
    dry_run: DryRunOption = False,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Give a client the MCP tools and the hooks, or bring its entries up to date."""
    if systemd.system_unit_runs(Home.from_environment()):
        raise Conflict("A client belongs to a person, and this is the system unit.", _AS_YOURSELF)
    remote = RemoteBrain(operator_client(), brain)
    if name:
        report = _connect(CLIENTS[name], remote, dry_run=dry_run, yes=yes, as_json=as_json)
    else:
        # Nobody named them, so where nobody can be asked they are only shown.
        dry_run = dry_run or not (yes or (sys.stdin.isatty() and not as_json))
        reports = [
            _connect(client, remote, dry_run=dry_run, yes=yes, as_json=as_json)
            for client in _installed()
        ]
        report = {"clients": reports}
        if dry_run and not as_json:
            say("Nothing was changed. Name a client, or pass --yes for all of these.")
    if as_json:
        print_json(report)


def disconnect(
    name: ClientArgument,
    brain: BrainOption = None,
    dry_run: DryRunOption = False,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Undo `connect`, and revoke the client's token."""
    client = CLIENTS[name]
    if brain:
        root = Path(RemoteBrain(operator_client(), brain).get()["roots"][0]["path"])
    else:  # by the files alone, so that it works with no daemon
        root = _connected_folder(client)
    registered = registered_identity(client, root)
    identity = registered if registered and client.owns_token(registered) else None
    changes = changes_to_disconnect(client, root)
    token = identity and f"Revoke the token {identity}."
    if _agreed(changes, token, dry_run=dry_run, yes=yes, as_json=as_json):
        for change in changes_to_disconnect(client, root):  # as they are after the question
            change.apply()
        if identity:
            _token_file(identity).unlink(missing_ok=True)
            try:
                _revoke(identity)
            except GardenerError:  # no daemon runs, or this user is not its operator
                advice = "an operator runs `gardener token revoke` with Gardener up"
                warn(f"The token's file is deleted. To revoke any copy, {advice}.")
        if not as_json:
            say("Disconnected.")
    if as_json:
        print_json(_report(client, identity, changes, dry_run))


def mcp(
    identity: IdentityOption = "agent",
    folder: Annotated[Path, typer.Option(help="The folder that finds the brain.")] = Path(),
    brain: BrainOption = None,
) -> None:
    """Serve the MCP tools on stdio. It starts the daemon, unless `down` has stopped that."""
    from gardener.clients.mcp_bridge import Bridge

    Bridge(identity, str(folder), brain).serve()


def hook(
    identity: IdentityOption = "agent",
    deadline_ms: Annotated[
        int, typer.Option(help="When to give up. If it is left out, a start or a prompt has 2000.")
    ] = 500,
) -> None:
    """Answer one hook event of a client, given as JSON on stdin. It always exits 0."""
    from gardener.clients.hook import main

    main(["--as", identity, "--deadline-ms", str(deadline_ms)])


def _installed() -> list[AgentClient]:
    if found := [each for each in CLIENTS.values() if any(map(shutil.which, each.programs))]:
        return found
    raise NotFound("No agent client is on the PATH.", f"Name the client. {_CHOICES}")


def _connect(
    client: AgentClient, remote: RemoteBrain, *, dry_run: bool, yes: bool, as_json: bool
) -> dict[str, Any]:
    status = remote.get()
    root, identity = Path(status["roots"][0]["path"]), client.token_name(remote.name)
    changes, file = changes_to_connect(client, root, identity), _token_file(identity)
    for change in changes:
        change.check()  # before a token is issued
    kept, given = file.read_text() if file.exists() else None, _given_agent_token()
    token_change = None
    if given and given != kept:
        token_change = f"Keep the token from GARDENER_TOKEN in {file}."
    elif not (kept and _reaches(kept, remote.name)):
        token_change = f"Issue the token {identity}, kept in {file}."
    if not as_json:
        say(f"{client.title}:", "bold")
    if _agreed(changes, token_change, dry_run=dry_run, yes=yes, as_json=as_json):
        if token_change:
            Home.from_environment().create()
            projects = [status["project"]] if client.per_project else None
            write_private(file, given or _issue(identity, projects))
        for change in changes_to_connect(client, root, identity):  # as they are after the question
            change.apply()
        if not as_json:
            say(f"\nConnected. {client.next_step}")
            if client.per_project and changes:
                say("These entries name this machine's paths, so keep them out of commits.")
    elif (changes or token_change) and not dry_run:  # the person said no
        return _report(client, identity, changes, dry_run)
    if not dry_run:
        _offer_memory_folder(client, remote, status, yes=yes, as_json=as_json)
    return _report(client, identity, changes, dry_run)


def _offer_memory_folder(
    client: AgentClient, remote: RemoteBrain, status: Any, *, yes: bool, as_json: bool
) -> None:
    """Its notes then reach other clients, and so their models, which takes the person's yes."""
    settings, root = status["settings"], Path(status["roots"][0]["path"])
    is_own_daemon = not (os.environ.get("GARDENER_URL") or _given_agent_token())
    if client.memory_folder is None or settings["worktree_of"] or not is_own_daemon:
        return
    folder = client.memory_folder.path(root).absolute()
    if folder in (root / os.path.expanduser(each) for each in settings["notes"]):
        return
    if not as_json:
        say(f"\n{client.title} keeps its own memory of this project in {folder}.")
        say("Gardener can watch it, check its notes and give them to your other clients.")
    can_ask = sys.stdin.isatty() and not as_json
    if yes or (can_ask and typer.confirm("Watch it?", default=True)):
        remote.call("PATCH", body={"notes": [*settings["notes"], str(folder)]})
        outcome = "It is watched now, as one of the brain's `notes`."
    else:
        outcome = f"`gardener connect {client.name} --yes` turns that on."
    if not as_json:
        say(outcome)


def _agreed(
    changes: list[FileChange], token: str | None, *, dry_run: bool, yes: bool, as_json: bool
) -> bool:
    """Shows what will change, and asks where there is a person to ask."""
    if not as_json:
        for change in changes:
            say(f"{change.path}{' (deleted)' if change.text is None else ''}", "bold")
            for line in change.diff.split("\n"):
                say(line, "green" if line.startswith("+") else "red")
        if token or not changes:
            say(token or "Nothing to change.")
    if dry_run or not (changes or token):
        return False
    return yes or as_json or not sys.stdin.isatty() or typer.confirm("Go ahead?", default=True)


def _report(
    client: AgentClient, identity: str | None, changes: list[FileChange], dry_run: bool
) -> dict[str, Any]:
    files = [{"path": str(change.path), "diff": change.diff} for change in changes]
    return {"client": client.name, "identity": identity, "changes": files, "dry_run": dry_run}


def _connected_folder(client: AgentClient) -> Path:
    """The nearest folder, within this repository, that `connect` wrote in."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / ".git").exists() or changes_to_disconnect(client, folder):
            return folder
    return here


def _token_file(identity: str) -> Path:
    return Home.from_environment().tokens / identity


def _given_agent_token() -> str | None:
    """The token in GARDENER_TOKEN, unless it is an operator's, which no agent may hold."""
    if token := os.environ.get("GARDENER_TOKEN", "").strip():
        try:
            operator_client().call("GET", "/v1/tokens")
        except Refused as error:
            if error.status != 403:
                raise
            return token
    return None


def _reaches(token: str, brain: str) -> bool:
    try:
        Client(Home.from_environment(), "agent", token=token).call("GET", brain_path(brain))
    except Refused:
        return False
    return True


def _issue(identity: str, projects: list[str] | None) -> str:
    _revoke(identity)
    body = {"name": identity, "role": "agent", "projects": projects}
    return str(operator_client().call("POST", "/v1/tokens", body)["token"])


def _revoke(identity: str) -> None:
    operator = operator_client()
    tokens = operator.call("GET", "/v1/tokens", query={"limit": 10_000})["tokens"]
    if any(each["name"] == identity and not each["revoked"] for each in tokens):
        operator.call("DELETE", f"/v1/tokens/{quote(identity, safe='')}")
