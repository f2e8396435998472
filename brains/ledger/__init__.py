"""The precious store: schema, migrations and the audit chain."""
