"""Damage that a database cannot see: its structure is sound, and a stored value is not."""

from collections.abc import Callable
from typing import TypeVar

from brains.errors import Unavailable

REMEDY = (
    "Stop the daemon and run `gardener restore FILE` with a backup, "
    "or move the file away to start with no memories."
)

_Stored = TypeVar("_Stored")
_Value = TypeVar("_Value")


class Garbled(Unavailable):
    def __init__(self, error: BaseException) -> None:
        kind = type(error).__name__  # its message may quote a memory
        super().__init__(f"The ledger is damaged: a stored value cannot be read ({kind}).", REMEDY)


def decoding(decode: Callable[[_Stored], _Value]) -> Callable[[_Stored], _Value]:
    """For a function that reads what the ledger holds."""

    def guarded(stored: _Stored) -> _Value:
        try:
            return decode(stored)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise Garbled(error) from None

    return guarded
