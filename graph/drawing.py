"""Draws a small graph as SVG, with the money flowing from left to right."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from html import escape
from statistics import fmean
from typing import NamedTuple

COLOURS = {
    "victim": "#2f7ed8",
    "mule": "#e8890c",
    "collector": "#c8302b",
    "cash_out": "#7b3fa0",
    "Account": "#5b6b7c",
    "Merchant": "#2c9463",
    "Ring": "#c8302b",
}
OTHER_COLOUR = "#9aa5b1"
_COLUMN, _ROW, _RADIUS, _MARGIN = 170, 54, 10, 70
_LONGEST_CAPTION, _SWEEPS = 22, 3


class Dot(NamedTuple):
    caption: str
    kind: str  # a role or a label


class Arrow(NamedTuple):
    source: str
    target: str
    caption: str = ""


def layout(dots: Mapping[str, Dot], arrows: Sequence[Arrow]) -> dict[str, tuple[float, float]]:
    """Arrows come in time order. A node stands one column after the first node that pointed at it."""
    depths: dict[str, int] = {}
    for source, target, _ in arrows:
        depths.setdefault(source, depths.get(target, 1) - 1)
        depths.setdefault(target, depths[source] + 1)
    columns: dict[int, list[str]] = defaultdict(list)
    for id in {**depths, **dots}:
        columns[depths.get(id, 0)].append(id)
    ties: dict[str, list[str]] = defaultdict(list)
    for source, target, _ in arrows:
        ties[source].append(target)
        ties[target].append(source)
    height, places = _ROW * max(map(len, columns.values()), default=0), dict[str, tuple[float, float]]()
    for _ in range(_SWEEPS):  # each moves a node nearer to those that it is tied to
        for column, (_, ids) in enumerate(sorted(columns.items())):
            ids.sort(key=lambda id: fmean([places[tie][1] for tie in ties[id] if tie in places] or [0]))
            places |= {id: (_MARGIN + column * _COLUMN, height * (row + 0.5) / len(ids)) for row, id in enumerate(ids)}
    return places


def draw(dots: Mapping[str, Dot], arrows: Sequence[Arrow]) -> str:
    places = layout(dots, arrows)
    width, height = (max((place[axis] for place in places.values()), default=0) + _MARGIN for axis in (0, 1))
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:.0f} {height:.0f}" width="{width:.0f}" role="img"'
        ' font-family="system-ui, sans-serif" font-size="11" text-anchor="middle"'
        ' style="max-width:100%;background:#fff">'
        '<marker id="tip" viewBox="0 0 8 8" refX="19" refY="4" markerWidth="8" markerHeight="8" orient="auto"'
        ' markerUnits="userSpaceOnUse"><path d="M0 0 8 4 0 8z" fill="#7b8794"/></marker>'
    ]
    captions: dict[tuple[str, str], list[str]] = defaultdict(list)
    for source, target, caption in arrows:
        captions[source, target].append(caption)
    for (source, target), texts in captions.items():
        (x1, y1), (x2, y2) = places[source], places[target]
        # An arrow that is not to the next column bows, to keep clear of what lies between.
        bow = 0 if x2 - x1 == _COLUMN else 70
        cx, cy = (x1 + x2) / 2 + bow * (x1 == x2), (y1 + y2) / 2 + bow * (x1 != x2)
        text = texts[0] if len(set(texts)) == 1 and len(texts) < 2 else " + ".join(texts[:2]) + " …" * (len(texts) > 2)
        parts.append(
            f'<path d="M{x1} {y1}Q{cx} {cy} {x2} {y2}" fill="none" stroke="#b4bec8" marker-end="url(#tip)"/>'
            f'<text x="{(x1 + 2 * cx + x2) / 4}" y="{(y1 + 2 * cy + y2) / 4 - 3}" fill="#52606d" stroke="#fff"'
            f' stroke-width="3" paint-order="stroke" font-size="10">{escape(text)}</text>'
        )
    for id, (caption, kind) in dots.items():
        x, y = places[id]
        short = caption if len(caption) <= _LONGEST_CAPTION else f"{caption[: _LONGEST_CAPTION - 1]}…"
        parts.append(
            f'<circle cx="{x}" cy="{y}" r="{_RADIUS}" fill="{COLOURS.get(kind, OTHER_COLOUR)}">'
            f'<title>{escape(f"{caption} ({kind})")}</title></circle><text x="{x}" y="{y + 23}">{escape(short)}</text>'
        )
    return "".join(parts) + "</svg>"


def as_mermaid(dots: Mapping[str, Dot], arrows: Sequence[Arrow]) -> str:
    """The same drawing, for Markdown."""

    def quoted(text: str) -> str:
        return '"' + re.sub(r"[^\w ,.()-]|_", lambda found: f"#{ord(found[0])};", text) + '"'

    names = {id: f"n{place}" for place, id in enumerate(dots)}
    lines = [f"  {names[id]}({quoted(f'{caption} ({kind})')})" for id, (caption, kind) in dots.items()]
    lines += [f"  {names[source]} -->|{quoted(caption)}| {names[target]}" for source, target, caption in arrows]
    return "\n".join(["flowchart LR", *lines])
