"""What keeps brains fresh and serves them. `inject` is public; every module is internal."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gardener.clients.loop import inject

__all__ = ["inject"]


def __getattr__(name: str) -> object:
    """Imported on first use, since every command and hook loads this package."""
    if name != "inject":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from gardener.clients.loop import inject

    return inject
