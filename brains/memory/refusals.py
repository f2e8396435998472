"""Texts that may not come back. The ledger's triggers enforce the same rule as `covers`."""

from collections.abc import Collection
from datetime import datetime
from typing import Literal

from sqlalchemy import bindparam, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from brains.context import Context
from brains.errors import Conflict, NotFound
from brains.ledger.ledger import Transaction
from brains.ledger.tables import refusals
from brains.memory import codec
from brains.memory.model import Record, Refusal, new_id

_STANDING = (
    select(*(refusals.c[name] for name in codec.REFUSAL_COLUMNS))
    .where(refusals.c.lifted_seq.is_(None))
    .order_by(refusals.c.refused_at.desc(), refusals.c.id)
)
_OF_TEXTS = _STANDING.where(refusals.c.digest.in_(bindparam("digests", expanding=True)))


async def list_refusals(context: Context) -> list[Refusal]:
    """Those that stand in this project, newest first."""
    context.caller.require_operator("list refusals")
    project = await context.project()
    async with context.ledger.reading() as connection:
        return await _of_project(connection, project.project_id)


async def lift_refusal(context: Context, id: str) -> list[Refusal]:
    """End one refusal or, given a memory's id, all that the memory left."""
    context.caller.require_operator("lift a refusal")
    project = await context.project()
    async with context.ledger.writing(context.caller) as tx:
        standing = await _of_project(tx.connection, project.project_id)
        lifted = [refusal for refusal in standing if id in (refusal.id, refusal.memory_id)]
        if not lifted:
            raise NotFound("There is no such refusal here.", "See `gardener memory refusals`.")
        await lift_all(tx, [refusal.id for refusal in lifted])
    return lifted


async def lift_all(tx: Transaction, ids: Collection[str]) -> None:
    """Those of them that still stand."""
    for row in (await tx.connection.execute(_STANDING.where(refusals.c.id.in_(ids)))).all():
        seq = await tx.audit(
            "refusal.lift", project_id=row.project_id, subject=row.id, memory=row.memory_id
        )
        await tx.connection.execute(update(refusals).filter_by(id=row.id), {"lifted_seq": seq})


def covers(refusal: Refusal, record: Record) -> bool:
    """Whether the record would be served within the refusal's scope."""
    if refusal.scope == "global":
        return True
    if refusal.scope == "project":
        return record.scope == "global" or record.project_id == refusal.project_id
    return record.scope_key == (refusal.project_id, refusal.owner)


async def against(connection: AsyncConnection, record: Record) -> Refusal | None:
    found = await of_texts(connection, [revision.digest for revision in record.standing()])
    return next((each for each in found if covers(each, record)), None)


async def require_none(connection: AsyncConnection, record: Record) -> None:
    if refusal := await against(connection, record):
        raise Conflict(
            f"The text of {record.id} is refused.",
            f"Lift the refusal first: `gardener memory lift {refusal.id}`.",
        )


async def of_texts(connection: AsyncConnection, digests: Collection[str]) -> list[Refusal]:
    """In any scope."""
    found = await connection.execute(_OF_TEXTS, {"digests": list(digests)})
    return [codec.refusal_from(row) for row in found.mappings()]


async def _of_project(connection: AsyncConnection, project_id: str) -> list[Refusal]:
    here = (refusals.c.project_id == project_id) | (refusals.c.scope == "global")
    found = await connection.execute(_STANDING.where(here))
    return [codec.refusal_from(row) for row in found.mappings()]


def refusal_of(
    record: Record, digest: str, reason: Literal["rejected", "forgotten"], by: str, at: datetime
) -> Refusal:
    return Refusal(
        id=new_id("r"),
        digest=digest,
        scope=record.scope,
        project_id=record.project_id,
        owner=record.owner,
        memory_id=record.id,
        reason=reason,
        refused_by=by,
        refused_at=at,
    )


def ends(refusal: Refusal, copy: Record) -> bool:
    """Whether forgetting a text ends this other memory of it. Not so one of a wider scope."""
    return covers(refusal, copy) and (copy.scope != "global" or refusal.scope == "global")


async def keep(tx: Transaction, refusal: Refusal) -> bool:
    """False if the same text already stands refused in the same scope."""
    if _reach(refusal) in map(_reach, await of_texts(tx.connection, [refusal.digest])):
        return False
    await tx.audit(
        "refusal.add",
        project_id=refusal.project_id,
        subject=refusal.memory_id,
        refusal=refusal.id,
        digest=refusal.digest,
    )
    await tx.connection.execute(insert(refusals), codec.stored(refusal, codec.REFUSAL_COLUMNS))
    return True


def _reach(refusal: Refusal) -> tuple[str, ...]:
    whole = (refusal.scope, refusal.project_id, refusal.owner)
    return whole[: {"global": 1, "project": 2, "private": 3}[refusal.scope]]
