"""Networks are trained in PyTorch and run in onnxruntime, so that scoring never loads torch."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from .tables import Array

_PART = 128  # inputs of this many stay in the processor's cache


def load_network(onnx: bytes | Path) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(onnx, options, providers=["CPUExecutionProvider"])


def in_parts(compute: Callable[[Array], Array], items: Array, *shape: int) -> Array:
    """`shape` is that of one item's result."""
    out = np.zeros((len(items), *shape), np.float32)
    for start in range(0, len(items), _PART):
        out[start : start + _PART] = compute(items[start : start + _PART])
    return out


def export_network(module: Any, inputs: Mapping[str, Any], outputs: Sequence[str], free_axis: int = 0) -> bytes:
    import torch

    onnx: Any = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module.cpu().eval(),
            tuple(map(torch.as_tensor, inputs.values())),
            onnx,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes={name: {free_axis: f"{name}_count"} for name in [*inputs, *outputs]},
            dynamo=False,
        )
    return onnx.getvalue()
