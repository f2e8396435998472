"""Ranking and budgets."""
