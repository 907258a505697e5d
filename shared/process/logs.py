"""JSON lines on standard error that hold ids, and never a caption, a token or a URL."""

import logging
import sys
import traceback
from typing import Any

import structlog
from structlog.typing import EventDict


def configure(level: str) -> None:
    processors: list[Any] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", key="time"),
        _describe_exception,
        structlog.processors.JSONRenderer(default=str),
    ]
    structlog.configure(
        processors=processors,
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_LibraryHandler()], force=True)
    logging.captureWarnings(True)


def fault_name(error: BaseException) -> str:
    """The types along an exception's chain of causes. Its text could hold anything."""
    cause = f" <- {fault_name(error.__cause__)}" if error.__cause__ else ""
    return type(error).__name__ + cause


def _describe_exception(_logger: object, _method: str, entry: EventDict) -> EventDict:
    if isinstance(error := entry.pop("exc_info", None), BaseException):
        entry["error"] = fault_name(error)
        entry["stack"] = [
            f"{frame.f_globals.get('__name__')}:{line} {frame.f_code.co_name}"
            for frame, line in traceback.walk_tb(error.__traceback__)
        ]
    return entry


class _LibraryHandler(logging.Handler):
    """Libraries put URLs and values in their messages, so only the place of the call is kept."""

    def emit(self, record: logging.LogRecord) -> None:
        structlog.get_logger().log(
            record.levelno,
            "library reported a fault",
            source=f"{record.name}:{record.lineno} {record.funcName}",
            exc_info=record.exc_info[1] if record.exc_info else None,
        )
