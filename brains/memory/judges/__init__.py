"""What the write gate makes of a text: pure functions, with no model and no store."""
