"""Memories in and out: other tools' formats, and Gardener's own."""
