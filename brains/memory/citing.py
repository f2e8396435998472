"""OLD"""

from brains.memory.gate import cite

__all__ = ["cite"]
