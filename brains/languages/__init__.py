"""The table of languages: their symbols, and their normal forms."""
