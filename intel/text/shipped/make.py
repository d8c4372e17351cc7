"""Makes the shipped adapter: python -m ringfence.intel.text.shipped.make DATA/intel"""

import itertools
import random
import sys
from collections.abc import Iterator
from pathlib import Path

import torch

from ....core.progress import say
from ..adapter import SHIPPED, About
from ..annotation import Entity, Example, begin_tag, known_names
from ..network import TextNetwork
from ..tuning import tune
from . import public_sets as sets
from .written import Writer

ENCODER = "distilbert/distilroberta-base"
EPOCHS, CYNER_EPOCHS = 6, 4
_REHEARSED_SHARE = 0.35
SEED = 0
_PASSAGE_WORDS = 60
_LONGEST_SENTENCE = 100
_RENAMED_SHARE = 0.25
_SAMPLED = {"ham": 500, "techniques": 1000, "attack": 700, "relations": 500, "intents": 70}
_EMPTY_PASSAGE_SHARE = 0.25


def _passages(document: list[sets.Sentence], rng: random.Random) -> Iterator[list[sets.Sentence]]:
    """Runs of sentences, cut elsewhere in each epoch."""
    passage: list[sets.Sentence] = []
    for sentence in document:
        passage.append(sentence[:_LONGEST_SENTENCE])
        if sum(map(len, passage)) > rng.uniform(0.2, 1.4) * _PASSAGE_WORDS:
            yield passage
            passage = []


def _renamed(example: Example, names: dict[str, list[str]], rng: random.Random) -> Example:
    """Other names in the same places, so that context counts for more than memory."""
    text, at, new = "", 0, {}
    for entity in example.entities:
        name, kind = example.text[entity.start : entity.end], entity.type.split("|")[0]
        text += example.text[at : entity.start]
        if kind in names and " " not in name:
            name = new.setdefault(name, rng.choice(names[kind]))
        at, entity.start, entity.end = entity.end, len(text), len(text) + len(name)
        text += name
    example.text = text + example.text[at:]
    return example


def _tagged(
    documents: list[list[sets.Sentence]], types: dict[str, str], names: dict[str, list[str]], rng: random.Random
) -> Iterator[Example]:
    for document in documents:
        for passage in _passages(document, rng):
            example = sets.as_prose(passage, types)
            example.intent = "benign"  # a report on phishing is none
            if example.entities or rng.random() < _EMPTY_PASSAGE_SHARE:
                yield _renamed(example, names, rng) if rng.random() < _RENAMED_SHARE else example


class _Sets:
    def __init__(self, data: Path) -> None:
        self._data, self._rng = data, random.Random(SEED)
        self._attack = sets.Attack(data / "stix/enterprise-attack-slice.json.gz")
        self.techniques = [p for p in sets.read_techniques(data / "tram2/single_label.json.gz") if 0 < len(p[0]) < 300]

    def mixture(self) -> list[Example]:
        """A fresh sample of all but CyNER."""
        rng, names, described = self._rng, self._attack.names, list(self._attack.examples())
        writer = Writer(names, rng)
        examples = [*writer.relations(_SAMPLED["relations"]), *writer.intents(_SAMPLED["intents"])]
        # Most descriptions are of one program and one technique, and teach little.
        odds = [1 + 4 * (len(example.entities) > 1 or " is a" in example.text) for example in described]
        examples += rng.choices(described, odds, k=_SAMPLED["attack"])
        examples += _tagged(sets.read_bio(self._data / "annoctr/train.bio.gz"), sets.ANNOCTR_TYPES, names, rng)
        messages = [row[:2] for row in sets.read_messages(self._data / "sms_phishing.csv.gz") if not row[2]]
        ham, unwanted = ([pair for pair in messages if (pair[1] == "ham") == side] for side in (True, False))
        for text, label in itertools.chain(unwanted, rng.sample(ham, _SAMPLED["ham"])):
            examples.append(Example(text, intent="phishing" if label == "smishing" else "benign"))
        for text, technique in rng.sample(self.techniques, _SAMPLED["techniques"]):
            examples.append(Example(text, techniques=[Entity(start=0, end=len(text), value=technique)]))
        return examples

    def known(self) -> dict[str, str]:
        marked = (
            sets.as_prose(part, sets.ANNOCTR_TYPES) for part in sets.read_bio(self._data / "annoctr/train.bio.gz")
        )
        of_attack = {name.casefold(): kind for kind, names in self._attack.names.items() for name in names}
        return known_names(marked) | of_attack

    def with_cyner(self) -> list[Example]:
        cyner = _tagged(
            sets.read_bio(self._data / "cyner/train.txt.gz"), sets.CYNER_TYPES, self._attack.names, self._rng
        )
        return [*cyner, *(example for example in self.mixture() if self._rng.random() < _REHEARSED_SHARE)]


def first_stage(examples: _Sets) -> TextNetwork:
    torch.manual_seed(SEED)
    network = TextNetwork(About(ENCODER, sorted({technique for _, technique in examples.techniques}), examples.known()))
    tune(network, [examples.mixture() for _ in range(EPOCHS)], SEED, say, doubt=0)
    return network


def second_stage(network: TextNetwork, examples: _Sets) -> None:
    """Only CyNER marks systems and artefacts throughout, so their tags start afresh."""
    for tag in (begin_tag(name) + inside for name in ("system", "artefact") for inside in range(2)):
        network.tagger.tags.weight.data[tag], network.tagger.tags.bias.data[tag] = 0, -4
    tune(network, [examples.with_cyner() for _ in range(CYNER_EPOCHS)], SEED, say)
    network.save(SHIPPED)
    SHIPPED.chmod(0o644)


if __name__ == "__main__":
    second_stage(first_stage(examples := _Sets(Path(sys.argv[1]))), examples)
