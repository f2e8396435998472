"""For each language, what its formatters may change and what they may not."""
