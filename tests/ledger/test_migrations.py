from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import CheckConstraint, inspect

from brains.ledger import schema
from brains.ledger.tables import metadata


def differences(connection):
    options = {"version_table": schema.schema_version.name, "compare_server_default": True}
    return compare_metadata(MigrationContext.configure(connection, opts=options), metadata)


def keys_and_checks(connection):
    """What Alembic does not compare."""
    found = inspect(connection)
    return {
        name: (
            found.get_pk_constraint(name)["constrained_columns"],
            {check["name"] for check in found.get_check_constraints(name)},
        )
        for name in metadata.tables
    }


async def test_the_migrations_arrive_at_the_declared_schema(ledger):
    declared = {
        name: (
            table.primary_key.columns.keys(),
            {check.name for check in table.constraints if isinstance(check, CheckConstraint)},
        )
        for name, table in metadata.tables.items()
    }
    async with ledger.reading() as connection:
        assert await schema.current(connection) == schema.latest()
        assert await connection.run_sync(differences) == []
        assert await connection.run_sync(keys_and_checks) == declared
