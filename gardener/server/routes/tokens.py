"""Named tokens."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from brains.callers import Caller, Role
from brains.errors import Forbidden, NotFound, Unavailable
from gardener.daemon.daemon import Daemon
from gardener.server.dependencies import Body, TheCaller, TheDaemon, ThePaging

router = APIRouter(prefix="/v1/tokens", tags=["tokens"])


class NewToken(Body):
    name: Annotated[str, Field(pattern=r"^\w[\w.-]{0,63}$")]
    role: Role = "agent"
    projects: list[str] | None = Field(None, description="By name. Left out: every project.")


@dataclass
class Issued:
    token: str
    name: str
    role: Role
    projects: list[str] | None


@dataclass
class Token:
    name: str
    role: Role
    projects: list[str] | None
    issued_at: datetime
    revoked: bool


@dataclass
class TokenList:
    tokens: list[Token]
    total: int


@router.post("")
async def create_token(body: NewToken, daemon: TheDaemon, caller: TheCaller) -> Issued:
    """The token is shown this once."""
    _require_authority(caller)
    reach = None if body.projects is None else await _project_ids(daemon, body.projects)
    async with daemon.services.ledger.writing(caller) as tx:
        await tx.audit("token.issue", subject=body.name, role=body.role, projects=reach)
        token = daemon.tokens.issue(body.name, body.role, reach)
    return Issued(token, body.name, body.role, body.projects)


@router.get("")
async def list_tokens(daemon: TheDaemon, caller: TheCaller, paging: ThePaging) -> TokenList:
    _require_authority(caller)
    names = {project.id: project.name for project in await daemon.services.projects.all()}
    tokens = [
        Token(
            each.name,
            each.role,
            None if each.project_ids is None else [names.get(id, id) for id in each.project_ids],
            each.issued_at,
            revoked=each.digest is None,
        )
        for each in daemon.tokens.identities
    ]
    return TokenList(paging.of(tokens), len(tokens))


@router.delete("/{name}")
async def revoke_token(name: str, daemon: TheDaemon, caller: TheCaller) -> dict[str, str]:
    """At once, even while the ledger is out of reach."""
    _require_authority(caller)
    daemon.tokens.revoke(name)
    with suppress(Unavailable):
        async with daemon.services.ledger.writing(caller) as tx:
            await tx.audit("token.revoke", subject=name)
    return {"revoked": name}


def _require_authority(caller: Caller) -> None:
    caller.require_operator("manage tokens")
    if caller.projects is not None:
        raise Forbidden("Only an operator of every project may manage tokens.")


async def _project_ids(daemon: Daemon, names: list[str]) -> list[str]:
    for supervisor in list(daemon.registry.supervisors.values()):
        await supervisor.membership.registration()
    known = {project.name: project.id for project in await daemon.services.projects.all()}
    if unknown := [name for name in names if name not in known]:
        raise NotFound(
            f"There is no project named {unknown[0]!r}.",
            f"The projects are: {', '.join(known) or 'none yet'}.",
        )
    return [known[name] for name in names]
