"""Makes the shipped adapter: python -m ringfence.intel.text.shipped.make DATA/intel"""

import itertools
import random
import sys
from collections.abc import Iterator
from pathlib import Path

import torch

from ....core.progress import say
from ..adapter import SHIPPED, About
from ..annotation import Entity, Example
from ..network import TextNetwork
from ..tuning import tune
from . import public_sets as sets
from .written import Writer

ENCODER = "distilbert/distilroberta-base"
EPOCHS = 6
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


def _epochs(data: Path, techniques: list[tuple[str, str]], rng: random.Random) -> Iterator[list[Example]]:
    attack = sets.Attack(data / "stix/enterprise-attack-slice.json.gz")
    described, writer = list(attack.examples()), Writer(attack.names, rng)
    # Most descriptions are of one program and one technique, and teach little.
    odds = [1 + 4 * (len(example.entities) > 1 or " is a" in example.text) for example in described]
    tagged = [
        *((document, sets.CYNER_TYPES) for document in sets.read_bio(data / "cyner/train.txt.gz")),
        *((document, sets.ANNOCTR_TYPES) for document in sets.read_bio(data / "annoctr/train.bio.gz")),
    ]
    messages = [(text, label) for text, label, test in sets.read_messages(data / "sms_phishing.csv.gz") if not test]
    ham, unwanted = ([pair for pair in messages if (pair[1] == "ham") == side] for side in (True, False))
    for _ in range(EPOCHS):
        examples = [*writer.relations(_SAMPLED["relations"]), *writer.intents(_SAMPLED["intents"])]
        examples += rng.choices(described, odds, k=_SAMPLED["attack"])
        for document, types in tagged:
            for passage in _passages(document, rng):
                example = sets.as_prose(passage, types)
                example.intent = "benign"  # a report on phishing is none
                if example.entities or rng.random() < _EMPTY_PASSAGE_SHARE:
                    examples.append(_renamed(example, attack.names, rng) if rng.random() < _RENAMED_SHARE else example)
        for text, label in itertools.chain(unwanted, rng.sample(ham, _SAMPLED["ham"])):
            examples.append(Example(text, intent="phishing" if label == "smishing" else "benign"))
        for text, technique in rng.sample(techniques, _SAMPLED["techniques"]):
            examples.append(Example(text, techniques=[Entity(start=0, end=len(text), value=technique)]))
        yield examples


def make(data: Path) -> None:
    torch.manual_seed(SEED)
    techniques = [pair for pair in sets.read_techniques(data / "tram2/single_label.json.gz") if 0 < len(pair[0]) < 300]
    network = TextNetwork(About(ENCODER, sorted({technique for _, technique in techniques})))
    tune(network, list(_epochs(data, techniques, random.Random(SEED))), SEED, say)
    network.save(SHIPPED)
    SHIPPED.chmod(0o644)


if __name__ == "__main__":
    make(Path(sys.argv[1]))
