"""A project's blocks and lease, and what reconciles record about each of its brains."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    ForeignKey,
    Integer,
    Table,
    Text,
    UniqueConstraint,
)

from brains.ledger.tables.base import UtcDateTime, metadata
from brains.ledger.tables.core import brains, projects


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
