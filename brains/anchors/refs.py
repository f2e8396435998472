"""OLD: import `key_of` from `brains.files.paths`."""

from brains.files.paths import key_of

__all__ = ["key_of"]
