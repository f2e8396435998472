"""Which files count, and how they become chunks and symbols."""
