"""The bank's own names and domains, and what imitates them."""

import re
import unicodedata
from contextlib import suppress
from pathlib import Path

import msgspec
from rapidfuzz.distance import OSA

from ..core.home import Home, write_private
from .indicators import site_of

_LOOK_ALIKES = str.maketrans(
    "01i345\u0430\u0435\u043e\u0440\u0441\u0445\u0443\u0456\u0455\u03bf\u0131", "olleasaeopcxylsol", "-"
)
_SHORTEST_INSIDE, _SHORTEST_MISSPELT = 5, 6


def _skeleton(label: str) -> str:
    with suppress(UnicodeError):
        label = label.encode().decode("idna")
    bare = "".join(
        letter for letter in unicodedata.normalize("NFKD", label.lower()) if not unicodedata.combining(letter)
    )
    return bare.translate(_LOOK_ALIKES).replace("rn", "m").replace("vv", "w")


def _path(home: Home) -> Path:
    return home.path / "intel" / "brand.json"


class Brand(msgspec.Struct):
    names: list[str] = []
    domains: list[str] = []

    @classmethod
    def load(cls, home: Home) -> Brand:
        return msgspec.json.decode(_path(home).read_bytes(), type=cls) if _path(home).exists() else cls()

    def save(self, home: Home) -> None:
        home.folder("intel")
        write_private(_path(home), msgspec.json.encode(self))

    def owns(self, host: str) -> bool:
        return any(host == domain or host.endswith(f".{domain}") for domain in self.domains)

    def named_in(self, text: str) -> list[str]:
        patterns = {name: r"[\s-]{0,3}".join(map(re.escape, name.split())) for name in (*self.names, *self.domains)}
        return [
            name
            for name, pattern in patterns.items()
            if re.search(rf"(?<![\w-]){pattern}(?![\w-])", text, re.IGNORECASE)
        ]

    def imitated_by(self, host: str) -> str | None:
        if not host or not (self.names or self.domains) or self.owns(host):
            return None
        labels = [_skeleton(label) for label in host.split(".")[:-1]]
        words = [*labels, *map(_skeleton, re.split(r"[.-]", host)[:-1])]
        marks = {domain: (site_of(domain) or domain).partition(".")[0] for domain in self.domains}
        for own, mark in (marks | {name: "".join(name.split()) for name in self.names}).items():
            mark = _skeleton(mark)
            inside = len(mark) >= _SHORTEST_INSIDE and any(mark in label for label in labels)
            if inside or any(OSA.distance(mark, word) <= (len(mark) >= _SHORTEST_MISSPELT) for word in words):
                return own
        return None
