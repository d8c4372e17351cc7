"""Reads prose with the quantised network: entities, their relations, and the text's intent."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy.special import softmax

from ...core.networks import load_network
from ...core.tables import Array
from .adapter import about, load_tokenizer
from .annotation import ENTITY_TYPES, INTENTS, NAME_TYPES, NO_RELATION, RELATION_TYPES, TAGS, Entity, Reading, Relation
from .exported import exported
from .patterns import INDICATOR_TYPES, find_patterns
from .tokens import WINDOW, tokenise

_PASSAGE = 20_000  # characters, whose states are held at once
_FURTHEST_RELATED, _MOST_NEIGHBOURS = 60, 12  # tokens; entities
_SURE_TECHNIQUE = 0.5
_LEAST_SHARE = 0.5  # of a name's mentions
_CAUTION = 0.7  # log-odds in favour of no entity: training saw few passages without one
_VICTIMS = ("bank", "organisation", "system", "location", "sector")
# The types that each relation may join.
_ENDS = {
    "uses": (("threat_actor", "malware"), ("malware", "tool", "technique", *INDICATOR_TYPES)),
    "targets": (NAME_TYPES, _VICTIMS),
    "exploits": (NAME_TYPES, ("vulnerability",)),
    "indicates": ((*INDICATOR_TYPES, "artefact"), NAME_TYPES),
}
# A tag that continues an entity follows only one of the same type.
_TAGS = np.arange(TAGS)
_BARRED = np.where((_TAGS % 2 == 0) & (_TAGS > 0) & ((_TAGS[:, None] + 1) // 2 != _TAGS // 2), -np.inf, 0.0)


def _best_path(scores: Array) -> list[int]:
    best, before = _BARRED[0] + scores[0], []
    for word in scores[1:]:
        ways = best[:, None] + _BARRED
        before.append(ways.argmax(axis=0))
        best = ways.max(axis=0) + word
    return list(itertools.accumulate(reversed(before), lambda tag, back: int(back[tag]), initial=int(best.argmax())))[
        ::-1
    ]


def _passages(text: str) -> Iterator[tuple[int, str]]:
    start = 0
    while start < len(text):
        stop = start + _PASSAGE
        if stop < len(text):
            stop = next(
                (at + 1 for mark in ("\n\n", ". ", " ") if (at := text.rfind(mark, stop - _PASSAGE // 2, stop)) > 0),
                stop,
            )
        yield start, text[start:stop]
        start = stop


def _without_overlaps(first: list[Entity], second: Iterable[Entity], length: int) -> list[Entity]:
    taken, kept = np.zeros(length, bool), []
    for entity in (*first, *second):
        if not taken[entity.start : entity.end].any():
            taken[entity.start : entity.end] = True
            kept.append(entity)
    return sorted(kept, key=lambda entity: entity.start)


class Passage:
    """One pass of the encoder, which the heads then read."""

    def __init__(self, reader: Reader, text: str) -> None:
        self.text, self.tokens, self._heads = text, tokenise(reader.tokenizer, text), reader.heads
        runs = [reader.tagger.run(None, {"ids": np.array([window])}) for window in self.tokens.windows()]
        self._states, self._tags = (np.concatenate([run[at][0, 1:-1] for run in runs]) for at in range(2))

    def entities(self) -> list[Entity]:
        starts, offsets, found = self.tokens.word_starts, self.tokens.offsets, list[Entity]()
        ends = offsets[np.append(starts[1:], len(offsets)) - 1, 1].tolist()
        for tag, start, end in zip(
            _best_path(self._tags[starts] + _CAUTION * (_TAGS == 0)), offsets[starts, 0].tolist(), ends, strict=True
        ):
            if tag % 2:
                found.append(Entity(type=ENTITY_TYPES[tag // 2], start=start, end=end))
            if tag:
                found[-1].end, found[-1].text = end, self.text[found[-1].start : end]
        return [entity for entity in found if re.search(r"\w", entity.text)]

    def intents(self) -> Array:
        """[window, intent]"""
        bounds = np.linspace(0, len(self._states), -(-len(self._states) // WINDOW) + 1).astype(np.int64)
        return self._run(np.column_stack([bounds[:-1], bounds[1:]]))[0]

    def techniques(self, entities: Sequence[Entity]) -> Array:
        return self._run([self.tokens.span(entity.start, entity.end) for entity in entities])[1]

    def relations(self, pairs: Sequence[tuple[Entity, Entity]]) -> list[str]:
        spans = [
            (*self.tokens.span(head.start, head.end), *self.tokens.span(tail.start, tail.end)) for head, tail in pairs
        ]
        return [RELATION_TYPES[best] for best in self._run(pairs=spans)[2].argmax(axis=1)]

    def _run(self, spans: Array = (), pairs: Array = ()) -> list[Array]:
        tables = {"spans": np.array([*spans, (0, 1)], np.int64), "pairs": np.array([*pairs, (0, 1, 0, 1)], np.int64)}
        return [softmax(logits[:-1], 1) for logits in self._heads.run(None, {"states": self._states, **tables})]


class Reader:
    def __init__(self, adapter: Path) -> None:
        folder, (_, self._techniques, self._known) = exported(adapter), about(adapter)
        self.tokenizer = load_tokenizer(folder)
        self.tagger, self.heads = load_network(folder / "tagger.onnx"), load_network(folder / "heads.onnx")

    def read(self, text: str, own_sites: Sequence[str] = (), *, patterns: bool = True) -> Reading:
        """A long text has a criminal intent if a third of it has: a report may quote a lure."""
        reading, intents, names = Reading([], [], INTENTS[0], 1.0), [], defaultdict[str, Counter[str]](Counter)
        for offset, part in _passages(text):
            if part.strip():
                passage = Passage(self, part)
                entities = self._entities(passage, names, own_sites, patterns)
                reading.relations += self._relations(passage, entities, len(reading.entities))
                for entity in entities:
                    entity.start, entity.end = entity.start + offset, entity.end + offset
                reading.entities += entities
                intents.append(passage.intents())
        if intents:
            third = np.quantile(np.concatenate(intents), 2 / 3, axis=0, method="higher")
            best = 1 + int(third[1:].argmax()) if third[1:].max() > min(third[0], 0.5) else 0
            reading.intent, reading.intent_probability = INTENTS[best], round(float(third[best]), 4)
        return reading

    def _entities(
        self, passage: Passage, names: dict[str, Counter[str]], own_sites: Sequence[str], patterns: bool
    ) -> list[Entity]:
        text, entities = passage.text, self._consistent(passage.text, passage.entities(), names)
        techniques = [entity for entity in entities if entity.type == "technique"]
        for entity, odds in zip(techniques, passage.techniques(techniques), strict=True):
            entity.value = self._techniques[odds.argmax()] if odds.max() > _SURE_TECHNIQUE else None
        if not patterns:
            return entities
        organisations = [entity.text for entity in entities if entity.type in ("organisation", "bank")]
        # A version number or a reference that the network took for an artefact is none.
        kept = (
            e
            for e in entities
            if e.type != "artefact" or not re.search(r"://|www\.|^[\d.]+$|\.(com|org|net)\b", e.text)
        )
        return _without_overlaps(find_patterns(text, own_sites, organisations), kept, len(text))

    def _consistent(self, text: str, tagged: list[Entity], names: dict[str, Counter[str]]) -> list[Entity]:
        """A name is one thing throughout a document: whatever it is most often taken for, or is known to be."""
        for entity in tagged:
            if entity.type in NAME_TYPES:
                names[entity.text][entity.type] += 1
        words = (word for word in re.finditer(r"\w[\w-]*", text) if word[0] in names and not word[0].islower())
        entities = _without_overlaps(
            tagged, (Entity(text=w[0], start=w.start(), end=w.end()) for w in words), len(text)
        )
        for entity in entities:
            if entity.type not in NAME_TYPES and entity.text in names:
                names[entity.text][""] += 1
        for entity in entities:
            if entity.type in ("", *NAME_TYPES):
                votes = names[entity.text]
                kind = self._known.get(entity.text.casefold()) or max(NAME_TYPES, key=votes.__getitem__)
                entity.type = kind if votes[""] <= (1 - _LEAST_SHARE) * votes.total() else ""
        return [entity for entity in entities if entity.type]

    @staticmethod
    def _relations(passage: Passage, entities: list[Entity], first: int) -> list[Relation]:
        def may(kind: str, head: int, tail: int) -> bool:
            return (
                kind != NO_RELATION and entities[head].type in _ENDS[kind][0] and entities[tail].type in _ENDS[kind][1]
            )

        places = [passage.tokens.span(entity.start, entity.end) for entity in entities]
        pairs = [
            pair
            for left in range(len(entities))
            for right in range(left + 1, min(left + _MOST_NEIGHBOURS, len(entities)))
            if places[right][0] - places[left][1] <= _FURTHEST_RELATED and entities[left].text != entities[right].text
            for pair in ((left, right), (right, left))
            if any(may(kind, *pair) for kind in _ENDS)
        ]
        kinds = passage.relations([(entities[head], entities[tail]) for head, tail in pairs])
        return [
            Relation(first + h, first + t, kind) for (h, t), kind in zip(pairs, kinds, strict=True) if may(kind, h, t)
        ]
