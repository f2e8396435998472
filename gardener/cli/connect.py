"""The `connect` and `disconnect` commands, and `mcp` and `hook`, which a client then runs."""

import os
import sys
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from brains.errors import Unavailable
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
from gardener.clients.http import Client, Refused, brain_path
from gardener.clients.registration import (
    FileChange,
    changes_to_connect,
    changes_to_disconnect,
    registered_identity,
)
from gardener.clients.table import CLIENTS, AgentClient, ClientName
from gardener.home import Home, write_private

ClientArgument = Annotated[
    ClientName, typer.Argument(metavar="CLIENT", help=f"One of: {', '.join(CLIENTS)}.")
]
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Only show what would change.")]
YesOption = Annotated[
    bool, typer.Option("--yes", "-y", "--operator", help="Do not ask, even on a terminal.")
]
IdentityOption = Annotated[
    str, typer.Option("--as", metavar="NAME", help="The file in the `tokens` folder to act with.")
]


def connect(
    name: ClientArgument,
    brain: BrainOption = None,
    dry_run: DryRunOption = False,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Register the MCP server with a client, and hooks where they are supported."""
    client, remote = CLIENTS[name], RemoteBrain(operator_client(), brain)
    status = remote.get()
    root = Path(status["roots"][0]["path"])
    identity = client.token_name(remote.name)
    projects = [status["project"]] if client.token_scope == "project" else None
    changes = changes_to_connect(client, root, identity)
    needs_token = not _has_token(identity, remote.name)
    token = f"Issue the token {identity}, kept in {_token_file(identity)}." if needs_token else None
    if _agreed(changes, token, dry_run=dry_run, yes=yes, as_json=as_json):
        if needs_token:
            _revoke(identity)
            body = {"name": identity, "role": "agent", "projects": projects}
            issued = remote.client.call("POST", "/v1/tokens", body)
            write_private(_token_file(identity), issued["token"])
        for change in changes:
            change.apply()
        if not as_json:
            say(f"\nConnected. {client.next_step}")
            if client.servers.in_project and changes:
                say("These entries name this machine's paths, so keep them out of commits.")
    if as_json:
        _report(name, identity, changes, dry_run)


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
        for change in changes:
            change.apply()
        if identity:
            _token_file(identity).unlink(missing_ok=True)
            try:
                _revoke(identity)
            except Unavailable:
                advice = f"run `gardener token revoke {identity}` once Gardener is up"
                warn(f"The token's file is deleted. To revoke any copy, {advice}.")
        if not as_json:
            say("Disconnected.")
    if as_json:
        _report(name, identity, changes, dry_run)


def mcp(
    identity: IdentityOption = "agent",
    folder: Annotated[Path, typer.Option(help="The folder that finds the brain.")] = Path(),
    brain: BrainOption = None,
) -> None:
    """Serve the MCP tools on stdio. It starts the daemon, unless `down` has stopped that."""
    from gardener.clients.mcp_bridge import Relay

    Relay(Home.from_environment(), identity, os.path.abspath(folder), brain).serve()


def hook(
    identity: IdentityOption = "agent",
    deadline_ms: Annotated[int, typer.Option(help="When to give up.")] = 500,
) -> None:
    """Answer one hook event of a client, given as JSON on stdin. It always exits 0."""
    from gardener.clients.hook import main

    main(["--as", identity, "--deadline-ms", str(deadline_ms)])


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


def _report(client: str, identity: str | None, changes: list[FileChange], dry_run: bool) -> None:
    files = [{"path": str(change.path), "diff": change.diff} for change in changes]
    print_json({"client": client, "identity": identity, "changes": files, "dry_run": dry_run})


def _connected_folder(client: AgentClient) -> Path:
    """The nearest folder, within this repository, that `connect` wrote in."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / ".git").exists() or changes_to_disconnect(client, folder):
            return folder
    return here


def _token_file(identity: str) -> Path:
    return Home.from_environment().tokens / identity


def _has_token(identity: str, brain: str) -> bool:
    if not _token_file(identity).exists():
        return False
    try:
        Client(Home.from_environment(), identity).call("GET", brain_path(brain))
    except Refused:
        return False
    return True


def _revoke(identity: str) -> None:
    operator = operator_client()
    tokens = operator.call("GET", "/v1/tokens", query={"limit": 10_000})["tokens"]
    if any(each["name"] == identity and not each["revoked"] for each in tokens):
        operator.call("DELETE", f"/v1/tokens/{quote(identity, safe='')}")
