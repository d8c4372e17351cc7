"""A frozen encoder with LoRA adapters (Hu et al. 2021). One pass over a text serves all four heads."""

import shutil
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from peft import LoraConfig, get_peft_model
from torch import Tensor, nn
from transformers import AutoModel
from transformers.utils import logging as transformers_logging

from ...core.home import write_private
from ...core.networks import export_network
from .adapter import About, about, encoder_folder
from .annotation import INTENTS, RELATION_TYPES, TAGS

RANK = 16
_PAIR_WIDTH = 96
_DISTANCES = 12


class Heads(nn.Module):
    def __init__(self, width: int, techniques: int) -> None:
        super().__init__()
        self.intent, self.technique = nn.Linear(width, len(INTENTS)), nn.Linear(width, techniques)
        self.head, self.tail, self.between = (nn.Linear(width, _PAIR_WIDTH) for _ in range(3))
        self.distance = nn.Embedding(2 * _DISTANCES, _PAIR_WIDTH)
        self.relation = nn.Linear(2 * _PAIR_WIDTH, len(RELATION_TYPES))

    def forward(self, states: Tensor, spans: Tensor, pairs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Logits of each span's intent and technique, and of each pair's relation. A pair is two spans in a row."""
        sums = torch.cat([torch.zeros_like(states[:1]), states.cumsum(0)])

        def mean(start: Tensor, stop: Tensor) -> Tensor:
            return (sums[stop] - sums[start]) / (stop - start).clamp(min=1).unsqueeze(1)

        pooled = mean(spans[:, 0], spans[:, 1])
        head, tail = self.head(mean(pairs[:, 0], pairs[:, 1])), self.tail(mean(pairs[:, 2], pairs[:, 3]))
        start = torch.minimum(pairs[:, 1], pairs[:, 3])
        stop = torch.maximum(torch.maximum(pairs[:, 0], pairs[:, 2]), start)
        distance = ((stop - start).float().log1p() * 2).long().clamp(max=_DISTANCES - 1)
        distance = self.distance(distance + _DISTANCES * (pairs[:, 0] > pairs[:, 2]).long())
        joint = (head + tail + self.between(mean(start, stop)) + distance).relu()
        relations = self.relation(torch.cat([joint, head.tanh() * tail.tanh()], dim=1))
        return self.intent(pooled), self.technique(pooled), relations


class Tagger(nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        transformers_logging.set_verbosity_error()
        transformers_logging.disable_progress_bar()
        base: Any = AutoModel.from_pretrained(folder, add_pooling_layer=False, attention_probs_dropout_prob=0.0)
        self.width = base.config.hidden_size
        self.encoder: Any = get_peft_model(base, LoraConfig(r=RANK, lora_alpha=2 * RANK, target_modules="all-linear"))
        self.tags = nn.Linear(self.width, TAGS)

    def forward(self, ids: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        states = self.encoder(input_ids=ids, attention_mask=mask).last_hidden_state.float()
        return states, self.tags(states)


class TextNetwork(nn.Module):
    def __init__(self, described: About) -> None:
        super().__init__()
        self.about, self.folder = described, encoder_folder(described.encoder)
        self.tagger = Tagger(self.folder)
        self.heads = Heads(self.tagger.width, len(described.techniques))

    @classmethod
    def load(cls, adapter: Path) -> TextNetwork:
        network, stored = cls(about(adapter)), safetensors.torch.load_file(adapter)
        for name, weights in network.adapted().items():
            weights.data.copy_(stored[name])
        return network

    def adapted(self) -> dict[str, nn.Parameter]:
        return {name: weights for name, weights in self.named_parameters() if weights.requires_grad}

    def save(self, adapter: Path) -> None:
        halved = {name: weights.detach().half().cpu() for name, weights in self.adapted().items()}
        write_private(adapter, safetensors.torch.save(halved, self.about.header()))

    def export(self, folder: Path) -> None:
        """Writes what the reader runs. The adapters are merged for good, so this comes last."""
        from onnxruntime.quantization import QuantType, quantize_dynamic

        self.tagger.encoder = self.tagger.encoder.merge_and_unload()
        self.tagger.encoder.set_attn_implementation("eager")
        ids, states, ones = torch.tensor([[0, 9, 9, 2]]), torch.ones(4, self.tagger.width), torch.ones(2, 4).long()
        whole = folder / "whole.onnx"
        whole.write_bytes(export_network(self.tagger, {"ids": ids}, ["states", "tags"], 1))
        inputs = {"states": states, "spans": ones[:, :2], "pairs": ones}
        (folder / "heads.onnx").write_bytes(export_network(self.heads, inputs, ["intents", "techniques", "relations"]))
        # Seven bits, as eight overflow on processors without VNNI.
        options = {"per_channel": True, "reduce_range": True, "weight_type": QuantType.QInt8}
        quantize_dynamic(whole, folder / "tagger.onnx", ["MatMul"], **options)
        whole.unlink()
        shutil.copyfile(self.folder / "tokenizer.json", folder / "tokenizer.json")
