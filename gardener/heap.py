"""Keeping the daemon's own memory small, and its collector out of the way."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_M_ARENA_MAX = -8


@contextmanager
def loading_for_good() -> Iterator[None]:
    """For a daemon's imports. What they make lives on, so no collection need ever visit it."""
    if libc := _glibc():
        libc.mallopt(_M_ARENA_MAX, 2)  # or each thread keeps all that it ever needed at once
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def give_back() -> None:
    """glibc keeps freed memory until it is asked."""
    if libc := _glibc():
        libc.malloc_trim(0)


def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
