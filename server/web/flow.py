"""A case's money as a graph: it flows from left to right, replays in time, and grows where it is clicked."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence, Set
from typing import Any

from ...cases.case_file import CaseFile, money_text
from ...cases.entities import Neighbour
from ...cases.report import flow_of
from ...core import money
from ...graph import drawing
from .charts import Options
from .parts import BLUE, GREY

_LONGEST_CAPTION = 16
_MOST_LABELLED = 30  # edges
_WIDE, _NARROW = 720, 270  # the drawing's width, in pixels, on a desk and on a phone
_LEAST_HEIGHT, _MOST_HEIGHT, _ROW, _WIDEST_COLUMN = 340, 620, 44, 260
_STEP, _CLEARANCE = 110, 55
_MOST_NAMED, _MOST_IN_FILE, _SMALL = 18, 45, 8  # in a fuller column, nodes are small and only the busy ones are named


def _spread(
    places: Mapping[str, tuple[float, float]], arrows: Sequence[drawing.Arrow]
) -> dict[str, tuple[float, float]]:
    """The report's layout, stretched to the page. A cycle is a circle."""
    pairs = {arrow[:2] for arrow in arrows}
    if len(places) > 2 and all(sorted(pair[end] for pair in pairs) == sorted(places) for end in (0, 1)):
        turns = {key: 2 * math.pi * at / len(places) for at, key in enumerate(sorted(places, key=places.__getitem__))}
        return {
            key: (_WIDE * (1 + math.sin(turn)) / 3, _LEAST_HEIGHT * (1 - math.cos(turn)) / 2)
            for key, turn in turns.items()
        }
    columns, tallest = Counter(x for x, _ in places.values()), max((y for _, y in places.values()), default=1)
    height = min(max(_ROW * max(columns.values(), default=0), _LEAST_HEIGHT), _MOST_HEIGHT) - _ROW
    width, order = min(_WIDE / max(len(columns) - 1, 1), _WIDEST_COLUMN), sorted(columns)
    spread = {}
    for row, (key, (x, y)) in enumerate(sorted(places.items(), key=lambda item: item[1])):
        abreast = math.ceil(columns[x] / _MOST_IN_FILE)
        spread[key] = order.index(x) * width + row % abreast * _SMALL * 1.4, y * height / tallest
    return spread


