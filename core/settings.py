"""A home's `settings.toml`. Each part of the product defines its own section, with defaults that need no file."""

import tomllib

import msgspec

from .errors import RingfenceError
from .home import Home

SECTIONS = ("listen", "limits", "kafka", "money", "identifiers", "engine", "retention", "retraining")


class Section(msgspec.Struct, forbid_unknown_fields=True, frozen=True):
    pass


def settings[Kind: Section](home: Home, section: str, kind: type[Kind]) -> Kind:
    path = home.settings
    try:
        found = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
        if unknown := [name for name in found if name not in SECTIONS]:
            raise RingfenceError(f"{path}: {unknown[0]} is not one of the sections {', '.join(SECTIONS)}")
        return msgspec.convert(found.get(section, {}), kind)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise RingfenceError(f"{path} is not TOML in UTF-8: {error}") from None
    except msgspec.ValidationError as error:
        raise RingfenceError(f"{path}, [{section}]: {error}") from None
