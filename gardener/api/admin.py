"""What concerns the whole daemon: named tokens, the audit chain and backups."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated, BinaryIO

from pydantic import Field
from starlette.responses import StreamingResponse

from brains.callers import Role
from brains.errors import NotFound, Unavailable
from brains.ledger import audit
from brains.ledger.backup import copy_ledger, drafting, not_for_postgres
from gardener.api.operation import Body, Call, Operator, Paging, operation

_MANAGES_TOKENS = Operator("manage tokens", of_every_project=True)
_BACKS_UP = Operator("back up the ledger", of_every_project=True)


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


@dataclass
class Chain:
    ok: bool
    checked: int
    broken_at: int | None
    reason: str | None


@operation("POST", "/v1/tokens", role=_MANAGES_TOKENS, tag="tokens")
async def create_token(call: Call, body: NewToken) -> Issued:
    """The token is shown this once."""
    reach = None if body.projects is None else await _project_ids(call, body.projects)
    async with call.services.ledger.writing(call.caller) as tx:
        await tx.audit("token.issue", subject=body.name, role=body.role, projects=reach)
        token = call.daemon.tokens.issue(body.name, body.role, reach)
    return Issued(token, body.name, body.role, body.projects)


@operation("GET", "/v1/tokens", role=_MANAGES_TOKENS, tag="tokens")
async def list_tokens(call: Call, paging: Paging) -> TokenList:
    names = {project.id: project.name for project in await call.services.projects.all()}
    tokens = [
        Token(
            each.name,
            each.role,
            None if each.project_ids is None else [names.get(id, id) for id in each.project_ids],
            each.issued_at,
            revoked=each.digest is None,
        )
        for each in call.daemon.tokens.identities
    ]
    return TokenList(paging.of(tokens), len(tokens))


@operation("DELETE", "/v1/tokens/{name}", role=_MANAGES_TOKENS, tag="tokens")
async def revoke_token(call: Call, name: str) -> dict[str, str]:
    """At once, even while the ledger is out of reach."""
    call.daemon.tokens.revoke(name)
    with suppress(Unavailable):
        async with call.services.ledger.writing(call.caller) as tx:
            await tx.audit("token.revoke", subject=name)
    return {"revoked": name}


@operation("GET", "/v1/audit/verify", role=Operator("verify the audit chain"), tag="audit")
async def verify_chain(call: Call) -> Chain:
    report = await audit.verify(call.services.ledger)
    return Chain(report.ok, report.checked, report.broken_at, report.reason)


@operation("GET", "/v1/backup", role=_BACKS_UP, tag="ledger")
async def download_backup(call: Call) -> StreamingResponse:
    """The whole ledger at this moment, as a SQLite file that has passed its check."""
    # It is streamed, because the daemon writes to no path that a request names.
    ledger = call.services.ledger
    if ledger.backups is None:
        raise not_for_postgres()
    await ledger.open()
    copy = await asyncio.to_thread(_nameless_copy, ledger.backups.ledger)
    return StreamingResponse(_pieces(copy), media_type="application/vnd.sqlite3")


async def _project_ids(call: Call, names: list[str]) -> list[str]:
    for supervisor in list(call.daemon.registry.supervisors.values()):
        await supervisor.project.registration()  # a new brain may not have made its project yet
    known = {project.name: project.id for project in await call.services.projects.all()}
    if unknown := [name for name in names if name not in known]:
        raise NotFound(
            f"There is no project named {unknown[0]!r}.",
            f"The projects are: {', '.join(known) or 'none yet'}.",
        )
    return [known[name] for name in names]


def _nameless_copy(ledger: Path) -> BinaryIO:
    """A copy that is gone once it is closed, however the request ends."""
    with drafting(ledger.parent) as draft:
        copy_ledger(ledger, draft)
        return draft.open("rb")


def _pieces(file: BinaryIO) -> Iterator[bytes]:
    with file:
        yield from iter(partial(file.read, 1 << 20), b"")
