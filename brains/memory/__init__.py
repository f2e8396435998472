"""Memories: the write gate, their lifecycle, conflicts, import and export."""
