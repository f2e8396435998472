"""OLD"""

from brains.alerts import STALE_MEMORY

__all__ = ["STALE_MEMORY"]
