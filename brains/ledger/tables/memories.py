"""Memories, their texts and evidence, and the texts that may not come back.

Triggers, which only the migration can hold, keep a refused text out and a refusal in place.
"""

from typing import Literal

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    ForeignKey,
    ForeignKeyConstraint,
    Integer,
    Table,
    Text,
)

from brains.ledger.tables.base import UtcDateTime, metadata

JUDGES: tuple[Literal["safety", "quality", "time", "consistency"], ...] = (
    "safety",
    "quality",
    "time",
    "consistency",
)

memories = Table(
    "memories",
    metadata,
    Column("id", Text, primary_key=True),
    Column("project_id", Text, ForeignKey("projects.id"), nullable=False),
    Column("seq", BigInteger, nullable=False, index=True),  # the audit row of its last change
    Column("first_seq", BigInteger, nullable=False, index=True),
    Column("revision", Integer, nullable=False),
    Column("scope", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("owner", Text, nullable=False),
    Column("by_person", Boolean, nullable=False),
    Column("authority", Integer, nullable=False),
    Column("pinned", Boolean, nullable=False),
    Column("disputed", Boolean, nullable=False),
    Column("recorded_at", UtcDateTime, nullable=False),
    Column("updated_at", UtcDateTime, nullable=False),
    Column("served_from", UtcDateTime),
    Column("served_until", UtcDateTime),
    Column("valid_from", UtcDateTime),
    Column("valid_until", UtcDateTime),
    Column("revisit_at", UtcDateTime),
    Column("revisit_on", Text),  # evidence, as JSON
    Column("supersedes", Text),
    Column("superseded_by", Text),
    Column("proposes", Text),
    Column("target_id", Text),
    Column("target_revision", Integer),
    Column("retires", Boolean, nullable=False),
    Column("origin", Text),
    Column("wait_reason", Text),
    CheckConstraint("authority BETWEEN 0 AND 10", name="authority"),
)

revisions = Table(
    "memory_revisions",
    metadata,
    Column("memory_id", Text, ForeignKey("memories.id"), primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("text", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("author", Text, nullable=False),
    Column("recorded_at", UtcDateTime, nullable=False),
    Column("corrects", Integer),
    Column("retired_at", UtcDateTime),
    Column("withdrawn", Boolean, nullable=False),
    *(
        Column(f"{judge}_{part}", Text, nullable=False)
        for judge in JUDGES
        for part in ("verdict", "reason")
    ),
)

evidence = Table(
    "memory_evidence",
    metadata,
    Column("memory_id", Text, primary_key=True),
    Column("revision", Integer, primary_key=True, autoincrement=False),
    Column("anchor", Integer, primary_key=True, autoincrement=False),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("evidence", Text),  # JSON; NULL: the text was found true with this code gone
    ForeignKeyConstraint(
        ["memory_id", "revision"], ["memory_revisions.memory_id", "memory_revisions.number"]
    ),
)

confirmations = Table(
    "memory_confirmations",
    metadata,
    Column("memory_id", Text, ForeignKey("memories.id"), primary_key=True),
    Column("name", Text, primary_key=True),
)

links = Table(
    "memory_links",
    metadata,
    Column("memory_id", Text, ForeignKey("memories.id"), primary_key=True),
    Column("other_id", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
)

refusals = Table(
    "refusals",
    metadata,
    Column("id", Text, primary_key=True),
    Column("digest", Text, nullable=False, index=True),
    Column("scope", Text, nullable=False),
    Column("project_id", Text, ForeignKey("projects.id"), nullable=False),
    Column("owner", Text, nullable=False),
    Column("memory_id", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("refused_by", Text, nullable=False),
    Column("refused_at", UtcDateTime, nullable=False),
    Column("lifted_seq", BigInteger),  # the audit row of its lifting
)
