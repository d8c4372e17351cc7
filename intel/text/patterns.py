"""Finds indicators and ids in prose, defanged or not. Every repeat is bounded, so the time is linear."""

import bisect
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from ..indicators import DEFANGED, FANGS, Local, host_of, plain, refang, site_of
from .annotation import Entity

INDICATOR_TYPES = ("ip", "cidr", "domain", "url", "hash", "email", "phone", "iban", "wallet")
_HOST = r"(?:[^\W_][\w-]{0,62}+\.){1,12}[^\W\d_][\w-]{1,23}+"
_PATH = r"""[^\s<>"'`\u201c\u201d\u2019|]{1,2000}+"""
_PATTERN = re.compile(
    r"(?<![\w.@+-])(?:"
    rf"(?P<url>(?i:https?|ftp)://{_PATH}|{_HOST}/{_PATH})"
    rf"|(?P<email>[\w.+-]{{1,64}}+@{_HOST})"
    r"|(?P<ip>(?:\d{1,3}(?:\.\d{1,3}){3}|(?<!:)(?:[\da-fA-F]{0,4}:){2,7}[\da-fA-F]{1,4})(?:/\d{1,3})?)(?!\.\w)"
    r"|(?P<vulnerability>(?i:CVE)[-\u2011\u2013]\d{4}[-\u2011\u2013]\d{4,7})"
    r"|(?P<technique>T1\d{3}(?:\.\d{3})?)"
    r"|(?P<hash>[\da-fA-F]{32}(?:[\da-fA-F]{8}|[\da-fA-F]{32}|[\da-fA-F]{96})?)"
    r"|(?P<iban>[A-Z]{2}\d\d(?:[A-Z\d]{11,30}|(?:[ \xa0][A-Z\d]{4}){2,7}(?:[ \xa0][A-Z\d]{1,3})?))"
    r"|(?P<wallet>0x[\da-fA-F]{40}|[13LMT48bl][a-zA-Z\d]{25,94}+)"
    r"|(?P<phone>\+[1-9](?:[ ().-]{0,2}\d){7,14})"
    rf"|(?P<domain>{_HOST})"
    r")(?![\w@])"
)
_VERSION_BEFORE = re.compile(
    r"(?i)(?:\b(?:versions?|ver|v|build|release|firmware|patch|update|section|before|through)\W{0,3}|[a-z]/)$"
)
_ADDRESS_BEFORE = re.compile(
    r"(?i)(?:\b(?:ips?|address(?:es)?|servers?|c2|c&c|hosts?|hosted|connect\w*|beacon\w*|controller)\b.{0,30}|(?:^|\n)\W{0,4})$"
)
_REFERENCE_BEFORE = re.compile(
    r"(?i)(?:©|\bcopyright\b|\bcontact us\b|\bour (?:web)?(?:site|blog)\b"
    r"|\b(?:more|further) (?:information|details)\b|\bpublished (?:by|at|on)\b|\b(?:source|references?):)[^\n]{0,80}$"
)
# Real endings that more often end a file's name.
_FILE_ENDINGS = frozenset(
    [
        "zip",
        "py",
        "sh",
        "so",
        "md",
        "mov",
        "pl",
        "rs",
        "ps",
        "app",
        "name",
        "id",
        "ai",
        "map",
        "new",
        "run",
        "data",
        "java",
        "cab",
        "inc",
        "pub",
        "do",
        "mk",
        "pm",
    ]
)
_PACKAGES = ("com.", "org.", "net.", "android.", "java.")
_WELL_KNOWN = frozenset(
    [
        f"{name}.com"
        for name in [
            "google",
            "microsoft",
            "apple",
            "amazon",
            "facebook",
            "twitter",
            "x",
            "linkedin",
            "youtube",
            "github",
            "virustotal",
        ]
    ]
    + ["mitre.org", "wikipedia.org", "nist.gov", "cisa.gov", "8.8.8.8", "8.8.4.4", "1.1.1.1", "1.0.0.1", "9.9.9.9"]
)
_SHARED_HOSTS = ("google.com", "github.com", "amazon.com")  # anybody can publish there


