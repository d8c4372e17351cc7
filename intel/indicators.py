"""The one plain form of each kind of indicator. Nothing here fetches or resolves anything."""

import hashlib
import ipaddress
import re
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from ..core.addresses import is_local
from ..core.identifiers import canonical_ip, canonical_phone, iban_in, is_phone

LONGEST_VALUE = 2_048
DEFANGED = re.compile(
    r"(?P<dot>[ ]?[\[({](?:\.|dot)[\])}][ ]?)|(?P<at>[ ]?[\[({](?:@|at)[\])}][ ]?)|(?P<colon>\[:\])|(?P<slashes>\[://\])"
    r"|(?P<http>\bh(?:xx|\*\*|\[tt\])p)|(?P<nothing>[\u200b-\u200d\u2060\u00ad])",
    re.IGNORECASE,
)
FANGS = {"dot": ".", "at": "@", "colon": ":", "slashes": "://", "http": "http", "nothing": ""}
_BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
_DOMAIN = re.compile(r"(?:[\w-]{1,63}\.){1,20}[^\W\d][\w-]{1,62}")
_WITH_PORT = re.compile(r"(?:(\d+\.\d+\.\d+\.\d+)|\[([\da-fA-F:.]+)\])(?::\d{1,5})?")


class Local(ValueError):
    """A private or reserved address."""


def refang(text: str) -> str:
    return DEFANGED.sub(lambda match: FANGS[match.lastgroup or ""], text)


@cache
def _suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList(accept_unknown=False)


def site_of(host: str) -> str | None:
    """The part of a host name that somebody registered. None where its ending is not a real one."""
    return _suffixes().privatesuffix(host)


def host_of(kind: str, value: str) -> str:
    if kind == "url":
        return urlsplit(value).hostname or ""
    return value.rpartition("@")[2] if kind in ("domain", "email") else ""


def _address(text: str) -> tuple[str, str]:
    if "/" not in text:
        address = ipaddress.ip_address(
            canonical_ip(bare[1] or bare[2] if (bare := _WITH_PORT.fullmatch(text)) else text)
        )
        if is_local(address.version, int(address), int(address)):
            raise Local(text)
        return "ip", str(address)
    network = ipaddress.ip_network(text, strict=False)
    if is_local(network.version, int(network.network_address), int(network.broadcast_address)):
        raise Local(text)
    return ("ip", str(network.network_address)) if network.num_addresses == 1 else ("cidr", str(network))


def _is_wallet(text: str) -> bool:
    if re.fullmatch(r"0x[\da-fA-F]{40}|(?:bc|ltc)1[ac-hj-np-z02-9]{25,87}|[48][\dAB][1-9A-HJ-NP-Za-km-z]{93}", text):
        return True
    if not re.fullmatch(f"[13LMT][{_BASE58}]{{25,34}}", text):
        return False
    raw = sum(_BASE58.index(letter) * 58**place for place, letter in enumerate(reversed(text))).to_bytes(27)[-25:]
    return hashlib.sha256(hashlib.sha256(raw[:-4]).digest()).digest()[:4] == raw[-4:]


def plain(kind: str, text: str) -> tuple[str, str]:
    """The kind, which tells an address from a range, and the value. Raises ValueError."""
    text, valid = refang(text).strip(), True
    if kind in ("ip", "cidr"):
        return _address(text)
    if kind == "url":
        parts = urlsplit(text if "://" in text else f"http://{text}")
        text, valid = (
            parts._replace(netloc=parts.netloc.lower()).geturl(),
            bool(parts.hostname) and " " not in parts.netloc,
        )
    elif kind in ("domain", "email"):
        name, _, host = (text := text.lower().rstrip(".")).rpartition("@")
        valid = bool(_DOMAIN.fullmatch(host)) and bool(name) == (kind == "email")
    elif kind == "hash":
        valid = bool(re.fullmatch(r"[\da-f]+", text := text.lower())) and len(text) in (32, 40, 56, 64, 96, 128)
    elif kind == "phone":
        valid = is_phone(text := canonical_phone(text))
    elif kind in ("iban", "account"):
        iban = iban_in(" ".join(text.split()))
        text, valid = iban or text, bool(iban) or kind == "account"
    elif kind == "wallet":
        valid = _is_wallet(text)
    if not valid or not 0 < len(text) <= LONGEST_VALUE:
        raise ValueError(f"{text[:80]!r} is not a valid {kind}")
    return kind, text


def kind_of(text: str) -> str | None:
    """By its shape alone."""
    text = refang(text)
    if re.fullmatch(r"\d+(?:\.\d+){3}(?:[:/]\d+)?|\[?[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]*(?:/\d+|\](?::\d+)?)?", text):
        return "ip"
    if re.match(r"\w+://\S|[\w.-]{1,253}\.\w+/", text):
        return "url"
    if _DOMAIN.fullmatch(text.rpartition("@")[2].rstrip(".")):
        return "email" if "@" in text else "domain"
    if re.fullmatch(r"[\da-fA-F]{32,128}", text):
        return "hash"
    if re.fullmatch(r"\+[\d ().-]{8,20}", text):
        return "phone"
    return "iban" if iban_in(text) else "wallet" if _is_wallet(text) else None
