"""Unattended review: a reviewer is given a batch of statements, and its verdicts are applied."""
