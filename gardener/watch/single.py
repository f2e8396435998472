"""Following one file, such as the settings."""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path

import structlog
from watchfiles import awatch

from brains.files.roots import Stat

_STEP_MS = 400  # how often watchfiles wakes; finer steps cost CPU at idle
_POLL_S = 1.0

_log = structlog.get_logger()


async def saves_of(file: Path) -> AsyncIterator[None]:
    """Yields once it is listening, which covers a save made before, and then after each save."""
    try:
        async for _ in _events(file):
            yield
    except Exception as error:  # as when the system's watches have run out
        _log.warning("polling_instead", file=str(file), error=str(error))
    while True:
        seen = _stat(file)
        yield
        while _stat(file) == seen:  # noqa: ASYNC110
            await asyncio.sleep(_POLL_S)


async def _events(file: Path) -> AsyncIterator[None]:
    files = {file, file.resolve()}
    names = {each.name for each in files}
    events = awatch(
        *{each.parent for each in files},
        watch_filter=lambda _, path: path.rpartition("/")[2] in names,
        recursive=False,
        debounce=_STEP_MS,
        step=_STEP_MS,
        rust_timeout=0,  # timeouts would be most of an idle daemon's work
    )
    while True:
        saved = asyncio.ensure_future(anext(events))
        try:
            await asyncio.sleep(0)  # it is listening by the time that it first waits
            yield
            await saved
        finally:
            saved.cancel()


def _stat(file: Path) -> Stat | None:
    try:
        return Stat.of(file.stat())
    except OSError:
        return None
