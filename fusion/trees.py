"""CatBoost's symmetric trees as plain arrays, with exact SHAP values from a table.

In a symmetric tree the leaf tells the answer to every split, so a row's SHAP values (Lundberg et al. 2020)
depend on its leaf alone and can be worked out once.
"""

import json
import math
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..core.jit import kernel
from ..core.tables import Array


class Trees(NamedTuple):
    columns: Array  # [tree, level]
    borders: Array  # [tree, level]; a missing value is never above one
    shap: Array  # [tree, leaf, level]
    bias: Array  # [1]

    def contributions(self, values: Array) -> Array:
        """These and the bias add up to the log-odds."""
        out = np.zeros(values.shape, np.float64)
        _contribute(self, np.ascontiguousarray(values, np.float32), out)
        return out

    def log_odds(self, values: Array) -> Array:
        parts = np.array_split(values, len(values) // 8192 + 1)
        return self.bias[0] + np.concatenate([self.contributions(part).sum(axis=1) for part in parts])

    def scaled(self, factor: float, shift: float = 0.0) -> Trees:
        return self._replace(shap=self.shap * factor, bias=self.bias * factor + shift)


@kernel
def _contribute(trees: Trees, values: Array, out: Array) -> None:
    count, depth = trees.columns.shape
    for start in range(0, len(values), 32):  # a block of rows shares each tree's visit to the cache
        for tree in range(count):
            for row in range(start, min(start + 32, len(values))):
                leaf = 0
                for level in range(depth):
                    leaf |= (values[row, trees.columns[tree, level]] > trees.borders[tree, level]) << level
                for level in range(depth):
                    out[row, trees.columns[tree, level]] += trees.shap[tree, leaf, level]


def _tabulate(columns: list[int], values: Array, covers: Array) -> tuple[Array, float]:
    """One tree's SHAP values by leaf and level, and its expected value. The last level is the root."""
    depth, players = len(columns), list(dict.fromkeys(columns))
    coalitions = np.arange(1 << len(players))
    worth = np.tile(values, (len(coalitions), 1))
    for level, column in enumerate(columns):
        # Where the column is unknown, a split is averaged by how much training data went each way.
        split = worth.reshape(len(coalitions), -1, 2, 1 << level)
        cover = covers.reshape(-1, 2, 1 << level).sum(axis=2, keepdims=True)
        share = cover / np.maximum(cover.sum(axis=1, keepdims=True), 1e-300)
        unknown = (coalitions >> players.index(column)) & 1 == 0
        split[unknown] = (split[unknown] * share).sum(axis=2, keepdims=True)
    table = np.zeros((1 << depth, depth))
    for place, column in enumerate(players):
        without = coalitions[(coalitions >> place) & 1 == 0]
        odds = [1 / (len(players) * math.comb(len(players) - 1, int(members).bit_count())) for members in without]
        table[:, columns.index(column)] = odds @ (worth[without | (1 << place)] - worth[without])
    return table, float(worth[0, 0])


def from_catboost(model: Any, depth: int) -> Trees:
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(path := str(Path(folder, "trees.json")), format="json")
        saved = json.loads(Path(path).read_bytes())
    scale, (bias,) = saved["scale_and_bias"]
    count = len(saved["oblivious_trees"])
    trees = Trees(
        np.zeros((count, depth), np.int32),
        np.full((count, depth), np.inf, np.float32),
        np.zeros((count, 1 << depth, depth)),
        np.array([bias], np.float64),
    )
    for at, tree in enumerate(saved["oblivious_trees"]):
        splits = tree["splits"] or []
        columns = [split["float_feature_index"] for split in splits]
        table, expected = _tabulate(columns, scale * np.array(tree["leaf_values"]), np.array(tree["leaf_weights"]))
        trees.columns[at, : len(splits)] = columns
        trees.borders[at, : len(splits)] = [split["border"] for split in splits]
        trees.shap[at, : len(table), : len(splits)] = table
        trees.bias[0] += expected
    return trees


def average(members: Sequence[Trees]) -> Trees:
    columns, borders, shap, biases = (np.concatenate(parts) for parts in zip(*members, strict=True))
    return Trees(columns, borders, shap, biases.sum(keepdims=True)).scaled(1 / len(members))
