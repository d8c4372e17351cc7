"""MISP events, as its API and its feeds give them."""

from typing import Any

from ...core.clock import SECOND
from ...core.events import Threat
from ..document import TLP, tlp_of
from ..findings import Findings, category_in

_KINDS = {
    name: kind
    for kind, names in {
        "ip": "ip ip-src ip-dst",
        "domain": "domain hostname",
        "url": "url",
        "hash": "md5 sha1 sha224 sha256 sha384 sha512",
        "email": "email email-src email-reply-to",
        "phone": "phone-number",
        "iban": "iban",
        "account": "bank-account-nr",
        "wallet": "btc xmr",
        "device": "mac-address",
    }.items()
    for name in names.split()
}
_GALAXIES = {
    "threat-actor": "threat_actor",
    "intrusion-set": "threat_actor",
    "attack-pattern": "technique",
    "tool": "tool",
}
_GALAXIES |= dict.fromkeys(
    ["malware", "malpedia", "ransomware", "banker", "botnet", "rat", "stealer", "android"], "malware"
)


def _tags(item: dict[str, Any]) -> list[str]:
    return [tag["name"] for tag in item.get("Tag") or ()]


def _about(item: dict[str, Any], event: dict[str, Any], findings: Findings) -> dict[str, Any]:
    levels = (tlp_of(tag) for tag in (*_tags(item), *_tags(event)) if tag.lower().startswith("tlp"))
    return {
        "source": findings.document.source or (event.get("Orgc") or {}).get("name"),
        "tlp": max(filter(None, levels), key=TLP.index, default=None),
        "seen_at": int(item["timestamp"]) * SECOND if item.get("timestamp") else None,
        "revoked": item.get("deleted") in (True, "1", 1),
    }


def _clusters(findings: Findings, event: dict[str, Any], about: dict[str, Any]) -> list[Threat]:
    threats = []
    for galaxy in event.get("Galaxy") or ():
        with findings.reading("a galaxy"):
            kind = _GALAXIES.get(galaxy["type"].removeprefix("mitre-").removeprefix("enterprise-attack-"))
            for cluster in galaxy["GalaxyCluster"] if kind else ():
                meta = cluster.get("meta") or {}
                code = meta["external_id"][0] if galaxy["type"].startswith("mitre-") and "external_id" in meta else None
                name = cluster["value"].removesuffix(f" - {code}")
                threats.append(findings.named(kind or "", name, meta.get("synonyms", ()), external_id=code, **about))
    return threats


def _read_event(findings: Findings, event: dict[str, Any]) -> None:
    about = _about(event, event, findings)
    report = findings.threat(f"report:{event.get('uuid') or findings.digest}", "report", event["info"], **about)
    threats, usual = (
        _clusters(findings, event, about),
        category_in(" ".join([event["info"], *_tags(event)]), "malicious"),
    )
    for threat in threats:
        findings.link(report.id, "mentions", threat.id, **about)
    attributes = [
        attribute for holder in (event, *(event.get("Object") or ())) for attribute in holder.get("Attribute") or ()
    ]
    for number, attribute in enumerate(attributes, 1):
        with findings.reading(f"attribute {number} of {report.name}"):
            id, own = (
                f"indicator:{attribute.get('uuid') or f'{report.id}:{number}'}"[:256],
                _about(attribute, event, findings),
            )
            # One that is not marked for detection is context. It is kept, and weighs nothing.
            detects = attribute.get("to_ids", True) in (True, "1", 1)
            category = category_in(attribute.get("comment") or "", usual) if detects else "benign"
            types = attribute["type"].split("|")
            for name, value in zip(types, attribute["value"].split("|", len(types) - 1), strict=False):
                if name in _KINDS:
                    findings.indicator(id, _KINDS[name], value, category, report, **own)
                    for threat in threats if detects else ():
                        if threat.type != "technique":
                            findings.link(id, "indicates", threat.id, **own)


def read_misp(findings: Findings, events: list[Any]) -> None:
    for number, event in enumerate(events, 1):
        with findings.reading(f"event {number}"):
            _read_event(findings, event.get("Event", event))
