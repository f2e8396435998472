"""Memories and refusals."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_MOMENT = sa.DateTime(timezone=True)
_LIVE = "('active', 'pending', 'quarantined')"
_ERASABLE = (
    ("memories", "origin"),
    ("memories", "revisit_on"),
    ("memory_revisions", "text"),
    ("memory_evidence", "evidence"),
)
_REFUSED = "this text is refused until an operator lifts the refusal"
_KEPT = "a refusal ends only by a lift that has its audit row"


def upgrade() -> None:
    _create_memories()
    _create_parts()
    _create_refusals()
    if op.get_bind().dialect.name == "postgresql":  # its samples of a column would outlive a purge
        for table, column in _ERASABLE:
            op.execute(f"ALTER TABLE {table} ALTER COLUMN {column} SET STATISTICS 0")

    text_is_refused = f"""NEW.retired_at IS NULL AND EXISTS (
        SELECT 1 FROM memories m, refusals r
        WHERE m.id = NEW.memory_id AND m.status IN {_LIVE}
            AND r.digest = NEW.digest AND {_covers("m")})"""
    _forbid("refused_text", "INSERT", "memory_revisions", text_is_refused, _REFUSED)
    text_changes = """(NEW.digest <> OLD.digest OR NEW.memory_id <> OLD.memory_id
        OR OLD.retired_at IS NOT NULL)"""
    _forbid(
        "refused_edit",
        "UPDATE",
        "memory_revisions",
        f"{text_changes} AND {text_is_refused}",
        _REFUSED,
    )
    revived = f"""NEW.status IN {_LIVE}
        AND (OLD.status NOT IN {_LIVE} OR (NEW.status = 'active' AND OLD.status <> 'active')
            OR NEW.scope <> OLD.scope OR NEW.project_id <> OLD.project_id)
        AND EXISTS (
            SELECT 1 FROM memory_revisions v, refusals r
            WHERE v.memory_id = NEW.id AND v.retired_at IS NULL
                AND r.digest = v.digest AND {_covers("NEW")})"""
    _forbid("refused_revival", "UPDATE", "memories", revived, _REFUSED)

    not_a_lift = """NEW.id <> OLD.id OR NEW.digest <> OLD.digest OR NEW.scope <> OLD.scope
        OR NEW.project_id <> OLD.project_id OR NEW.owner <> OLD.owner
        OR NOT EXISTS (
            SELECT 1 FROM audit a
            WHERE a.sequence = NEW.lifted_seq AND a.action = 'refusal.lift'
                AND a.subject = OLD.id AND a.role = 'operator')"""
    _forbid("unaudited_lift", "UPDATE", "refusals", not_a_lift, _KEPT)
    _forbid("deleted_refusal", "DELETE", "refusals", "1 = 1", _KEPT)


def _covers(memory: str) -> str:
    """The refusal `r` stands, in a scope where this memory would be served."""
    return f"""r.lifted_seq IS NULL AND (r.scope = 'global'
        OR (r.scope = 'project'
            AND ({memory}.scope = 'global' OR r.project_id = {memory}.project_id))
        OR (r.scope = 'private' AND {memory}.scope = 'private'
            AND r.project_id = {memory}.project_id AND r.owner = {memory}.owner))"""


def _forbid(name: str, event: str, table: str, condition: str, message: str) -> None:
    trigger = f"CREATE TRIGGER {name} BEFORE {event} ON {table} FOR EACH ROW"
    if op.get_bind().dialect.name == "sqlite":
        op.execute(f"{trigger} WHEN {condition} BEGIN SELECT RAISE(ABORT, '{message}'); END")
        return
    op.execute(
        f"""CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF {condition} THEN
                RAISE EXCEPTION '{message}' USING ERRCODE = 'check_violation';
            END IF;
            RETURN NEW;
        END $$"""
    )
    op.execute(f"{trigger} EXECUTE FUNCTION {name}()")


def _create_memories() -> None:
    op.create_table(
        "memories",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("project_id", sa.Text, sa.ForeignKey("projects.id"), nullable=False),
        sa.Column("seq", sa.BigInteger, nullable=False, index=True),
        sa.Column("first_seq", sa.BigInteger, nullable=False, index=True),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("scope", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("by_person", sa.Boolean, nullable=False),
        sa.Column("authority", sa.Integer, nullable=False),
        sa.Column("pinned", sa.Boolean, nullable=False),
        sa.Column("disputed", sa.Boolean, nullable=False),
        sa.Column("recorded_at", _MOMENT, nullable=False),
        sa.Column("updated_at", _MOMENT, nullable=False),
        sa.Column("served_from", _MOMENT),
        sa.Column("served_until", _MOMENT),
        sa.Column("valid_from", _MOMENT),
        sa.Column("valid_until", _MOMENT),
        sa.Column("revisit_at", _MOMENT),
        sa.Column("revisit_on", sa.Text),
        sa.Column("supersedes", sa.Text),
        sa.Column("superseded_by", sa.Text),
        sa.Column("proposes", sa.Text),
        sa.Column("target_id", sa.Text),
        sa.Column("target_revision", sa.Integer),
        sa.Column("retires", sa.Boolean, nullable=False),
        sa.Column("origin", sa.Text),
        sa.Column("wait_reason", sa.Text),
        sa.CheckConstraint("authority BETWEEN 0 AND 10", name="authority"),
    )


def _create_parts() -> None:
    op.create_table(
        "memory_revisions",
        sa.Column("memory_id", sa.Text, sa.ForeignKey("memories.id"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("author", sa.Text, nullable=False),
        sa.Column("recorded_at", _MOMENT, nullable=False),
        sa.Column("corrects", sa.Integer),
        sa.Column("retired_at", _MOMENT),
        sa.Column("withdrawn", sa.Boolean, nullable=False),
        *(
            sa.Column(f"{judge}_{part}", sa.Text, nullable=False)
            for judge in ("safety", "quality", "time", "consistency")
            for part in ("verdict", "reason")
        ),
    )
    op.create_table(
        "memory_evidence",
        sa.Column("memory_id", sa.Text, primary_key=True),
        sa.Column("revision", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("anchor", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("evidence", sa.Text),
        sa.ForeignKeyConstraint(
            ["memory_id", "revision"], ["memory_revisions.memory_id", "memory_revisions.number"]
        ),
    )
    op.create_table(
        "memory_confirmations",
        sa.Column("memory_id", sa.Text, sa.ForeignKey("memories.id"), primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
    )
    op.create_table(
        "memory_links",
        sa.Column("memory_id", sa.Text, sa.ForeignKey("memories.id"), primary_key=True),
        sa.Column("other_id", sa.Text, primary_key=True),
        sa.Column("kind", sa.Text, primary_key=True),
    )


def _create_refusals() -> None:
    op.create_table(
        "refusals",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("digest", sa.Text, nullable=False, index=True),
        sa.Column("scope", sa.Text, nullable=False),
        sa.Column("project_id", sa.Text, sa.ForeignKey("projects.id"), nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("memory_id", sa.Text, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("refused_by", sa.Text, nullable=False),
        sa.Column("refused_at", _MOMENT, nullable=False),
        sa.Column("lifted_seq", sa.BigInteger),
    )
