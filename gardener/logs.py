"""One stream of logs on standard error: JSON, or readable lines on a terminal."""

import logging
import os
import sys

import structlog
from structlog.typing import Processor

from brains.errors import GardenerError

# These say at INFO what they do for every request or job.
_TALKATIVE = ("alembic", "apscheduler", "mcp", "uvicorn", "watchfiles")
# At DEBUG these log statements with their parameters, which hold users' text.
_INDISCREET = ("aiosqlite", "asyncio", "sqlalchemy", "sse_starlette")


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
    handler = logging.StreamHandler(sys.stderr)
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


def explained(error: Exception) -> str:
    """An error in one line, for a log, a status or an alert."""
    if isinstance(error, GardenerError):
        return " ".join(filter(None, (error.message, error.hint)))
    return f"{type(error).__name__}: {error}"
