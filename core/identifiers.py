"""The one spelling of an IBAN, a phone number, an email address and an IP address, in events and indicators alike."""

import ipaddress
import re
import string
from functools import lru_cache

SHORTEST_IBAN = 15
_IBAN = re.compile(r"(?:[^:]+:|IBAN ?)??([A-Z]{2}\d\d(?:[\s-]?[A-Z\d]){11,30})", re.IGNORECASE)
_LETTERS_AS_NUMBERS = str.maketrans({letter: str(int(letter, 36)) for letter in string.ascii_uppercase})
_NOT_IN_IBAN = re.compile(r"[\s-]")
_NOT_DIALLED = re.compile(r"^tel:|\(0\)|[\s()./\u2010-\u2015-]", re.IGNORECASE)
_PHONE = re.compile(r"\+?[0-9]{7,15}")
_NAMED_EMAIL = re.compile(r"(?:[^<>]*<)?(?:mailto:)?([^<>\s]+@[^<>\s]+?)\.?>?")


def iban_in(text: str) -> str | None:
    """However it is spaced, and with or without `BANK:` before it. Its check digits must be right."""
    if not (match := _IBAN.fullmatch(text)):
        return None
    iban = match[1].upper() if match[1].isalnum() else _NOT_IN_IBAN.sub("", match[1]).upper()
    number = (iban[4:] + iban[:4]).translate(_LETTERS_AS_NUMBERS)
    return iban if number.isdecimal() and int(number) % 97 == 1 else None


def is_phone(text: str) -> bool:
    return bool(_PHONE.fullmatch(text))


@lru_cache(maxsize=65_536)
def canonical_phone(text: str, country: str | None = None) -> str:
    """E.164, where the number names its country or `country` does. Else its digits; a pseudonym stays as it is."""
    import phonenumbers

    if not is_phone(dialled := re.sub(r"^00(?=[1-9]\d{7})", "+", _NOT_DIALLED.sub("", text))):
        return text

    def e164(spelled: str) -> str:
        try:
            number = phonenumbers.parse(spelled, country and country.upper())
        except phonenumbers.NumberParseException:
            return spelled
        possible = phonenumbers.is_possible_number(number)
        return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164) if possible else spelled

    # Each parse drops one trunk prefix, and a stored number must be found again as it is shown.
    return once if e164(once := e164(dialled)) == once else dialled


def canonical_email(text: str) -> str:
    match = _NAMED_EMAIL.fullmatch(text := text.lower())
    return match[1] if match else text


@lru_cache(maxsize=65_536)
def canonical_ip(text: str) -> str:
    if ":" not in text:  # IPv4 has one valid spelling
        return text
    try:
        address = ipaddress.ip_address(text)
        return str(getattr(address, "ipv4_mapped", None) or address)
    except ValueError:
        return text  # banks often send a pseudonym in its place
