"""Card numbers become keyed hashes before anything stores or logs them."""

import hmac
import re
from collections.abc import Callable, Iterator

SHORTEST_CARD = 13
_MARK = r"[ .\u00a0\u202f_-]"
_TOKEN = re.compile(r"card_[0-9a-f]{24}(?:_(\d{4}))?")
_ENOUGH_DIGITS = re.compile(rf"\d(?:{_MARK}?\d){{{SHORTEST_CARD - 1}}}")
# Digits inside a hash or a UUID are there by chance.
_RUN = re.compile(
    r"(?<![0-9a-z])(?:(?=\d*[a-f])[0-9a-f]{24,}|(?=[\d-]*[a-f])[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?![0-9a-z])"
    rf"|(?P<digits>\d+(?:{_MARK}\d+)*)",
    re.IGNORECASE,
)
_DIGITS = re.compile(r"\d+")
_FRACTION = re.compile(r"-?\d{1,12}\.\d+(?:[eE][-+]?\d+)?")  # a measurement, with all the digits of a float
# The lengths of the groups in which card numbers are written, the longest first.
_GROUPINGS = ((4, 4, 4, 4, 3), (4, 4, 4, 4), (4, 4, 4, 3), (4, 6, 5), (4, 6, 4), (6, 13), (8, 8))
_ISSUED = re.compile(
    r"4\d{12}|(?:4\d|5[1-5]|2[2-7])\d{14}(?:\d{3})?|(?:5[06-8]|6\d|35|8[12])\d{14,17}|3[47]\d{13}|3[0689]\d{12}(?:\d\d)?"
)
_SEPARATORS = str.maketrans("", "", " .\u00a0\u202f-")
_DOUBLED = str.maketrans("0123456789", "0246813579")


def _is_card_number(digits: str) -> bool:
    luhn = digits[-1::-2] + digits[-2::-2].translate(_DOUBLED)
    return bool(_ISSUED.fullmatch(digits)) and sum(map(int, luhn)) % 10 == 0


def _cards_in(text: str) -> Iterator[tuple[int, int, str]]:
    """Where each one starts and ends, and its digits. Other numbers may stand right before or after it."""
    for run in _RUN.finditer(text):
        groups, at = list(_DIGITS.finditer(text, *run.span())) if len(run["digits"] or "") >= SHORTEST_CARD else [], 0
        while at < len(groups):
            lengths, taken = tuple(len(group[0]) for group in groups[at : at + 5]), 1
            for count in (*(len(grouping) for grouping in _GROUPINGS if lengths[: len(grouping)] == grouping), 1):
                if _is_card_number(digits := "".join(group[0] for group in groups[at : at + count])):
                    yield groups[at].start(), groups[at + count - 1].end(), digits
                    taken = count
                    break
            at += taken


def _replaced(text: str, replacement: Callable[[str], str]) -> str:
    if not _ENOUGH_DIGITS.search(text) or _FRACTION.fullmatch(text):
        return text
    parts, done = [], 0
    for start, end, digits in _cards_in(text):
        parts += text[done:start], replacement(digits)
        done = end
    return "".join(parts) + text[done:]


def masked(text: str) -> str:
    """For a message, which needs no key."""
    return _replaced(text, lambda digits: f"****{digits[-4:]}")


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
        return _replaced(text, self.token)

    def rehash(self, text: str) -> str:
        """Replaces each token by one under this key."""
        return _TOKEN.sub(lambda token: self.token(f"{token[0][5:29]}{token[1] or 'none'}"), text)

    def _digest(self, text: str) -> str:
        return hmac.digest(self._key, text.encode(), "sha256").hex()[:24]
