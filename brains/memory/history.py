"""A memory's texts, and what the audit chain says of it."""

import json

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from brains.ledger.tables import audit
from brains.memory.model import Event, History, Record, Version


async def history_of(connection: AsyncConnection, record: Record) -> History:
    query = select(audit).where(audit.c.subject == record.id).order_by(audit.c.sequence)
    events = [
        Event(row.sequence, row.at, row.actor, row.action, json.loads(row.detail))
        for row in await connection.execute(query)
    ]
    versions = [
        Version(
            revision=each.number,
            text="" if each.withdrawn else each.text,
            author=each.author,
            recorded_at=each.recorded_at,
            retired_at=each.retired_at,
            anchors=tuple(citation.evidence[0].ref for citation in each.citations),
        )
        for each in record.revisions
    ]
    return History(versions, events)
