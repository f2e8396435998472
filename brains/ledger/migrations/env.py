"""Alembic's entry point. The caller supplies the connection, the lock and the transaction."""

from alembic import context

from brains.ledger.schema import schema_version
from brains.ledger.tables import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,  # for its naming convention
    version_table=schema_version.name,
    transactional_ddl=True,
)
context.run_migrations()
