"""Blocks, leases, places and alerts."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def _brain_id(*, primary_key: bool = True) -> sa.Column[str]:
    owner = sa.ForeignKey("brains.id", ondelete="CASCADE")
    return sa.Column("brain_id", sa.Text, owner, primary_key=primary_key, nullable=False)


def upgrade() -> None:
    op.create_table(
        "blocks",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("project_id", sa.Text, sa.ForeignKey("projects.id"), nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("purpose", sa.Text, nullable=False),
        sa.Column("paths", sa.JSON, nullable=False),
        sa.Column("proposed", sa.Boolean, nullable=False),
        sa.UniqueConstraint("project_id", "name"),
        sa.CheckConstraint("state IN ('candidate', 'ratified')", name="state"),
    )
    op.create_table(
        "leases",
        sa.Column("project_id", sa.Text, sa.ForeignKey("projects.id"), primary_key=True),
        sa.Column("holder", sa.Text, nullable=False),
        sa.Column("taken_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_table(
        "passes",
        _brain_id(),
        sa.Column("sequence", sa.BigInteger, nullable=False),
        sa.Column("unmapped", sa.JSON, nullable=False),
        sa.Column("unmapped_total", sa.Integer, nullable=False),
    )
    op.create_table(
        "places",
        _brain_id(),
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("cited", sa.JSON, nullable=False),
        sa.Column("found", sa.JSON, nullable=False),
    )
    op.create_table(
        "boundaries",
        _brain_id(),
        sa.Column(
            "block_id", sa.Text, sa.ForeignKey("blocks.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("paths", sa.JSON, nullable=False),
        sa.Column("members", sa.JSON, nullable=False),
    )
    op.create_table(
        "alerts",
        sa.Column("id", sa.Text, primary_key=True),
        _brain_id(primary_key=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("message", sa.Text, nullable=False),
        sa.Column("detail", sa.JSON, nullable=False),
        sa.Column("urgent", sa.Boolean, nullable=False),
        sa.Column("owner", sa.Text),
        sa.Column("standing", sa.Boolean, nullable=False),
        sa.Column("count", sa.Integer, nullable=False),
        sa.Column("acknowledged", sa.Boolean, nullable=False),
        sa.Column("dropped", sa.Boolean, nullable=False),
        sa.Column("opened_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("raised_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("sequence", sa.BigInteger, nullable=False),
        sa.UniqueConstraint("brain_id", "kind", "subject"),
    )
    op.create_table(
        "alert_drops",
        _brain_id(),
        sa.Column("total", sa.BigInteger, nullable=False),
    )
