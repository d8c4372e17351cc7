"""A model version, and its folder: JSON, safetensors and ONNX, with no pickle."""

import hashlib
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy

from ..behavior.model import BehaviorModel, Learned
from ..core import clock
from ..core.decision import BASELINE_VERSION
from ..core.errors import NotFound, RingfenceError
from ..core.home import Home, require_format, write_private
from ..core.locks import hold
from ..core.scorer import GROUPS
from ..fusion.budget import Thresholds, Traffic
from ..fusion.defaults import BASELINE, STAFF
from ..fusion.fusion import Curve, Fusion
from ..fusion.surrogate import Surrogate
from ..fusion.trees import Trees
from ..gnn.memory import MESSAGE, WIDTH, GruWeights
from ..gnn.scorer import ExportedNetwork
from ..graph.rings import RingModel

FORMAT = 1
_MANIFEST, _ARRAYS, _CHECKSUMS = "model.json", "arrays.safetensors", "checksums.json"


@dataclass(frozen=True)
class Model:
    version: str = BASELINE_VERSION
    fusion: Fusion = BASELINE
    staff: Fusion = STAFF
    behavior: BehaviorModel = field(default_factory=BehaviorModel)
    networks: Sequence[ExportedNetwork] = ()
    ring_trees: Mapping[str, Trees] = field(default_factory=dict)
    surrogate: Surrogate | None = None
    card: Mapping[str, Any] = field(default_factory=dict)

    @property
    def gives_probability(self) -> bool:
        return self.fusion.calibrated

    @property
    def thresholds(self) -> Thresholds:
        return self.fusion.thresholds

    @property
    def ring_model(self) -> RingModel:
        judges = {name: trees.log_odds for name, trees in sorted(self.ring_trees.items())}
        model = RingModel([judge for name, judge in judges.items() if name.startswith("hindsight")])
        model = model._replace(affinity=judges.get("affinity", model.affinity))
        return model if self.gives_probability else model._replace(even_odds=self.thresholds.step_up)


class _StoredFusion(msgspec.Struct):
    bias: float
    curves: list[Curve]
    tree_codes: list[str]
    calibrated: bool
    thresholds: Thresholds
    traffic_codes: list[str]


class _Manifest(msgspec.Struct):
    format: int
    card: dict[str, Any]
    fusions: dict[str, _StoredFusion]
    behavior: Learned
    behavior_networks: list[str]
    networks: int
    ring_trees: list[str]
    surrogate: Surrogate | None


def versions(home: Home) -> list[str]:
    names = (path.name for path in home.folder("models").iterdir())
    return sorted((name for name in names if re.fullmatch(r"v\d+", name)), key=lambda name: int(name[1:]))


def note_lost(home: Home, lost: Iterable[str]) -> None:
    """Past decisions name these versions, so no new model may."""
    for version in lost:
        (home.folder("models") / f"{version}.lost").touch()


def save_model(home: Home, model: Model) -> str:
    """Stores it as the next version, whole or not at all, and returns that version's name."""
    groups: dict[str, Any] = {f"gru{at}": network.gru for at, network in enumerate(model.networks)}
    groups |= {f"rings.{name}": trees for name, trees in model.ring_trees.items()}
    fusions = {"payments": model.fusion, "staff": model.staff}
    groups |= {f"trees.{name}": fusion.trees for name, fusion in fusions.items() if fusion.trees}
    groups |= {f"traffic.{name}": fusion.traffic for name, fusion in fusions.items() if fusion.traffic}
    arrays = {f"{g}.{name}": np.ascontiguousarray(a) for g in groups for name, a in groups[g]._asdict().items()}
    files = {f"gnn{at}.onnx": network.onnx for at, network in enumerate(model.networks)}
    files |= {f"{name}.onnx": onnx for name, onnx in model.behavior.networks.items()}
    files[_ARRAYS] = safetensors.numpy.save(arrays)
    manifest = _Manifest(
        format=FORMAT,
        card={**model.card, "stored_at": clock.to_iso(clock.now())},
        fusions={name: msgspec.convert(f, _StoredFusion, from_attributes=True) for name, f in fusions.items()},
        behavior=model.behavior.learned,
        behavior_networks=list(model.behavior.networks),
        networks=len(model.networks),
        ring_trees=list(model.ring_trees),
        surrogate=model.surrogate,
    )
    files[_MANIFEST] = msgspec.json.format(msgspec.json.encode(manifest))
    sums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    files[_CHECKSUMS] = msgspec.json.format(msgspec.json.encode(sums))
    draft = Path(tempfile.mkdtemp(dir=home.folder("models"), prefix="."))
    for name, content in files.items():
        write_private(draft / name, content)
    with hold(home.folder("run") / "versions.lock"):  # the service may be retraining too
        taken = [*versions(home), *(path.stem for path in home.folder("models").glob("v*.lost"))]
        version = f"v{max((int(name[1:]) for name in taken), default=0) + 1}"
        os.rename(draft, draft.with_name(version))
    return version


