"""The claims of each text, who has approved or doubted a memory, and the reasons for decisions.

Evidence may hold `surroundings` from here on, which a Gardener that knows only 0003 would misread.
"""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("memory_revisions", sa.Column("claims", sa.Text))
    if op.get_bind().dialect.name == "postgresql":  # its samples of a column would outlive a purge
        op.execute("ALTER TABLE memory_revisions ALTER COLUMN claims SET STATISTICS 0")

    op.add_column("memories", sa.Column("doubted_by", sa.Text))
    op.add_column(
        "memories", sa.Column("approved", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.execute(
        """UPDATE memories SET approved = TRUE
        WHERE id IN (SELECT subject FROM audit WHERE action = 'memory.approve')"""
    )

    op.create_table(
        "memory_decisions",
        sa.Column("sequence", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("memory_id", sa.Text, sa.ForeignKey("memories.id"), nullable=False, index=True),
        sa.Column("reason", sa.Text),
        sa.Column("evidence", sa.Text, nullable=False),
        sa.Column("changes", sa.Text),
    )
    if op.get_bind().dialect.name == "postgresql":
        for column in ("reason", "evidence", "changes"):
            op.execute(f"ALTER TABLE memory_decisions ALTER COLUMN {column} SET STATISTICS 0")
