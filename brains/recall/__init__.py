"""Recall: one search over code, documents and memories, ranked and kept within a budget."""
