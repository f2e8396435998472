"""From a file's bytes to its text, chunks and symbols, in worker processes."""
