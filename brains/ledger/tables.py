"""The ledger's tables as they are now, and how their values are read. Migrations make them."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, Literal, TypeVar

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    DateTime,
    Dialect,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    false,
)

from brains.errors import Unavailable

REMEDY = (
    "Stop the daemon and run `gardener restore FILE` with a backup, "
    "or move the file away to start with no memories."
)

_Stored = TypeVar("_Stored")
_Value = TypeVar("_Value")


class Garbled(Unavailable):
    """Damage that a database cannot see: its structure is sound, and a stored value is not."""

    def __init__(self, error: BaseException) -> None:
        kind = type(error).__name__  # its message may quote a memory
        super().__init__(f"The ledger is damaged: a stored value cannot be read ({kind}).", REMEDY)


def decoding(decode: Callable[[_Stored], _Value]) -> Callable[[_Stored], _Value]:
    """Wraps a function that reads a stored value, so that its failure is `Garbled`."""

    def guarded(stored: _Stored) -> _Value:
        try:
            return decode(stored)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise Garbled(error) from None

    return guarded


metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "ck": "ck_%(table_name)s_%(constraint_name)s",
    }
)


class UtcDateTime(TypeDecorator[datetime]):
    """A moment, always read back in UTC. SQLite would otherwise drop the zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        if value is None:
            return None
        if value.tzinfo is None:
            raise ValueError("A time in the ledger needs a time zone.")
        return value.astimezone(UTC)

    def result_processor(self, dialect: Dialect, coltype: Any) -> Callable[[Any], Any] | None:
        return _moment


def _moment(stored: str | datetime | None) -> datetime | None:
    """SQLite gives text. One flat function, as a large ledger's load calls it a million times."""
    if stored is None:
        return None
    try:
        moment = datetime.fromisoformat(f"{stored}Z") if isinstance(stored, str) else stored
        return moment.astimezone(UTC)
    except (AttributeError, ValueError) as error:
        raise Garbled(error) from None


# The ledger's identity, its audit chain, and the projects and brains that it knows.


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


# Memories, their texts and evidence, and the texts that may not come back.
#
# Triggers, which only the migration can hold, keep a refused text out and a refusal in place.


GATE_CHECKS: tuple[Literal["safety", "quality", "time", "consistency"], ...] = (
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
    Column("doubted_by", Text),  # names, as JSON
    Column("approved", Boolean, nullable=False, server_default=false()),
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
        Column(f"{check}_{part}", Text, nullable=False)
        for check in GATE_CHECKS
        for part in ("verdict", "reason")
    ),
    Column("claims", Text),  # JSON; NULL: they have not been taken yet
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

# What the audit chain may not hold of a decision, since a purge must be able to erase it.
decisions = Table(
    "memory_decisions",
    metadata,
    Column("sequence", BigInteger, primary_key=True, autoincrement=False),  # of its audit row
    Column("memory_id", Text, ForeignKey("memories.id"), nullable=False, index=True),
    Column("reason", Text),
    Column("evidence", Text, nullable=False),  # JSON
    Column("changes", Text),  # JSON; NULL: there is nothing to undo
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


# A project's blocks and lease, and what reconciles record about each of its brains.


def _brain_id(*, primary_key: bool = True) -> Column[str]:
    owner = ForeignKey(brains.c.id, ondelete="CASCADE")
    return Column("brain_id", Text, owner, primary_key=primary_key, nullable=False)


blocks = Table(
    "blocks",
    metadata,
    Column("id", Text, primary_key=True),
    Column("project_id", Text, ForeignKey(projects.c.id), nullable=False),
    Column("name", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("purpose", Text, nullable=False),
    Column("paths", JSON, nullable=False),
    Column("proposed", Boolean, nullable=False),
    UniqueConstraint("project_id", "name"),
    CheckConstraint("state IN ('candidate', 'ratified')", name="state"),
)

leases = Table(
    "leases",
    metadata,
    Column("project_id", Text, ForeignKey(projects.c.id), primary_key=True),
    Column("holder", Text, nullable=False),
    Column("taken_at", UtcDateTime, nullable=False),
    Column("expires_at", UtcDateTime, nullable=False),
)

# A brain's last reconcile that wrote anything.
passes = Table(
    "passes",
    metadata,
    _brain_id(),
    Column("sequence", BigInteger, nullable=False),
    Column("unmapped", JSON, nullable=False),
    Column("unmapped_total", Integer, nullable=False),
)

# Where cited code was last found, if not where it was cited.
places = Table(
    "places",
    metadata,
    _brain_id(),
    Column("id", Text, primary_key=True),  # a digest of `cited`
    Column("cited", JSON, nullable=False),
    Column("found", JSON, nullable=False),
)

boundaries = Table(
    "boundaries",
    metadata,
    _brain_id(),
    Column("block_id", Text, ForeignKey(blocks.c.id, ondelete="CASCADE"), primary_key=True),
    Column("version", Integer, nullable=False),
    Column("paths", JSON, nullable=False),  # the block's, when its members were resolved
    Column("members", JSON, nullable=False),
)

alerts = Table(
    "alerts",
    metadata,
    Column("id", Text, primary_key=True),
    _brain_id(primary_key=False),
    Column("kind", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("message", Text, nullable=False),
    Column("detail", JSON, nullable=False),
    Column("urgent", Boolean, nullable=False),
    Column("owner", Text),
    Column("standing", Boolean, nullable=False),
    Column("count", Integer, nullable=False),
    Column("acknowledged", Boolean, nullable=False),
    Column("dropped", Boolean, nullable=False),
    Column("opened_at", UtcDateTime, nullable=False),
    Column("raised_at", UtcDateTime, nullable=False),
    Column("sequence", BigInteger, nullable=False),
    UniqueConstraint("brain_id", "kind", "subject"),
)

alert_drops = Table(
    "alert_drops",
    metadata,
    _brain_id(),
    Column("total", BigInteger, nullable=False),
)
