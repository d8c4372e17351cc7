"""Who may call what."""

from collections.abc import Iterable
from typing import Any

from .keys import ROLES, Key, Keys

# Whatever is not named here is for admins alone.
PERMITTED = {
    "Score": ("switch",),
    "ScoreBatch": ("switch",),
    "ScoreSession": ("switch",),
    "ScoreStaffSession": ("switch",),
    "AddIntel": ("investigator",),
    "Ingest": ("switch",),
    "Explain": ("investigator",),
    "GetReport": ("investigator",),
    "Inspect": ("investigator",),
    "ReadText": ("investigator",),
    "GetLoad": ROLES,
    "Judge": ("investigator",),
    "GetStatus": ROLES,
    "ServerReflectionInfo": ROLES,
}


def may_call(key: Key, method: str) -> bool:
    return key.role == "admin" or key.role in PERMITTED.get(method, ())


def caller(keys: Keys, metadata: Iterable[tuple[str, Any]] | None) -> Key | None:
    for name, value in metadata or ():
        if name == "authorization":
            scheme, _, secret = value.partition(" ")
            return keys.find(secret.strip()) if scheme.lower() == "bearer" else None
    return None
