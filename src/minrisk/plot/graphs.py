"""A network or influence diagram, drawn in layers."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import PolyCollection
from matplotlib.patches import FancyBboxPatch, PathPatch, Polygon
from matplotlib.path import Path
from matplotlib.text import Text

from minrisk.core.base.arrays import Floats
from minrisk.core.base.errors import TooLargeError
from minrisk.core.base.labels import Name
from minrisk.networks.inference.structure import Evidence, Likelihoods
from minrisk.networks.influence import InfluenceDiagram
from minrisk.networks.network import Network
from minrisk.plot import canvas
from minrisk.plot.beliefs import FILLS, Card, arc_width, cards_of
from minrisk.plot.layers import layered_layout
from minrisk.plot.lettering import height_of, percent, typed, width_of, wrapped
from minrisk.plot.palette import INK, MUTED, tint
from minrisk.plot.spread import check_drawable

_MOST_NODES = 300
# The drawing's unit is the point, at its natural size.
_TITLE, _STATE = 9.5, 8.0
_PAD, _BAR, _SHARE, _TIP = 5.0, 30.0, 34.0, 9.0
_BOLD = 1.15  # How much wider bold letters are.


def network(
    network: Network | InfluenceDiagram,
    evidence: Evidence | None = None,
    *,
    likelihoods: Likelihoods | None = None,
    target: Name | None = None,
    bars: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """A network or influence diagram in layers, with posterior bars in the nodes and the findings marked.

    In a diagram, decisions are square and utilities pointed, and dashed arrows show what a decision knows.
    Its bars and expected utilities are those under the best policies. A continuous node shows its mean ± sd.
    Arcs that have a bootstrap strength are as wide as they are sure, and dotted below one half.

    Parameters
    ----------
    evidence, likelihoods
        The findings, as for `Network.query`.
    target
        A node whose states are classes, and get their colours.
    bars
        If False, only the graph is drawn, and nothing is inferred.
    """
    check_drawable(network, Network | InfluenceDiagram, "a Network or an InfluenceDiagram")
    if len(network.nodes) > _MOST_NODES:
        raise TooLargeError(
            f"There are {len(network.nodes):,} nodes, and a figure holds at most {_MOST_NODES}. "
            "Give the text of plot.dot to Graphviz instead."
        )
    return draw_cards(cards_of(network, evidence, likelihoods, target, bars=bars), ax)


def draw_cards(cards: Mapping[Name, Card], ax: Axes | None) -> Axes:
    """Each card below its parents, with an arrow from each of them."""
    boxes, position = list(map(_Box.of, cards.values())), {name: index for index, name in enumerate(cards)}
    edges = [(position[parent], position[name]) for name, card in cards.items() for parent in card.parents]
    layout = layered_layout(np.array([box.size for box in boxes]), edges)
    ax, size = canvas.styled_axes(ax), layout.size + 8
    canvas.resize(ax, width=size[0] + 6, height=size[1] + 6)
    ax.set(xlim=(-4, size[0] - 4), ylim=(size[1] - 4, -4), aspect="equal")
    ax.set_axis_off()
    names = list(cards)
    for (parent, child), route in layout.routes.items():
        card = boxes[child].card
        _arrow(
            ax,
            route,
            card.strengths.get(names[parent]),
            dashed=card.kind == "decision" and not card.condition,
        )
    for box, corner in zip(boxes, layout.corners, strict=True):
        box.draw(ax, corner)
    return ax


class _ScaledText(Text):
    """Text whose size is in the drawing's units, so that it fits its box on axes of any size."""

    def __init__(self, x: float, y: float, text: str, size: float, colour: str = INK, **style: Any) -> None:
        super().__init__(x, y, text, va="center", zorder=4, **typed(text, size, colour), **style)
        self._natural_size = size
        self.set_in_layout(False)

    def draw(self, renderer: RendererBase) -> None:
        assert self.axes is not None
        scale = self.axes.bbox.width / np.ptp(self.axes.get_xlim()) * canvas.POINTS / self.axes.figure.dpi
        self.get_fontproperties().set_size(round(self._natural_size * scale, 1))
        super().draw(renderer)


