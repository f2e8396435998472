"""Readers of the formats that need more than cutting at headings."""
