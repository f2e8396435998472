"""The ledger, which holds all that cannot be rebuilt: tables, migrations, audit and backups."""
