"""The claims of each text, and who has approved or doubted a memory.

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
