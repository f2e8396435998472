"""One stream of logs on standard error: JSON, or readable lines on a terminal."""

import logging
import os
import sys
from typing import TextIO

import structlog
from structlog.typing import Processor

from brains.errors import GardenerError

# These say at INFO what they do for every request or job.
_TALKATIVE = ("alembic", "apscheduler", "mcp", "uvicorn", "watchfiles")
# At DEBUG these log statements with their parameters, which hold users' text.
_INDISCREET = ("aiosqlite", "asyncio", "sqlalchemy", "sse_starlette")

# As syslog(3) numbers them. Every other level is debug.
_PRIORITIES = {logging.CRITICAL: 2, logging.ERROR: 3, logging.WARNING: 4, logging.INFO: 6}


class _JournalHandler(logging.StreamHandler[TextIO]):
    """A handler that starts each line with its priority, which systemd's journal takes off."""

    def format(self, record: logging.LogRecord) -> str:
        return f"<{_PRIORITIES.get(record.levelno, 7)}>{super().format(record)}"


def configure_logging(level: str) -> None:
    stamps: list[Processor] = [
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
    ]
    renderer: Processor = structlog.processors.JSONRenderer()
    if sys.stderr.isatty():
        renderer = structlog.dev.ConsoleRenderer(
            colors=not os.environ.get("NO_COLOR"),
            repr_native_str=True,  # a file's name may hold a terminal's escape codes
            exception_formatter=structlog.dev.plain_traceback,
        )
    handler = (_JournalHandler if writes_to_journal() else logging.StreamHandler)(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=stamps,
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                structlog.processors.format_exc_info,
                renderer,
            ],
        )
    )
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)
    logging.captureWarnings(capture=True)
    for name in (*_TALKATIVE, *_INDISCREET):
        logging.getLogger(name).setLevel(logging.WARNING)
    structlog.configure(
        processors=[
            structlog.stdlib.filter_by_level,
            *stamps,
            structlog.stdlib.ProcessorFormatter.wrap_for_formatter,
        ],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )


def writes_to_journal() -> bool:
    """Whether standard error is the journal. The variable alone may only have been inherited."""
    stream = os.fstat(2)
    return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"


def explained(error: Exception) -> str:
    """An error in one line, for a log, a status or an alert."""
    if isinstance(error, GardenerError):
        return " ".join(filter(None, (error.message, error.hint)))
    return f"{type(error).__name__}: {error}"
