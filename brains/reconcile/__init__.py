"""Blocks, leases and alerts; the reconcile's plan and its commit."""
