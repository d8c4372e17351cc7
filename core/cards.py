"""Card numbers become keyed hashes before anything stores or logs them."""

import hmac
import re

_TOKEN = re.compile(r"card_[0-9a-f]{24}(?:_(\d{4}))?")
_CANDIDATE = re.compile(r"(?<!\d)(?:\d{14,19}|\d{4}(?:[ -]\d{4}){3}|\d{4}[ -]\d{6}[ -]\d{4,5})(?!\d)")
_ISSUED = re.compile(r"(?:4\d\d|5[0-8]\d|2[2-7]\d|35\d|6\d\d)\d{13}(?:\d{3})?|3[47]\d{13}|3[068]\d{12}")
_SEPARATORS = str.maketrans("", "", " -")
_SHORTEST = 14


def _is_card_number(digits: str) -> bool:
    if not _ISSUED.fullmatch(digits):
        return False
    doubled = (sum(divmod(int(digit) * (1 + place % 2), 10)) for place, digit in enumerate(reversed(digits)))
    return sum(doubled) % 10 == 0


def last_four(token: str) -> str | None:
    match = _TOKEN.fullmatch(token)
    return match[1] if match else None


class CardHasher:
    def __init__(self, key: bytes) -> None:
        self._key = key

    @property
    def fingerprint(self) -> str:
        return self._digest("fingerprint")

    def token(self, card: str) -> str:
        """Whatever is given as a card is hashed, whether or not it looks like a card number."""
        if _TOKEN.fullmatch(card):
            return card
        plain = card.translate(_SEPARATORS)
        keeps_last_four = len(plain) >= 12 and plain[-4:].isdecimal()
        return f"card_{self._digest(plain)}" + (f"_{plain[-4:]}" if keeps_last_four else "")

    def scrub(self, text: str) -> str:
        """Replaces each card number inside free text or an id."""
        if len(text) < _SHORTEST or _TOKEN.fullmatch(text):
            return text
        return _CANDIDATE.sub(self._token_if_card, text)

    def _token_if_card(self, match: re.Match[str]) -> str:
        return self.token(match[0]) if _is_card_number(match[0].translate(_SEPARATORS)) else match[0]

    def _digest(self, text: str) -> str:
        return hmac.digest(self._key, text.encode(), "sha256").hex()[:24]