class _Refanged:
    def __init__(self, text: str) -> None:
        self.text, self._ends, self._shifts = refang(text), [0], [0]
        for match in DEFANGED.finditer(text):
            self._shifts.append(self._shifts[-1] + len(match[0]) - len(FANGS[match.lastgroup or ""]))
            self._ends.append(match.end() - self._shifts[-1])

    def original(self, place: int) -> int:
        return place + self._shifts[bisect.bisect_right(self._ends, place) - 1]


def _is_version(value: str, before: str) -> bool:
    small = all(int(part) <= 30 for part in value.split(".")[:3])
    return bool(_VERSION_BEFORE.search(before)) or (small and not _ADDRESS_BEFORE.search(before))


def _is_host(kind: str, found: str) -> bool:
    host = re.split("[/@]", found)[-1 if kind == "email" else 0]
    ending = host.rpartition(".")[2]
    if kind == "domain" and (
        ending.lower() in _FILE_ENDINGS
        or host.startswith(_PACKAGES)
        or (host != host.lower() and ending.lower() == "net")
    ):
        return False
    return site_of(host.lower()) is not None and (ending.islower() or host.isupper())


def _candidates(kind: str, found: str) -> Iterator[str]:
    """Without the punctuation or the next word, which the pattern cannot tell from the value."""
    if kind == "url":
        found = found.rstrip(".,;:!?*")
        while found[-1] in ")]}" and found.count(found[-1]) > found.count("([{"[")]}".index(found[-1])]):
            found = found[:-1].rstrip(".,;:!?*")
    yield found
    while kind == "iban" and " " in found:
        yield (found := found.rpartition(" ")[0])


def _entities(text: str) -> Iterator[tuple[Entity, bool, str]]:
    """Each with whether it was defanged, and what stands before it."""
    refanged = _Refanged(text)
    for match in _PATTERN.finditer(refanged.text):
        kind, start = match.lastgroup or "", refanged.original(match.start())
        for found in _candidates(kind, match[0]):
            end, before = (
                refanged.original(match.start() + len(found)),
                refanged.text[max(match.start() - 120, 0) : match.start()],
            )
            defanged = text[start:end] != found
            with suppress(ValueError):
                try:
                    named = (
                        plain(kind, found)
                        if kind in INDICATOR_TYPES
                        else (kind, re.sub("[\u2011\u2013]", "-", found.upper()))
                    )
                except Local:
                    named = ("cidr" if "/" in found else "ip"), found
                if not defanged and kind == "ip" and ":" not in found and _is_version(found.partition("/")[0], before):
                    break
                if (
                    not defanged
                    and kind in ("domain", "email", "url")
                    and "://" not in found
                    and not _is_host(kind, found)
                ):
                    break
                yield (
                    Entity(text=text[start:end], type=named[0], start=start, end=end, value=named[1]),
                    defanged,
                    before,
                )
                break


def _site(kind: str, value: str) -> str:
    host = host_of(kind, value)
    return site_of(host) or host


def find_patterns(text: str, own_sites: Iterable[str] = (), organisations: Iterable[str] = ()) -> list[Entity]:
    """References are left out: the reporter's site, that of an organisation in the text, and well-known ones.

    An author who defangs has defanged every bad link, so the others are references too.
    """
    found, references = list(_entities(text)), set[str]()
    for address in own_sites:
        with suppress(ValueError):
            references.add(_site(*plain("url", address)))
    references |= {f"{''.join(name.lower().split())}.{ending}" for name in organisations for ending in ("com", "org")}
    references |= {
        _site(e.type, e.value or "")
        for e, defanged, before in found
        if not defanged and _REFERENCE_BEFORE.search(before)
    }
    defangs = any(defanged and entity.type in ("url", "domain") for entity, defanged, _ in found)

    def is_reference(entity: Entity, defanged: bool) -> bool:
        site = _site(entity.type, entity.value or "")
        if entity.type == "url" and defanged and site in _SHARED_HOSTS:
            return False
        if site in _WELL_KNOWN or entity.value in _WELL_KNOWN:
            return True
        return (
            bool(site)
            and not defanged
            and (site in references or (defangs and entity.type != "email" and bool(site_of(site))))
        )

    return [entity for entity, defanged, _ in found if not is_reference(entity, defanged)]
