"""Trains the adapters. A corpus may mark only some types, so the loss sums over every tag that it leaves possible."""

import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from ...core.progress import throttled
from ...core.tables import Array
from .adapter import load_tokenizer
from .annotation import ENTITY_TYPES, INTENTS, RELATION_TYPES, TAGS, Example, begin_tag
from .network import TextNetwork
from .tokens import PADDING, Tokens, tokenise

LEARNING_RATE = 1e-3
_TOKENS_PER_PART, _PARTS_PER_STEP = 400, 3  # a part has examples of one length, and a step mixes them
_WARM_UP = 0.06
# For each word, and for each intent, technique and relation.
_WEIGHTS = (1.0, 1.0, 1.0, 1.5)


class _Lesson(NamedTuple):
    windows: list[list[int]]
    words: Array
    possible: Array  # [word, tag]
    spans: Array  # start, stop, intent, technique
    pairs: Array  # two spans, relation

    @property
    def length(self) -> int:
        return sum(map(len, self.windows))


def _possible_tags(tokens: Tokens, example: Example) -> Array:
    possible = np.zeros((len(tokens.ids), TAGS), bool)
    possible[:, 0] = True
    for open_type in set(ENTITY_TYPES) - set(example.complete or ()):
        possible[:, begin_tag(open_type) : begin_tag(open_type) + 2] = True
    for entity in example.entities:
        first, stop = tokens.span(entity.start, entity.end)
        possible[first:stop] = not entity.type
        for begin in map(begin_tag, filter(None, entity.type.split("|"))):
            possible[first, begin] = possible[first + 1 : stop, begin + 1] = True
    return possible[tokens.word_starts]


def _lesson(tokenizer: Any, example: Example, techniques: list[str]) -> _Lesson:
    tokens = tokenise(tokenizer, example.text)
    spans = [(0, len(tokens.ids), INTENTS.index(example.intent), -100)] if example.intent else []
    spans += [(*tokens.span(t.start, t.end), -100, techniques.index(t.value or "")) for t in example.techniques]
    ends = [tokens.span(entity.start, entity.end) for entity in example.entities]
    pairs = [(*ends[r.head], *ends[r.tail], RELATION_TYPES.index(r.type)) for r in example.relations]
    tables = np.array(spans, np.int64).reshape(-1, 4), np.array(pairs, np.int64).reshape(-1, 5)
    return _Lesson(tokens.windows(), tokens.word_starts, _possible_tags(tokens, example), *tables)


def _parts(lessons: list[_Lesson], rng: random.Random) -> Iterator[list[_Lesson]]:
    part: list[_Lesson] = []
    for lesson in sorted(lessons, key=lambda lesson: lesson.length + 4 * rng.random()):
        part.append(lesson)
        if len(part) * lesson.length >= _TOKENS_PER_PART:
            yield part
            part = []
    if part:
        yield part


def _loss(network: TextNetwork, part: list[_Lesson], device: torch.device, halved: bool, doubt: float) -> Tensor:
    windows = [torch.tensor(window) for lesson in part for window in lesson.windows]
    ids = pad_sequence(windows, batch_first=True, padding_value=PADDING).to(device)
    with torch.autocast(device.type, torch.bfloat16, enabled=halved):
        states, tags = network.tagger(ids, ids != PADDING)
    places = torch.arange(ids.shape[1], device=device)
    inside = (places > 0) & (places < (ids != PADDING).sum(1, keepdim=True) - 1)
    starts = np.cumsum([0, *(lesson.length - 2 * len(lesson.windows) for lesson in part)])

    def joined(field: str, shifted: Any) -> Tensor:
        tables = [
            getattr(lesson, field) + start * np.array(shifted) for lesson, start in zip(part, starts, strict=False)
        ]
        return torch.from_numpy(np.concatenate(tables)).to(device)

    spans, pairs = joined("spans", [1, 1, 0, 0]), joined("pairs", [1, 1, 1, 1, 0])
    tags = tags[inside][joined("words", 1)].float().log_softmax(1)
    possible = joined("possible", 0) != 0
    unmarked = possible[:, :1] & (torch.arange(TAGS, device=device) > 0)
    of_words = -(tags - doubt * unmarked).masked_fill(~possible, -1e4).logsumexp(1).sum()
    logits, targets = network.heads(states[inside], spans[:, :2], pairs[:, :4]), (*spans[:, 2:].T, pairs[:, 4])
    losses = [of_words, *(cross_entropy(*pair, reduction="sum") for pair in zip(logits, targets, strict=True))]
    return torch.stack([weight * loss for weight, loss in zip(_WEIGHTS, losses, strict=True)]).sum()


def tune(
    network: TextNetwork, epochs: Sequence[Sequence[Example]], seed: int, say: Callable[[str], None], doubt: float = 0.5
) -> None:
    """Each epoch has its own examples, so that a large set can be sampled afresh.

    `doubt` is the cost of a type that a corpus leaves open: with none, such a type may spread over ordinary words.
    """
    rng, tokenizer, parts = random.Random(seed), load_tokenizer(network.folder), list[list[_Lesson]]()
    for examples in epochs:
        lessons = [_lesson(tokenizer, example, network.about.techniques) for example in examples]
        parts += rng.sample(of_epoch := list(_parts(lessons, rng)), len(of_epoch))
    steps = [parts[start : start + _PARTS_PER_STEP] for start in range(0, len(parts), _PARTS_PER_STEP)]
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    halved = torch.cuda.is_bf16_supported() if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    for name, weights in network.to(device).train().named_parameters():
        if halved and "base_layer" in name:
            weights.data = weights.data.bfloat16()
    torch.manual_seed(seed)
    optimizer = torch.optim.AdamW(network.adapted().values(), LEARNING_RATE, weight_decay=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / (_WARM_UP * len(steps)), 1 - step / len(steps))
    )
    report, usual = throttled(lambda done: say(f"Step {done:,} of {len(steps):,}, loss {usual:.1f}")), 0.0
    for done, step in enumerate(steps, 1):
        optimizer.zero_grad()
        for part in step:
            (loss := _loss(network, part, device, halved, doubt)).backward()
            usual += (loss.item() - usual) / min(done, 100)
        torch.nn.utils.clip_grad_norm_(network.adapted().values(), 1.0)
        optimizer.step()
        schedule.step()
        report(done)
