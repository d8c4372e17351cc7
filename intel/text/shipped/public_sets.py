"""Public annotated sets, read as examples. MODEL_CARD.md has their credits."""

import csv
import gzip
import itertools
import json
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..annotation import NO_RELATION, Entity, Example, Relation

CYNER_TYPES = {
    "Malware": "malware|tool",
    "Indicator": "artefact",
    "System": "system",
    "Organization": "organisation|bank",
    "Vulnerability": "vulnerability",
}
ANNOCTR_TYPES = {
    "MALWARE": "malware",
    "GROUP": "threat_actor",
    "TOOL": "tool",
    "TECHNIQUE": "technique",
    "ORG": "organisation|bank",
    "LOC": "location",
    "SECTOR": "sector",
}
ATTACK_TYPES = {"malware": "malware", "tool": "tool", "intrusion-set": "threat_actor"}
_CLINGS_LEFT = re.compile(r"[.,;:!?)\]%\u201d\u2019]+$|'s$|n't$|//")
_CLINGS_RIGHT = ("(", "[", "\u201c", "\u2018", "$")
_MARKDOWN_LINK = re.compile(r"\[([^\]]+)\]\(\S+?/(\w+)/?\)")
_HELD_OUT_ONE_IN = 5

Sentence = list[tuple[str, str]]


def read_bio(path: Path) -> list[list[Sentence]]:
    """Documents of sentences of (word, tag). A set that marks no documents is one."""
    documents: list[list[Sentence]] = [[]]
    for block in gzip.decompress(path.read_bytes()).decode().replace("\r", "").split("\n\n"):
        rows = [line.split("\t") for line in block.split("\n") if "\t" in line]
        if rows and rows[0][0] == "<DOCSTART>":
            documents.append([])
        elif rows:
            documents[-1].append([(row[0], row[-1].strip()) for row in rows])
    return [document for document in documents if document]


def as_prose(sentences: list[Sentence], types: dict[str, str]) -> Example:
    """Puts the words together as people write them. The spacing never looks at the tags."""
    text, entities = "", list[Entity]()
    for sentence in sentences:
        text += "" if not text else " " if text[-1] in ".!?" else "\n\n"
        words, inside = [word for word, _ in sentence], False
        for at, (word, tag) in enumerate(sentence):
            defanged = words[at : at + 3] == ["[", ".", "]"] or words[max(at - 3, 0) : at] == ["[", ".", "]"]
            if at and not (defanged or _CLINGS_LEFT.match(word) or words[at - 1] in _CLINGS_RIGHT):
                text += " "
            if tag[2:] in types and (tag[0] == "B" or not inside):
                entities.append(Entity(type=types[tag[2:]], start=len(text), end=0))
            text += word
            if inside := tag[2:] in types:
                entities[-1].end = len(text)
    return Example(text, entities, complete="|".join(types.values()).split("|"))


def held_out(key: str) -> bool:
    return zlib.crc32(key.encode()) % _HELD_OUT_ONE_IN == 0


def read_messages(path: Path) -> list[tuple[str, str, bool]]:
    """Text, label, and whether it is held out. Messages that differ only in digits, case or punctuation are one."""
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        rows = {re.sub(r"[\W\d]+", "", row["TEXT"].lower()): row for row in reversed(list(csv.DictReader(file)))}
    return [(row["TEXT"].strip(), row["LABEL"].lower(), held_out(key)) for key, row in rows.items() if key]


def read_techniques(path: Path, *, test: bool = False) -> list[tuple[str, str]]:
    rows = json.loads(gzip.decompress(path.read_bytes()))
    return [(row["text"].strip(), row["label"]) for row in rows if held_out(row["doc_title"]) == test]


class Attack:
    """ATT&CK's descriptions link to the groups and software that they name, which marks them up for free."""

    def __init__(self, path: Path) -> None:
        self._objects: list[dict[str, Any]] = json.loads(gzip.decompress(path.read_bytes()))["objects"]
        named = [item for item in self._objects if item["type"] in ATTACK_TYPES and "external_references" in item]
        self._by_code = {item["external_references"][0].get("external_id"): item for item in named}
        self.names: dict[str, list[str]] = defaultdict(list)
        for item in named:
            self.names[ATTACK_TYPES[item["type"]]] += item.get("aliases") or item.get("x_mitre_aliases") or []
        self._uses = {
            (item["source_ref"], item["target_ref"])
            for item in self._objects
            if item.get("relationship_type") == "uses"
        }

    def examples(self) -> Iterator[Example]:
        for item in self._objects:
            if item["type"] in (*ATTACK_TYPES, "relationship") and (description := item.get("description")):
                plain = re.sub(r"\(Citation: [^)]*\)|</?code>|`", "", description).split("\n")[0].strip()
                if len(plain) < 450 and (example := self._marked(plain)).entities:
                    yield example

    def _marked(self, markdown: str) -> Example:
        text, entities, ids, at = "", [], [], 0
        for link in _MARKDOWN_LINK.finditer(markdown):
            text += markdown[at : link.start()]
            if item := self._by_code.get(link[2]):
                entities.append(Entity(type=ATTACK_TYPES[item["type"]], start=len(text), end=len(text) + len(link[1])))
                ids.append(item["id"])
            text, at = text + link[1], link.end()
        relations = [
            Relation(head, tail, "uses" if (ids[head], ids[tail]) in self._uses else NO_RELATION)
            for head, tail in itertools.permutations(range(len(ids)), 2)
            if (ids[head], ids[tail]) in self._uses or entities[tail].type == "threat_actor"
        ]
        return Example(text + markdown[at:], entities, relations, complete=[])
