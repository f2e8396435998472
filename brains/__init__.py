"""What a brain knows: a library with no server, watcher or timer.

The names below are the public interface. Every module of the package is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from brains.brain import Brain
    from brains.errors import GardenerError
    from brains.memory.model import Memory
    from brains.recall.answer import Hit, Recall

__all__ = ["Brain", "GardenerError", "Hit", "Memory", "Recall"]

# Imported on first use: hooks and parse workers load this package too, and must start at once.
_HOMES = {
    "Brain": "brains.brain",
    "GardenerError": "brains.errors",
    "Hit": "brains.recall.answer",
    "Memory": "brains.memory.model",
    "Recall": "brains.recall.answer",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
