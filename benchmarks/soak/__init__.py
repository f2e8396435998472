"""A daemon under constant change, with every answer checked against the files."""
