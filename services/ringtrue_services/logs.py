"""A service's log: one JSON object a line."""

import logging
import sys

from pythonjsonlogger.json import JsonFormatter

from ringtrue.errors import RingtrueError
from ringtrue_actors.logs import name_the_call
from ringtrue_services.settings import LogSettings

_PACKAGES = ("ringtrue", "ringtrue_actors", "ringtrue_services", "uvicorn.error")


class _LogFile(logging.FileHandler):
    """Sends what the disk will not take to standard error, and says why the first time."""

    _has_failed = False

    def handleError(self, record: logging.LogRecord) -> None:  # noqa: N802
        if not isinstance(error := sys.exception(), OSError):
            super().handleError(record)
            return
        if not self._has_failed:
            self._has_failed = True
            cause = f"--log-file: cannot write to {self.baseFilename}: {error.strerror}."
            self.handleError(logging.LogRecord(__name__, logging.ERROR, "", 0, cause, (), None))
        print(self.format(record), file=sys.stderr)


def start_logging(settings: LogSettings, role: str) -> None:
    path = settings.log_file
    try:
        handler = _LogFile(path, encoding="utf-8") if path else logging.StreamHandler()
    except OSError as error:
        raise RingtrueError(f"--log-file: cannot write to {path}: {error.strerror}.") from error
    handler.addFilter(name_the_call)
    handler.setFormatter(
        JsonFormatter(
            ["levelname", "name", "process", "message"],
            rename_fields={"levelname": "level", "name": "logger"},
            static_fields={"role": role},
            timestamp="time",
        )
    )
    for name in _PACKAGES:
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(settings.log_level.upper())
    # Below these levels, the web servers report what is routine.
    logging.getLogger("uvicorn.error").setLevel(max(logging.WARNING, logger.level))
    logging.getLogger("aiohttp.websocket").setLevel(logging.ERROR)
