"""Whether agents' clients are wired to this installation, with tokens that work."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from brains.errors import GardenerError
from gardener.cli.checkups.finding import Diagnosis, editing
from gardener.clients import wiring
from gardener.clients.http import Client, Refused
from gardener.home import Home

_TIMEOUT_S = 2


def check(home: Home, roots: dict[str, Path]) -> Iterable[Diagnosis]:
    """`roots` has each brain's first."""
    places: list[tuple[wiring.ClientName, str]] = [
        (client, brain) for brain in roots for client in ("claude", "cursor")
    ]
    places += [("codex", brain) for brain in list(roots)[:1]]  # it has one file for all folders
    found = [
        each for client, brain in places for each in _wiring(home, client, brain, roots[brain])
    ]
    if found or not roots:
        return found
    remedy = "gardener connect claude  # or codex, or cursor"
    return [Diagnosis("clients", "note", "No client is connected.", remedy)]


def _wiring(home: Home, client: wiring.ClientName, brain: str, root: Path) -> Iterator[Diagnosis]:
    file, remedy = wiring.servers_file(client, root), f"gardener connect {client} --brain {brain}"
    try:
        identity = wiring.registered_identity(client, root)
        changes = wiring.connecting(client, root, identity) if identity else []
    except (GardenerError, OSError) as error:
        yield Diagnosis("clients", "problem", f"{client}: {error}", editing(file))
        return
    if identity is None:
        return
    if changes:
        message = f"{changes[0].path} does not lead {client} to this installation and home."
        yield Diagnosis("clients", "problem", message, remedy)
    elif not _has_token(home, identity):
        message = f"The token {identity}, which {file} names, is gone or revoked."
        yield Diagnosis("clients", "problem", message, remedy)
    else:
        yield Diagnosis("clients", "ok", f"{client} is connected, in {file}.")


def _has_token(home: Home, identity: str) -> bool:
    try:
        Client(home, identity, timeout_s=_TIMEOUT_S).call("GET", "/v1/brains")
    except Refused as error:
        return error.status != 401
    except GardenerError:  # there is no daemon to ask, or no token to send
        return (home.tokens / identity).is_file()
    return True
