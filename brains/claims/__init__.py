"""Claims: what a text states about a repository, and whether that still holds."""