class Flow:
    def __init__(self, case: CaseFile) -> None:
        self._case, (self.dots, self._arrows) = case, flow_of(case)
        places = drawing.layout(self.dots, self._arrows)
        self._places = _spread(places, self._arrows)
        self._further: dict[tuple[str, str], str] = {}
        self._columns = {key: x for key, (x, _) in places.items()}
        sizes, ties = Counter(self._columns.values()), Counter(end for arrow in self._arrows for end in arrow[:2])
        self._crowd = {key for key, x in self._columns.items() if sizes[x] > _MOST_NAMED} - {
            key for key, _ in ties.most_common(3)
        }
        self._order = sorted(sizes)
        self._is_cycle = case.ring is not None and case.ring.shape == "cycle"
        self.height = max(max((y for _, y in self._places.values()), default=0) + _ROW, _LEAST_HEIGHT)

    def expand(self, key: str, neighbours: Sequence[Neighbour]) -> int:
        """Returns how many ties are new."""
        known, before = {arrow[:2] for arrow in self._arrows}, len(self._further)
        for neighbour in neighbours:
            other = f"{neighbour.thing.kind}:{neighbour.thing.id}"
            if other not in self.dots:
                self.dots[other] = drawing.Dot(neighbour.thing.id, neighbour.thing.kind.title())
                self._places[other] = self._free_place(key, neighbour.outgoing)
            if (ends := (key, other) if neighbour.outgoing else (other, key)) not in known:
                self._further[ends] = (
                    "uses" if neighbour.amount is None else money_text(neighbour.amount, neighbour.currency)
                )
        return len(self._further) - before

    def options(self, shown: int, victims: Set[str]) -> Options:
        """With the first `shown` payments made."""
        sums: dict[tuple[str, str], dict[str | None, int]] = defaultdict(lambda: defaultdict(int))
        for arrow, payment in zip(self._arrows[:shown], self._case.payments, strict=False):
            sums[arrow[:2]][payment.currency] += payment.amount_minor or 0
        latest = self._arrows[shown - 1][:2] if 0 < shown < len(self._arrows) else None
        largest, links = max((sum(own.values()) for own in sums.values()), default=0) or 1, []
        for ends, own in sums.items():
            caption = " + ".join(money_text(money.to_float(minor, code), code) for code, minor in own.items())
            look = {
                "width": 1 + 2.5 * math.sqrt(sum(own.values()) / largest),
                "color": BLUE if ends == latest else "#a3aebe",
            }
            links.append(self._link(ends, caption, look, labelled=len(sums) <= _MOST_LABELLED or ends == latest))
        links += [
            self._link(ends, caption, {"color": GREY, "type": "dashed"}, labelled=False)
            for ends, caption in self._further.items()
        ]
        reached = {end for ends in (*sums, *self._further) for end in ends}
        series = {
            "type": "graph",
            "layout": "none",
            "preserveAspect": "contain",
            "roam": True,
            "edgeSymbol": ["none", "arrow"],
            "edgeSymbolSize": 6 if self._crowd else 11,
            "emphasis": {"focus": "adjacency"},
            "label": {
                "show": True,
                "position": "bottom",
                "fontSize": 11,
                "color": "#1a2433",
                "textBorderColor": "#fff",
                "textBorderWidth": 2,
            },
            "data": [self._node(key, victims, key in reached) for key in self.dots],
            "links": links,
        }
        on_phone = {
            "label": series["label"] | {"fontSize": 9},
            "data": [node | {"x": node["x"] * _NARROW / _WIDE} for node in series["data"]],
            "links": [link | {"label": {"show": False}} for link in links],
        }
        return {
            "series": [series | {"left": 40, "right": 40, "top": 20, "bottom": 36}],
            "media": [
                {"query": {"maxWidth": 2 * _NARROW}, "option": {"series": [on_phone]}},
                {"option": {"series": [{name: series[name] for name in on_phone}]}},
            ],
        }

    def role(self, key: str, victims: Set[str]) -> str:
        id, kind = self.dots[key]
        return "victim" if key.startswith("account:") and id in victims else "mule" if kind == "victim" else kind

    def _node(self, key: str, victims: Set[str], reached: bool) -> dict[str, Any]:
        id, role, (x, y) = self.dots[key].caption, self.role(key, victims), self._places[key]
        caption = id if len(id) <= _LONGEST_CAPTION else f"{id[: _LONGEST_CAPTION - 1]}…"
        return {
            "id": key,
            "name": f"{id} ({role.lower()})",
            "x": x,
            "y": y,
            "symbol": "circle" if key.startswith("account:") else "roundRect",
            "symbolSize": _SMALL if key in self._crowd else 30 if role == "collector" else 22 if role.islower() else 15,
            "itemStyle": {"color": drawing.COLOURS.get(role, GREY), "opacity": 1 if reached else 0.25},
            # ECharts would fill in what is in braces.
            "label": {"formatter": caption.replace("{", "{\u200b"), "show": key not in self._crowd},
        }

    def _link(self, ends: tuple[str, str], caption: str, look: dict[str, Any], *, labelled: bool) -> dict[str, Any]:
        straight = "type" in look or self._is_cycle or self._column_of(ends[1]) == self._column_of(ends[0]) + 1
        label = {
            "show": labelled,
            "formatter": caption,
            "fontSize": 10,
            "color": "#44506a",
            "textBorderColor": "#fff",
            "textBorderWidth": 3,
            "distance": 6,
        }
        style = look | {"opacity": 0.4 if self._crowd.intersection(ends) else 0.9, "curveness": 0 if straight else 0.22}
        return {"source": ends[0], "target": ends[1], "name": caption, "label": label, "lineStyle": style}

    def _column_of(self, key: str) -> int:
        return self._order.index(self._columns[key])

    def _free_place(self, near: str, outgoing: bool) -> tuple[float, float]:
        """The nearest one: to the right for a payee, and to the left for a payer."""
        x, y = self._places[near]
        angles = [sign * math.radians(degrees) for degrees in (70, 40, 100, 10, 130) for sign in (1, -1)]
        places = (
            (x + _STEP * ring * math.cos(angle) * (1 if outgoing else -1), y + _STEP * ring * math.sin(angle))
            for ring in itertools.count(1, 0.5)
            for angle in angles
        )
        return next(
            place for place in places if all(math.dist(place, taken) > _CLEARANCE for taken in self._places.values())
        )
