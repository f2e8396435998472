"""The rebuildable store: files, chunks, keywords and vectors."""
