"""Expands the model-labelled templates of written.toml into examples."""

import itertools
import random
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path

from ..annotation import ENTITY_TYPES, NO_RELATION, Entity, Example, Relation

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


class Writer:
    def __init__(self, names: Mapping[str, list[str]], rng: random.Random) -> None:
        self._templates = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
        self._slots, self._rng = self._templates["slots"] | names, rng

    def relations(self, count: int) -> Iterator[Example]:
        """Some have two sentences, so that entities learn to keep to their own."""
        rng = self._rng
        for _ in range(count):
            example, stated = Example("", intent="benign", complete=["bank", "malware", "threat_actor"]), {}
            for template, *facts in rng.sample(self._templates["relations"]["sentences"], rng.choice((1, 1, 2))):
                places = self._append(example, template)
                stated |= {(places[head], places[tail]): kind for head, kind, tail in map(str.split, facts)}
            pairs = itertools.permutations(range(len(example.entities)), 2)
            kept = [pair for pair in pairs if pair in stated or rng.random() < 2 / len(example.entities)]
            example.relations = [Relation(*pair, stated.get(pair, NO_RELATION)) for pair in kept]
            yield example

    def intents(self, count: int) -> Iterator[Example]:
        rng = self._rng
        for intent, parts in self._templates["intents"].items():
            for _ in range(count):
                example = Example("", intent=intent, complete=[])
                middles = rng.sample(parts["middle"], rng.randrange(3))
                self._append(example, " ".join([rng.choice(parts["open"]), *middles, rng.choice(parts["end"])]))
                if rng.random() < 0.25 and example.text.isascii():
                    example.text = example.text.lower()
                yield example

    def _append(self, example: Example, template: str) -> dict[str, int]:
        rng, places = self._rng, {}
        chosen = re.sub(r"\(([^()]*\|[^()]*)\)", lambda choices: rng.choice(choices[1].split("|")), template)
        example.text += " " if example.text else ""
        for at, piece in enumerate(re.split(r"\{(\w+)\}", " ".join(chosen.split()).replace(" ,", ","))):
            slot = piece.rstrip("23") if at % 2 else None
            text = re.sub("[#~]", self._made_up, rng.choice(self._slots[slot]) if slot else piece)
            if slot in ENTITY_TYPES:
                places[piece], start = len(example.entities), len(example.text)
                example.entities.append(
                    Entity(type=slot, start=start + 4 * text.startswith("the "), end=start + len(text))
                )
            example.text += text
        return places

    def _made_up(self, mark: re.Match[str]) -> str:
        return str(self._rng.randint(1, 9)) if mark[0] == "#" else "".join(self._rng.sample(_SYLLABLES, 3))