def load_model(home: Home, version: str) -> Model:
    if version == BASELINE_VERSION:
        return Model()
    if version not in versions(home):
        raise NotFound(f"There is no model {version!r}. This home has: {', '.join(versions(home)) or 'none'}")
    try:
        model = _assembled(version, *_read(home.folder("models") / version))
    except (OSError, ValueError, msgspec.DecodeError, safetensors.SafetensorError) as error:
        raise RingfenceError(f"Model {version} is damaged: {error}") from None
    except KeyError as error:
        raise RingfenceError(f"Model {version} is damaged: it lacks {error}") from None
    if misfit := next(_misfits(model), None):
        raise RingfenceError(f"Model {version} does not fit this release: {misfit} has another shape")
    return model


def _read(folder: Path) -> tuple[_Manifest, dict[str, bytes]]:
    files = {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}
    fields = msgspec.json.decode(files[_MANIFEST], type=dict)
    require_format(f"Model {folder.name}", fields.get("format"), FORMAT)
    sums = msgspec.json.decode(files[_CHECKSUMS], type=dict[str, str])
    for name in (_MANIFEST, *sums):
        if hashlib.sha256(files[name]).hexdigest() != sums.get(name):
            raise ValueError(f"{name} does not match its checksum")
    return msgspec.convert(fields, _Manifest), {name: files[name] for name in sums}


def trees_fit(trees: Trees, inputs: int) -> bool:
    count, depth = len(trees.columns), trees.columns.shape[-1]
    shapes = [(count, depth), (count, depth), (count, 1 << depth, depth), (1,)]
    return [part.shape for part in trees] == shapes and bool(np.isin(trees.columns, range(inputs)).all())


def _misfits(model: Model) -> Iterator[str]:
    """Kernels check no bounds: with such an array they would give wrong scores, or crash."""
    for network in model.networks:
        if [part.shape for part in network.gru] != [(MESSAGE, 3 * WIDTH), (WIDTH, 3 * WIDTH), *[(3 * WIDTH,)] * 2]:
            yield "the graph network's memory"
    for fusion in (model.fusion, model.staff):
        if fusion.trees and not trees_fit(fusion.trees, len(fusion.tree_codes)):
            yield "the meta-learner"
        if (traffic := fusion.traffic) and (traffic.components.shape, traffic.signals.shape[1:]) != (
            (len(traffic.channels), len(GROUPS)),
            (len(fusion.traffic_codes),),
        ):
            yield "its sample of traffic"


def _assembled(version: str, manifest: _Manifest, files: dict[str, bytes]) -> Model:
    arrays = safetensors.numpy.load(files[_ARRAYS])

    def group(kind: Any, prefix: str) -> Any:
        return kind(*(arrays[f"{prefix}.{name}"].copy() for name in kind._fields))

    def fusion(name: str) -> Fusion:
        stored = manifest.fusions[name]
        return Fusion(
            trees=group(Trees, f"trees.{name}") if stored.tree_codes else None,
            traffic=group(Traffic, f"traffic.{name}") if stored.traffic_codes else None,
            **msgspec.structs.asdict(stored),
        )

    return Model(
        version=version,
        fusion=fusion("payments"),
        staff=fusion("staff"),
        behavior=BehaviorModel(manifest.behavior, {name: files[f"{name}.onnx"] for name in manifest.behavior_networks}),
        networks=[
            ExportedNetwork(files[f"gnn{n}.onnx"], group(GruWeights, f"gru{n}")) for n in range(manifest.networks)
        ],
        ring_trees={name: group(Trees, f"rings.{name}") for name in manifest.ring_trees},
        surrogate=manifest.surrogate,
        card=manifest.card,
    )
