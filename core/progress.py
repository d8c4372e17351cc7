"""Progress goes to standard error, so that standard output can be piped."""

import logging
import sys
import time
from collections.abc import Callable

_QUIET_SECONDS = 5

log = logging.getLogger(__name__)


def say(message: str) -> None:
    if log.isEnabledFor(logging.INFO):  # a service's log, which programs read
        log.info("%s", message)
    else:
        print(message, file=sys.stderr, flush=True)


def throttled(report: Callable[[int], None]) -> Callable[[int], None]:
    """Reports now and then, and not at all for quick work."""
    last = time.monotonic()

    def maybe(count: int) -> None:
        nonlocal last
        if time.monotonic() - last >= _QUIET_SECONDS:
            last = time.monotonic()
            report(count)

    return maybe
