"""OLD"""

from brains.memory.lifecycle import end, withdraw

__all__ = ["end", "withdraw"]
