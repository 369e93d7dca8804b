"""Log lines on stderr, with the ids that `extra` gives them."""

import json
import logging
from datetime import UTC, datetime

from iselwatch_services.settings import Settings
from iselwatch_services.text import one_line

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "color_message", "data"}


def _extras(record: logging.LogRecord) -> dict[str, object]:
    return {name: value for name, value in vars(record).items() if name not in _STANDARD}


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": record.getMessage(),
            **_extras(record),
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry, default=str)


class _TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        details = "".join(f" {name}={value}" for name, value in _extras(record).items())
        return one_line(f"iselwatch: {record.levelname.lower()}: {record.getMessage()}{details}")


def log_as_server(settings: Settings) -> None:
    _install(_JsonFormatter() if settings.log_format == "json" else _TextFormatter(), settings.log_level)


def log_as_command() -> None:
    _install(_TextFormatter(), "warning")


def _install(formatter: logging.Formatter, level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("alembic").setLevel(logging.WARNING)
