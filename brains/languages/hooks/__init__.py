"""What a language's query cannot say. `definitions.py` explains how a query calls these."""
