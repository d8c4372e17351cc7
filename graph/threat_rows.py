"""What the statement that resolves threats needs: the keys under which one is known, and its properties."""

import re

from ..core.events import Threat
from .schema import THREAT_LABELS, Properties

# Their names repeat, so they go by their ids alone.
_NAMED_TYPES = {"malware": "software", "tool": "software"} | {
    name: name for name in ("threat_actor", "campaign", "organisation", "location", "sector", "system")
}
_DESCRIBING = ("name", "externalId", "description", "source", "confidence", "tlp", "revoked", "intent", "warnings")


def threat_row(event: Threat, properties: Properties) -> Properties:
    """Case, spaces and punctuation make no other name: APT 28 is APT28."""
    keys, names = [event.id], [event.name, *event.aliases]
    if not event.revoked:
        keys += [f"id:{event.external_id}"] if event.external_id else []
        if space := _NAMED_TYPES.get(event.type):
            keys += [f"{space}:{plain}" for name in names if (plain := re.sub(r"[\W_]", "", name.casefold()))]
    latest = {name: properties[name] for name in _DESCRIBING if name in properties}
    return {
        "seq": properties["seq"],
        "id": event.id,
        "name": event.name,
        "names": names,
        "keys": list(dict.fromkeys(keys)),
        "externalId": event.external_id,
        "label": THREAT_LABELS.get(event.type, "Threat"),
        "latest": latest | {"type": event.type, "seenAt": properties.get("seenAt", properties["date"])},
    }
