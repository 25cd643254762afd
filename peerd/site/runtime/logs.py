"""The daemon's log: a JSON object a line, on standard error. It never holds an item's name or count."""

import json
import logging
from datetime import UTC, datetime

log = logging.getLogger("peerd")

_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class _JsonLines(logging.Formatter):
    def __init__(self, site: str) -> None:
        super().__init__()
        self._site = site

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "severity": record.levelname.lower(),
            "site": self._site,
            "event": record.getMessage(),
            **{field: value for field, value in vars(record).items() if field not in _BUILT_IN},
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


def log_as_json(site: str, level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines(site))
    logging.basicConfig(handlers=[handler], force=True)
    log.setLevel(level.upper())
