"""`connect`, `disconnect`, and the two commands that a connected client runs."""

import os
import re
import sys
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from brains.errors import Unavailable
from gardener.cli.common import BrainOption, JsonOption, Remote, as_operator
from gardener.cli.output import print_json, say
from gardener.clients import wiring
from gardener.clients.http import Client, Refused, brain_path
from gardener.home import Home, write_private

ClientArgument = Annotated[wiring.ClientName, typer.Argument(help="claude, codex or cursor.")]
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Only show what would change.")]
YesOption = Annotated[
    bool, typer.Option("--yes", "-y", "--operator", help="Do not ask, even on a terminal.")
]
IdentityOption = Annotated[
    str, typer.Option("--as", metavar="NAME", help="The file in the `tokens` folder to act with.")
]

_NEXT = {
    "claude": "Start Claude Code in the brain's folder, and approve the gardener server.",
    "codex": "Start Codex in any folder that a brain holds.",
    "cursor": "Turn the gardener server on in Cursor's MCP settings.",
}


def connect(
    client: ClientArgument,
    brain: BrainOption = None,
    dry_run: DryRunOption = False,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Register the MCP server with a client, and for Claude Code the hooks."""
    remote = Remote(as_operator(), brain)
    status = remote.call("GET")
    root = Path(status["roots"][0]["path"])
    # Codex has one file for all projects. The others get a token for this project alone.
    identity = "codex" if client == "codex" else f"{client}-{remote.name}"[:64]
    projects = None if client == "codex" else [status["project"]]
    changes = wiring.connecting(client, root, identity)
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
            say(f"\nConnected. {_NEXT[client]}")
            if client != "codex" and changes:
                say("These entries name this machine's paths, so keep them out of commits.")
    if as_json:
        _report(client, identity, changes, dry_run)


def disconnect(
    client: ClientArgument,
    brain: BrainOption = None,
    dry_run: DryRunOption = False,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Undo `connect`, and revoke the client's token."""
    if brain:
        root = Path(Remote(as_operator(), brain).call("GET")["roots"][0]["path"])
    else:  # by the files alone, so that it works with no daemon
        root = _wired_folder(client)
    registered = wiring.registered_identity(client, root)
    made_by_connect = registered and re.fullmatch(rf"{client}(-[\w.-]+)?", registered)
    identity = made_by_connect[0] if made_by_connect else None
    changes = wiring.disconnecting(client, root)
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
                print(f"The token's file is deleted. To end any copy, {advice}.", file=sys.stderr)
        if not as_json:
            say("Disconnected.")
    if as_json:
        _report(client, identity, changes, dry_run)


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
    """Answer one Claude Code hook event, given as JSON on stdin. It always exits 0."""
    from gardener.clients.hook import main

    main(["--as", identity, "--deadline-ms", str(deadline_ms)])


def _agreed(
    changes: list[wiring.FileChange], token: str | None, *, dry_run: bool, yes: bool, as_json: bool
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
    client: str, identity: str | None, changes: list[wiring.FileChange], dry_run: bool
) -> None:
    files = [{"path": str(change.path), "diff": change.diff} for change in changes]
    print_json({"client": client, "identity": identity, "changes": files, "dry_run": dry_run})


def _wired_folder(client: wiring.ClientName) -> Path:
    """The nearest folder, within this repository, that `connect` wrote in."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / ".git").exists() or wiring.disconnecting(client, folder):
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
    operator = as_operator()
    tokens = operator.call("GET", "/v1/tokens", query={"limit": 10_000})["tokens"]
    if any(each["name"] == identity and not each["revoked"] for each in tokens):
        operator.call("DELETE", f"/v1/tokens/{quote(identity, safe='')}")
