"""Request ids, and the one log line that a failed request gets."""

import logging
import re
import secrets
from collections import defaultdict
from contextvars import ContextVar

from ..core.cards import masked
from .limits import Bucket

HEADER = "x-request-id"
_SANE = re.compile(r"[A-Za-z0-9._:-]{1,64}")
_LINES_PER_SECOND = 20  # for each code, so that refusals stay cheap and cannot fill a disk

current_id: ContextVar[str | None] = ContextVar("request_id", default=None)
log = logging.getLogger(__name__)
_allowances: dict[str, Bucket] = defaultdict(lambda: Bucket(_LINES_PER_SECOND))


def request_id(given: str | None) -> str:
    return given if given and _SANE.fullmatch(given) and masked(given) == given else secrets.token_hex(8)


def log_failure(id: str, method: str, code: str, fault: BaseException | None = None) -> None:
    """Never the caller's message, which quotes the request. `fault` is an error of Ringfence's own."""
    if _allowances[code].take():
        fields = {"request_id": id, "method": method, "code": code}
        log.log(
            logging.ERROR if fault else logging.WARNING, "A request failed", exc_info=fault, extra={"fields": fields}
        )


def apology(id: str) -> str:
    return f"Ringfence failed. Its log has more, under the request id {id}"
