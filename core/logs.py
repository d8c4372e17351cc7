"""The service's log: one JSON object a line on standard error, from every actor too, with no personal data."""

import json
import logging
import os
import re
import select
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from . import cards, clock
from .home import Home

# Ringfence logs no event's fields. This catches what another program's error may quote.
_PERSONAL = re.compile(
    r"""(?<!\w)'[^\n]*'(?!\w)            # quoted values
      | \brf_\w+ | \bcard_[0-9a-f]{24}\w*  # keys, and cards' hashes
      | [\w.+-]+@[\w.-]+
      | \b[A-Z]{2}\d\d[A-Z0-9]{11,30}\b  # IBANs
      | \d(?:[ -]?\d){8,}                # numbers of cards, accounts and phones
      | \b\d{1,3}(?:\.\d{1,3}){3}\b(?!:\d) # IP addresses, but for a server's""",
    re.VERBOSE,
)
_MOST_READ, _LONGEST_MESSAGE, _MOST_FRAMES = 4_000, 1_000, 12

_pipe: Path | None = None


def _impersonal(text: str) -> str:
    if len(text) > _MOST_READ:  # cut at a line's end, so that no value loses its closing quote
        text = text[:_MOST_READ].rpartition("\n")[0] or text[:_MOST_READ].partition("'")[0]
    return _PERSONAL.sub("***", cards.masked(text))[:_LONGEST_MESSAGE]


class JsonLines(logging.Formatter):
    """`extra={"fields": …}` adds fields, which are not masked. Of an exception, only the type and the frames show."""

    def __init__(self, process: str) -> None:
        super().__init__()
        self._process = process

    def format(self, record: logging.LogRecord) -> str:
        error = record.exc_info[1] if record.exc_info else None
        message = record.getMessage()
        line = {
            "time": clock.to_iso(round(record.created * clock.SECOND)),
            "level": record.levelname.lower(),
            "process": self._process,
            "logger": record.name,
            "message": _impersonal(
                message.replace(str(error), type(error).__name__) if error and str(error) else message
            ),
            **getattr(record, "fields", {}),
        }
        if error:
            frames = traceback.extract_tb(error.__traceback__)[-_MOST_FRAMES:]
            line["error"] = type(error).__name__
            line["frames"] = [f"{'/'.join(Path(at.filename).parts[-2:])}:{at.lineno} {at.name}" for at in frames]
        return json.dumps(line)


class _ToService(logging.Handler):
    """A line is dropped rather than wait, or be torn by another actor's."""

    def __init__(self, pipe: Path) -> None:
        super().__init__()
        self._pipe = os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)

    def emit(self, record: logging.LogRecord) -> None:
        if len(line := f"{self.format(record)}\n".encode()) > select.PIPE_BUF:
            line = f"{json.dumps(json.loads(line) | {'message': 'Too long to log'})}\n".encode()
        with suppress(OSError):
            os.write(self._pipe, line)


def _adopt_rays_logger() -> None:
    """Ray gives it a plain handler of its own as it starts."""
    (logger := logging.getLogger("ray")).handlers.clear()
    logger.propagate = True


def _install(handler: logging.Handler, process: str) -> None:
    handler.setFormatter(JsonLines(process))
    logging.basicConfig(handlers=[handler], force=True)
    _adopt_rays_logger()
    logging.captureWarnings(True)
    logging.getLogger("neo4j").setLevel(logging.CRITICAL)  # its errors are raised too, and reported once


def start() -> None:
    """Progress stays plain text for a person at a terminal."""
    _install(logging.StreamHandler(), "serve")
    if not sys.stderr.isatty():
        logging.getLogger("ringfence").setLevel(logging.INFO)


def gather_from_actors(home: Home) -> None:
    """Ray's own forwarding would add prefixes, and whatever else a worker prints."""
    global _pipe
    _adopt_rays_logger()
    _pipe = home.folder("run") / "log.pipe"
    _pipe.unlink(missing_ok=True)
    os.mkfifo(_pipe, 0o600)
    lines = os.fdopen(os.open(_pipe, os.O_RDWR), encoding="utf-8")  # as a writer too, so that it never ends

    def relay() -> None:
        for line in lines:
            os.write(sys.stderr.fileno(), line.encode())

    threading.Thread(target=relay, daemon=True).start()


def logging_to_service(process: str) -> Callable[[], None]:
    """What an actor calls as it starts. On another machine, it logs to Ray's files there."""
    return partial(_join, _pipe, process) if _pipe else lambda: None


def _join(pipe: Any, process: str) -> None:
    try:
        _install(_ToService(pipe), process)
    except OSError:
        _install(logging.StreamHandler(), process)
