"""OLD NAME: import these from gardener.settings."""

from gardener.settings import describe, load_settings, save_brain, save_ledger

__all__ = ["describe", "load_settings", "save_brain", "save_ledger"]
