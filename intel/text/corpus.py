"""A bank's own corpus, in JSON Lines, and fine-tuning on it."""

import re
from collections.abc import Callable
from pathlib import Path

import msgspec

from ...core.errors import RingfenceError
from .adapter import about
from .annotation import ENTITY_TYPES, INTENTS, RELATION_TYPES, Example, known_names
from .exported import exported
from .patterns import INDICATOR_TYPES
from .reader import Reader

LONGEST_EXAMPLE = 10_000  # characters


def _checked(example: Example, techniques: list[str]) -> Example:
    for entity in example.entities:
        entity.type = "artefact" if entity.type in INDICATOR_TYPES else entity.type
    choices = {
        "entity type": (
            [*(kind for e in example.entities for kind in e.type.split("|") if kind), *(example.complete or ())],
            ENTITY_TYPES,
        ),
        "relation type": ([relation.type for relation in example.relations], RELATION_TYPES),
        "intent": ([example.intent] if example.intent else [], INTENTS),
        "technique": ([phrase.value or "" for phrase in example.techniques], techniques),
    }
    for what, (used, known) in choices.items():
        if unknown := set(used).difference(known):
            raise ValueError(f"the {what} {min(unknown)!r} is none of {', '.join(known)}")
    if not example.text.strip() or len(example.text) > LONGEST_EXAMPLE:
        raise ValueError(f"the text must have 1 to {LONGEST_EXAMPLE:,} characters")
    for entity in (*example.entities, *example.techniques):
        if not 0 <= entity.start < entity.end <= len(example.text) or entity.text not in (
            "",
            example.text[entity.start : entity.end],
        ):
            raise ValueError(
                f"characters {entity.start} to {entity.end} of the text are not {entity.text or 'there'!r}"
            )
    if any(
        not 0 <= end < len(example.entities) for relation in example.relations for end in (relation.head, relation.tail)
    ):
        raise ValueError("a relation's head and tail must be places in its list of entities")
    return example


def read_corpus(path: Path, techniques: list[str]) -> list[Example]:
    examples = []
    for number, line in enumerate(re.split(rb"\r\n|\r|\n", path.read_bytes().removeprefix(b"\xef\xbb\xbf")), 1):
        try:
            examples += [_checked(msgspec.json.decode(line, type=Example), techniques)] if line.strip() else []
        except (ValueError, msgspec.DecodeError) as error:
            raise RingfenceError(f"{path}, line {number}: {error}") from None
    if not examples:
        raise RingfenceError(f"{path} has no examples")
    used = sorted(
        {kind for example in examples for entity in example.entities for kind in entity.type.split("|") if kind}
    )
    for example in examples:
        example.complete = used if example.complete is None else example.complete
    return examples


def _fill_in(reader: Reader, example: Example) -> None:
    """What a corpus leaves unmarked is held to the present reading, so that learning one thing unlearns no other."""
    reading, typed = reader.read(example.text, patterns=False), [entity for entity in example.entities if entity.type]
    example.entities += [
        found
        for found in reading.entities
        if found.type not in (example.complete or ())
        and all(e.end <= found.start or found.end <= e.start for e in typed)
    ]
    example.complete, example.intent = list(ENTITY_TYPES), example.intent or reading.intent


def fine_tune(start: Path, corpus: Path, out: Path, epochs: int, seed: int, say: Callable[[str], None]) -> int:
    """Returns the number of examples."""
    examples = read_corpus(corpus, about(start).techniques)
    reader = Reader(start)
    say(f"Reading {len(examples):,} examples")
    known = about(start).known | known_names(examples)
    for example in examples:
        _fill_in(reader, example)
    from .network import TextNetwork
    from .tuning import tune

    tune(network := TextNetwork.load(start), [examples] * epochs, seed, say)
    network.about = network.about._replace(known=known)
    network.save(draft := out.with_suffix(".draft"))
    exported(draft)  # first, so that a running service never waits for it
    draft.replace(out)
    return len(examples)
