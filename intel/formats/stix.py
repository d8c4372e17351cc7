"""STIX 2.0 and 2.1. Each object is checked by the stix2 library on its own."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import stix2
from stix2.exceptions import STIXError
from stix2patterns.exceptions import ParseException
from stix2patterns.v21.pattern import Pattern

from ...core.events import Threat
from ...core.fields import parse_time
from ..document import TLP, tlp_of
from ..findings import Findings, category_in

Object = dict[str, Any]

_TYPES = {
    "intrusion-set": "threat_actor",
    "attack-pattern": "technique",
    "identity": "organisation",
    "grouping": "report",
}
_THREATS = {*_TYPES, "report", "malware", "tool", "threat-actor", "campaign", "vulnerability"}
_THREATS |= {"infrastructure", "course-of-action", "location"}
_KINDS = {
    **dict.fromkeys(["ipv4-addr:value", "ipv6-addr:value", "network-traffic:dst_ref", "network-traffic:src_ref"], "ip"),
    **dict.fromkeys(["email-addr:value", "email-message:from_ref", "email-message:sender_ref"], "email"),
    **dict.fromkeys(["mac-addr:value", "x-device:value"], "device"),
    **dict.fromkeys(["phone-number:value", "x-phone-number:value"], "phone"),
    **dict.fromkeys(["bank-account:iban", "x-bank-account:iban"], "iban"),
    "x-bank-account:value": "account",
    "cryptocurrency-wallet:value": "wallet",
    "domain-name:value": "domain",
    "url:value": "url",
    "file:hashes": "hash",
}
_CATEGORIES = {"benign": "benign", "anonymization": "anonymiser", "anomalous-activity": "anomalous"}
_MARKINGS = {
    str(marking.id): tlp_of(marking.name)
    for marking in (stix2.TLP_WHITE, stix2.TLP_GREEN, stix2.TLP_AMBER, stix2.TLP_RED)
}
_MARKINGS |= {
    "marking-definition--94868c89-83c2-464b-929b-a1a8aa3c8487": "clear",
    "marking-definition--bab4a63c-aed9-4cf5-a766-dfca5abac2bb": "green",
    "marking-definition--55d920b0-5e8b-4f79-9ee9-91f868d9b421": "amber",
    "marking-definition--939a9414-2ddd-4d32-a0cd-375ea402b003": "amber+strict",
    "marking-definition--e828b379-4e03-4974-9ac4-e53a884c97c1": "red",
}


def _values(pattern: str) -> Iterator[tuple[str, str]]:
    """What a pattern says is equal to something. Conditions beside that, such as a port, are not kept."""
    inspected: Any = Pattern(pattern).inspect()
    for subject, comparisons in inspected.comparisons.items():
        for path, operator, literal in comparisons:
            kind = _KINDS.get(f"{subject}:{path[0]}")
            if (
                kind
                and operator in ("=", "IN", "ISSUBSET")
                and path[-1] not in ("type", "display_name", "SSDEEP", "TLSH")
            ):
                for value in literal.strip("()")[1:-1].split("','"):
                    yield kind, value.replace("\\'", "'").replace("\\\\", "\\")


def _checked(item: Object) -> Object:
    if not isinstance(item.get("type"), str) or not isinstance(item.get("id"), str):
        raise ValueError("needs a type and an id")
    try:
        stix2.parse(item, allow_custom=True)
    except (STIXError, ParseException) as error:
        raise ValueError(error) from None
    return item


class _Bundle:
    def __init__(self, findings: Findings, objects: list[Any]) -> None:
        self._findings, self._objects, self._reports = findings, list[Object](), dict[str, Threat]()
        for number, item in enumerate(objects, 1):
            with findings.reading(item.get("id", f"object {number}") if isinstance(item, dict) else f"object {number}"):
                self._objects.append(_checked(item))
        self._names = {item["id"]: item.get("name") for item in self._objects}

    def read(self) -> None:
        for item in sorted(self._objects, key=lambda item: item["type"] == "indicator"):
            with self._findings.reading(item["id"]):
                if item["type"] in _THREATS:
                    self._threat(item)
                elif item["type"] == "indicator":
                    self._indicator(item)
                elif item["type"] == "relationship":
                    ends = item["source_ref"], item["relationship_type"], item["target_ref"]
                    self._findings.link(*ends, item["id"], **self._about(item))
                elif item["type"] == "sighting":
                    for witness in item.get("where_sighted_refs", ()):
                        self._findings.link(
                            witness, "sighted", item["sighting_of_ref"], item["id"], **self._about(item)
                        )

    @cached_property
    def _feed(self) -> Threat:
        """Stands for the report of indicators that have none."""
        return self._findings.threat(f"report:{self._findings.usual['source']}", "report", self._findings.document.name)

    def _about(self, item: Object) -> dict[str, Any]:
        """Where parts are marked differently, the strictest marking counts for the whole."""
        marks = [
            *item.get("object_marking_refs", ()),
            *(part.get("marking_ref") for part in item.get("granular_markings", ())),
        ]
        levels = [_MARKINGS.get(mark) or tlp_of(self._names.get(mark) or "") for mark in marks]
        times = {
            "seen_at": ("modified",),
            "valid_from": ("valid_from", "start_time"),
            "valid_until": ("valid_until", "stop_time"),
        }
        return {
            "source": self._findings.document.source or self._names.get(item.get("created_by_ref")),
            "confidence": None if "confidence" not in item else min(max(int(item["confidence"]), 0), 100),
            "tlp": max(filter(None, levels), key=TLP.index, default=None),
            "revoked": str(item.get("revoked")).lower() == "true",
        } | {field: parse_time(name, item[name]) for field, names in times.items() for name in names if name in item}

    def _threat(self, item: Object) -> None:
        about, kind = self._about(item), _TYPES.get(item["type"]) or item["type"].replace("-", "_")
        codes = (
            r.get("external_id")
            for r in item.get("external_references", ())
            if r["source_name"].lower().startswith(("mitre-", "cve"))
        )
        name, aliases = (
            item.get("name") or item.get("country") or item["id"],
            item.get("aliases") or item.get("x_mitre_aliases") or (),
        )
        code = next(filter(None, codes), None)
        threat = self._findings.threat(
            item["id"],
            kind,
            name,
            aliases,
            item.get("description", ""),
            external_id=code and str(code).upper()[:64],
            **about,
        )
        for mentioned in item["object_refs"] if kind == "report" else ():
            if mentioned.startswith("indicator--") and mentioned in self._names and mentioned not in self._reports:
                self._reports[mentioned] = threat
            elif not mentioned.startswith("relationship--"):
                self._findings.link(threat.id, "mentions", mentioned, **about)

    def _indicator(self, item: Object) -> None:
        labels = [*item.get("indicator_types", ()), *item.get("labels", ())]
        category = next((_CATEGORIES[label] for label in labels if label in _CATEGORIES), None)
        category = category or category_in(" ".join([*labels, item.get("name", "")]), "malicious")
        values = list(_values(item["pattern"])) if item.get("pattern_type", "stix") == "stix" else []
        report, about = self._reports.get(item["id"]) or self._feed, self._about(item)
        about["tlp"] = max(filter(None, (about["tlp"], report.tlp)), key=TLP.index, default=None)
        for kind, value in values or [("pattern", item["pattern"][:2000])]:
            with self._findings.reading(item["id"]):
                self._findings.indicator(item["id"], kind, value, category, report, **about)


def read_stix(findings: Findings, objects: list[Any]) -> None:
    _Bundle(findings, objects).read()
