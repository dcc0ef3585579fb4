"""A Bayesian network drawn in layers, parents above children. Long edges get a lane of their own in each layer."""

import textwrap
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import pairwise

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
from matplotlib.path import Path

from vbiopsy.apps.outcomes.network.model import BayesianNetwork, Node
from vbiopsy.report.colors import BLUE, GRAY, INK, RED
from vbiopsy.report.style import new_figure, styled
from vbiopsy.report.words import marked, short_name

# In inches.
BOX_WIDTH, BOX_HEIGHT, LANE_WIDTH, GAP, LAYER_STEP = 1.6, 0.62, 0.1, 0.16, 1.15
_LINE_CHARACTERS = 20
_SWEEPS = 8


@dataclass(frozen=True)
class Layout:
    """Places below the number of nodes are nodes; the others are points on long edges."""

    x: np.ndarray
    layer: np.ndarray
    routes: dict[tuple[int, int], list[int]]


def lay_out(parents: Sequence[Sequence[int]]) -> Layout:
    layer = _layers(parents)
    routes = {}
    for child, own in enumerate(parents):
        for parent in own:
            crossed = range(layer[parent] + 1, layer[child])
            routes[parent, child] = [parent, *range(len(layer), len(layer) + len(crossed)), child]
            layer += crossed
    linked = np.eye(len(layer)) * 0.25
    for upper, lower in (step for route in routes.values() for step in pairwise(route)):
        linked[upper, lower] = linked[lower, upper] = 1
    layers = np.array(layer)
    x = np.arange(len(layer)) * 1e-3
    widths = np.where(np.arange(len(layer)) < len(parents), BOX_WIDTH, LANE_WIDTH) + GAP
    for level in [*range(max(layer) + 1), *range(max(layer), -1, -1)] * _SWEEPS:
        places = np.flatnonzero(layers == level)
        wanted = linked[places] @ x / linked[places].sum(axis=1)
        places = places[np.argsort(wanted, kind="stable")]
        packed = np.cumsum(widths[places]) - widths[places] / 2
        x[places] = packed - packed.mean() + wanted.mean()
    return Layout(x, layers, routes)


def _layers(parents: Sequence[Sequence[int]]) -> list[int]:
    """The outcome is alone at the bottom, and a root lies just above its highest child."""
    layer = [0] * len(parents)
    for child in TopologicalSorter(dict(enumerate(parents))).static_order():
        layer[child] = max((layer[parent] + 1 for parent in parents[child]), default=0)
    layer[-1] = max(layer[:-1], default=-1) + 1
    for root in (node for node, own in enumerate(parents[:-1]) if not own):
        layer[root] = min((layer[child] for child, own in enumerate(parents) if root in own), default=1) - 1
    return layer


@styled()
def network_figure(
    network: BayesianNetwork, edges: pd.DataFrame, scores: Collection[str], failed: Collection[str] = ()
) -> Figure:
    layout = lay_out([node.parents for node in network.nodes])
    y = -layout.layer * LAYER_STEP
    margin = BOX_WIDTH / 2 + 0.1
    left, right, bottom, top = layout.x.min() - margin, layout.x.max() + margin, y.min() - 0.4, 0.4
    figure, plot = new_figure(right - left, top - bottom)
    plot.set(xlim=(left, right), ylim=(bottom, top))
    plot.set_axis_off()
    for place, node in enumerate(network.nodes):
        color = RED if node is network.nodes[-1] else BLUE if node.name in scores else GRAY
        _draw_node(plot, node, marked(node.name, failed), layout.x[place], y[place], color)
    found = edges.set_index(["parent", "child"])
    for (parent, child), route in layout.routes.items():
        edge = found.loc[network.nodes[parent].name, network.nodes[child].name]
        x = layout.x[route]
        # An edge leaves and enters a box on the side that it is bound for, so that arrowheads stay apart.
        x[[0, -1]] += 0.4 * BOX_WIDTH * np.tanh((x[[1, -2]] - x[[0, -1]]) / (1.5 * BOX_WIDTH))
        width = 0.7 + 0.3 * np.log1p(max(edge["aic_gain"], 0))
        style = {"color": INK, "linestyle": "-"} if edge["strong"] else {"color": GRAY, "linestyle": (0, (3, 2))}
        plot.add_patch(FancyArrowPatch(path=_curve(x, y[route]), arrowstyle="-", linewidth=width, **style))
        tip = y[child] + BOX_HEIGHT / 2
        plot.fill([x[-1] - 0.05, x[-1] + 0.05, x[-1]], [tip + 0.11, tip + 0.11, tip], color=style["color"], linewidth=0)
    return figure


def _draw_node(plot: Axes, node: Node, title: str, x: float, y: float, color: str) -> None:
    corner = x - BOX_WIDTH / 2, y - BOX_HEIGHT / 2
    shape = "round,pad=0,rounding_size=0.08"
    plot.add_patch(FancyBboxPatch(corner, BOX_WIDTH, BOX_HEIGHT, shape, facecolor=(color, 0.12), edgecolor=color))
    lines = textwrap.wrap(title.replace("_", " "), _LINE_CHARACTERS)
    name = "\n".join(lines if len(lines) <= 2 else [f"{lines[0]}…", " ".join(lines)[-_LINE_CHARACTERS:]])
    plot.text(x, y + 0.08, name, ha="center", va="center", fontsize=7.5, fontweight="bold")
    plot.text(x, y - 0.19, short_name(" | ".join(node.states), 30), ha="center", va="center", fontsize=6.5)


def _curve(x: np.ndarray, y: np.ndarray) -> Path:
    """Straight down through each layer, and bending only between layers, where there are no boxes."""
    half = BOX_HEIGHT / 2
    points = [(x[0], y[0] - half)]
    codes = [Path.MOVETO]
    for step in range(1, len(x)):
        last = step == len(x) - 1
        start = y[step - 1] - half
        end = y[step] + half + (0.1 if last else 0)
        points += [(x[step - 1], (start + end) / 2), (x[step], (start + end) / 2), (x[step], end)]
        codes += [Path.CURVE4] * 3
        if not last:
            points.append((x[step], y[step] - half))
            codes.append(Path.LINETO)
    return Path(points, codes)