@dataclass(frozen=True, eq=False)
class _Box:
    """A card with its texts wrapped and measured."""

    card: Card
    title: str
    states: list[str]
    remark: str
    condition: str
    size: Floats

    @classmethod
    def of(cls, card: Card) -> "_Box":
        states = [wrapped(state, 110, _STATE) for state, _, _ in card.bars]
        width = max((width_of(state, _STATE) * 1.05 + 5 + _BAR + _SHARE for state in states), default=30)
        title = wrapped(card.title, max(width, 130) / _BOLD, _TITLE)
        remark = wrapped(card.remark, 130, _STATE)
        width = max(width, _BOLD * width_of(title, _TITLE), width_of(remark, _STATE))
        body = sum(height_of(text, _STATE) + 1 for text in [*states, remark] if text)
        height = height_of(title, _TITLE) + 6 + (body + 5 if body else 0)
        width += 2 * (_PAD + _TIP * (card.kind == "utility"))
        if condition := wrapped(card.condition, max(width, 100), _STATE):
            width, height = max(width, width_of(condition, _STATE)), height + height_of(condition, _STATE) + 3
        return cls(card, title, states, remark, condition, np.array([width, height]))

    def draw(self, ax: Axes, corner: Floats) -> None:
        (left, top), (width, height), card = corner, self.size, self.card
        if self.condition:
            above = height_of(self.condition, _STATE) + 3
            ax.add_artist(_ScaledText(left + width / 2, top + above / 2, self.condition, _STATE, ha="center"))
            top += above
        heading = height_of(self.title, _TITLE) + 6
        outline = self._outline(np.array([left, top]), height - (top - corner[1]))
        outline.set(fc=FILLS[card.kind], ec=INK if card.found else MUTED, lw=1.6 if card.found else 0.8)
        outline.set(zorder=2, gid="finding" if card.found else card.kind)
        ax.add_artist(outline)
        if card.found:
            band = Polygon(_rectangle(left, top, width, heading), fc=INK, lw=0, zorder=3)
            ax.add_artist(band).set_clip_path(outline)
        colour, x, y = "white" if card.found else INK, left + width / 2, top + heading / 2 + 0.5
        ax.add_artist(_ScaledText(x, y, self.title, _TITLE, colour, ha="center", weight="bold"))
        y = self._draw_bars(ax, left, top + heading + 2)
        if self.remark:
            middle = y + height_of(self.remark, _STATE) / 2
            ax.add_artist(_ScaledText(x, middle, self.remark, _STATE, ha="center"))

    def _outline(self, corner: Floats, height: float) -> FancyBboxPatch | Polygon:
        width = self.size[0]
        if self.card.kind == "chance":
            return FancyBboxPatch(tuple(corner), width, height, "round,pad=0,rounding_size=6")
        tip = _TIP * (self.card.kind == "utility")
        x, y = [tip, width - tip, width, width - tip, tip, 0], np.array([0, 0, 0.5, 1, 1, 0.5]) * height
        return Polygon(corner + np.c_[x, y])

    def _draw_bars(self, ax: Axes, left: float, y: float) -> float:
        """Gives the y below the last bar."""
        right, shapes, colours = left + self.size[0] - _PAD, [], []
        for state, (_, share, colour) in zip(self.states, self.card.bars, strict=True):
            middle = y + (height_of(state, _STATE) + 1) / 2
            ax.add_artist(_ScaledText(left + _PAD, middle, state, _STATE))
            ax.add_artist(_ScaledText(right, middle, percent(share), _STATE - 0.5, ha="right"))
            shapes += [_rectangle(right - _SHARE - _BAR, middle - 3.8, _BAR * part, 7) for part in (1, share)]
            colours += [tint(MUTED, 0.14), colour]
            y += height_of(state, _STATE) + 1
        if shapes:
            ax.add_collection(PolyCollection(shapes, fc=colours, lw=0, zorder=3, gid="bars"), autolim=False)
        return y


def _rectangle(left: float, top: float, width: float, height: float) -> Floats:
    return np.array([[left, top], [left + width, top], [left + width, top + height], [left, top + height]])


def _arrow(ax: Axes, route: Floats, strength: float | None, *, dashed: bool) -> None:
    """An edge that swings from each place on its route to the next, and ends in a head."""
    places = np.r_[route[:-1], [route[-1] - (0, 6)]]
    curve = [places[0]]
    for start, end in itertools.pairwise(places):
        middle = (start[1] + end[1]) / 2
        curve += [(start[0], middle), (end[0], middle), end]
    path = Path(np.array(curve), [Path.MOVETO] + [Path.CURVE4] * (len(curve) - 1))
    line = PathPatch(path, fill=False, ec=MUTED, lw=0.9, ls="--" if dashed else "-", gid="edge")
    if strength is not None:
        line.set(lw=arc_width(strength), ls=":" if strength < 0.5 else "-")
    ax.add_artist(line)
    ax.add_artist(Polygon(route[-1] + np.array([[0, 0], [-2.8, -6.5], [2.8, -6.5]]), fc=MUTED, lw=0))
