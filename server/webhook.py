"""Pushes high-risk alerts to a pager or chat: in order, at least once, and signed as Standard Webhooks describes."""

import base64
import hmac
import html
import secrets
import time
from typing import Any
from urllib.parse import quote, urlsplit

import msgspec
import requests

from ..core import clock, money
from ..core.decision import Decision
from ..core.errors import InvalidInput, RingfenceError, Unavailable
from ..core.events import Payment, Scored
from ..core.home import LOOPBACK_NAMES, Home, write_private
from ..engine.journal import Journal

_SECRET_PREFIX = "whsec_"
_TIMEOUT_S, _FIRST_WAIT_S, _LONGEST_WAIT_S = 10, 1, 300
_READ_AT_ONCE = 1_000
_NEVER_TAKEN = (400, 413, 422)  # this message itself is refused, and must not hold up the rest
_TRIES_IF_REFUSED = 3


class Refused(RingfenceError):
    pass


class Webhook(msgspec.Struct):
    url: str
    secret: str
    least_score: float
    console_url: str
    since: int  # the journal's head when it was first set

    @classmethod
    def load(cls, home: Home) -> Webhook | None:
        try:
            return msgspec.json.decode((home.folder("secrets") / "webhook.json").read_bytes(), type=cls)
        except FileNotFoundError:
            return None

    @classmethod
    def set(cls, home: Home, url: str, least_score: float, console_url: str) -> Webhook:
        """A new address keeps the secret, and gets what the old one missed."""
        try:
            parts = urlsplit(url)
            safe = parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in LOOPBACK_NAMES)
        except ValueError:
            safe = False
        if not safe:
            raise InvalidInput("URL", "must begin with https://, or alerts would travel in the clear")
        with Journal(home) as journal:
            new = cls(
                url,
                _SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode(),
                least_score,
                console_url,
                journal.head(),
            )
        if old := cls.load(home):
            new.secret, new.since = old.secret, old.since
        write_private(home.folder("secrets") / "webhook.json", msgspec.json.encode(new))
        return new

    @staticmethod
    def remove(home: Home) -> None:
        (home.folder("secrets") / "webhook.json").unlink(missing_ok=True)

    def send(self, id: str, message: dict[str, Any]) -> None:
        body, moment = msgspec.json.encode(message), str(int(time.time()))
        key = base64.b64decode(self.secret.removeprefix(_SECRET_PREFIX))
        signature = base64.b64encode(hmac.digest(key, f"{id}.{moment}.".encode() + body, "sha256")).decode()
        headers = {"content-type": "application/json", "webhook-id": id, "webhook-timestamp": moment}
        headers["webhook-signature"] = f"v1,{signature}"
        try:
            with requests.post(
                self.url, body, headers=headers, timeout=_TIMEOUT_S, allow_redirects=False, stream=True
            ) as reply:
                status = reply.status_code
        except requests.RequestException as error:  # its text has the address, which for a chat is a secret
            raise Unavailable(f"The webhook cannot be reached: {type(error).__name__}") from None
        if not 200 <= status < 300:
            raise (Refused if status in _NEVER_TAKEN else Unavailable)(f"The webhook answered {status}")

    def wants(self, decision: Decision) -> bool:
        return decision.raises_alert and (decision.score >= self.least_score or decision.called_for == "block")

    def message(self, event: Scored, decision: Decision) -> dict[str, Any]:
        """Of the bank's own ids, only the event's."""
        amount = money.to_text(event.amount_minor, event.currency) if isinstance(event, Payment) else None
        currency, link = getattr(event, "currency", None), f"{self.console_url}/queue?q={quote(event.id, safe='')}"
        words = f"{decision.subject.replace('_', ' ')} {event.id}" + f" of {amount} {currency or ''}".rstrip() * bool(
            amount
        )
        words += f" scored {decision.score:.0f} and calls for {decision.called_for.replace('_', '-')}"
        words += f": {decision.reasons[0].text}" if decision.reasons else ""
        return {
            "type": "alert",
            # Chats read markup and mentions in this field.
            "text": "Ringfence: "
            + html.escape(words, quote=False).translate(_DEFUSED)
            + f" {link}" * bool(self.console_url),
            "id": event.id,
            "source": event.source,
            "subject": decision.subject,
            "time": clock.to_iso(event.time),
            "amount": amount,
            "currency": currency,
            "score": decision.score,
            "action": decision.action,
            "called_for": decision.called_for,
            "reasons": [reason.text for reason in decision.reasons],
        }


_DEFUSED = str.maketrans({"@": "@\u200b", "]": "]\u200b", ":": ":\u200b"})


class Pusher:
    def __init__(self, home: Home) -> None:
        self._home, self._journal, self._cursor_file = home, Journal(home), home.folder("run") / "webhook.cursor"
        self._cursor = int(self._cursor_file.read_text()) if self._cursor_file.exists() else 0
        self._failures = 0
        self.problem: str | None = None

    def work(self) -> float:
        """Returns the seconds to wait."""
        if (hook := Webhook.load(self._home)) is None:
            self.problem = None
            return _FIRST_WAIT_S
        entries = self._journal.decisions(max(self._cursor, hook.since), _READ_AT_ONCE)
        for entry in entries:
            if entry.decision and hook.wants(entry.decision):
                event = self._journal.subject_of(entry).event
                assert isinstance(event, Scored)
                try:
                    hook.send(f"{self._journal.id}-{entry.seq}", hook.message(event, entry.decision))
                    self.problem = None
                except RingfenceError as error:
                    self._failures, self.problem = self._failures + 1, f"{error}. Alerts wait for it"
                    if not isinstance(error, Refused) or self._failures < _TRIES_IF_REFUSED:
                        return min(_FIRST_WAIT_S * 2 ** min(self._failures - 1, 20), _LONGEST_WAIT_S)
                    self.problem = f"{error} to the alert on {event.id!r}, which was dropped"
                self._failures = 0
                write_private(self._cursor_file, str(entry.seq).encode())
            self._cursor = entry.seq
        return 0 if len(entries) == _READ_AT_ONCE else _FIRST_WAIT_S / 4
