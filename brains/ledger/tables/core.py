"""The ledger's identity, its audit chain, and the projects and brains that it knows."""

from sqlalchemy import (
    BigInteger,
    CheckConstraint,
    Column,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
    UniqueConstraint,
)

from brains.ledger.tables.base import UtcDateTime, metadata

# One row. Every writer locks it first, and it names the chain's last link, so that a cut-off
# tail shows.
head = Table(
    "head",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("ledger_id", Text, nullable=False),
    Column("sequence", BigInteger, nullable=False),
    Column("hash", Text, nullable=False),
    CheckConstraint("id = 1", name="single"),
)

audit = Table(
    "audit",
    metadata,
    Column(
        "sequence",
        BigInteger().with_variant(Integer, "sqlite"),
        primary_key=True,
        autoincrement=False,
    ),
    Column("at", UtcDateTime, nullable=False),
    Column("actor", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("project_id", Text),
    Column("subject", Text),
    Column("detail", Text, nullable=False),  # JSON, kept as the very text that was hashed
    Column("hash", Text, nullable=False),
    Index(None, "subject"),
)

projects = Table(
    "projects",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("store_version", Integer, nullable=False),
    Column("created_at", UtcDateTime, nullable=False),
)

# Digests of the locations and remotes that lead to a project. They outlive its brains.
project_keys = Table(
    "project_keys",
    metadata,
    Column("key", Text, primary_key=True),
    Column("project_id", Text, ForeignKey("projects.id"), nullable=False),
)

brains = Table(
    "brains",
    metadata,
    Column("id", Text, primary_key=True),
    Column("daemon_id", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("project_id", Text, ForeignKey("projects.id"), nullable=False),
    Column("created_at", UtcDateTime, nullable=False),
    UniqueConstraint("daemon_id", "name"),
)
