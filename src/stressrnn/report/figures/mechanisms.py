"""Percent changes by operator and measure, in split cells (the paper's Figure 3)."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize

from stressrnn.experiments.data import Analysis, Data, rows
from stressrnn.experiments.mechanisms import DYNAMICS, Mechanisms
from stressrnn.operator_names import CONTROLS
from stressrnn.report.figures import marks, style

_SCALE = ScalarMappable(Normalize(-100, 100, clip=True), style.DIVERGING)
_HALVES = (  # corners, and where the text goes
    (np.array([(0, 0), (1, 0), (0, 1)]), (0.31, 0.27)),
    (np.array([(1, 1), (1, 0), (0, 1)]), (0.69, 0.77)),
)
_WHOLE = ((np.array([(0, 0), (1, 0), (1, 1), (0, 1)]), (0.5, 0.5)),)


def mechanisms(experiment: Mechanisms, data: Data, found: Analysis) -> style.Drawn:
    changes, operators = found.tables["changes"], list(experiment.stress)
    deltas = sorted({min(experiment.deltas), max(experiment.deltas)})
    metrics = list(changes["metric"].unique())
    panels = {"performance": [m for m in metrics if m not in DYNAMICS], "dynamics": list(DYNAMICS)}
    if experiment.kind == "untrained":
        del panels["performance"]
    ratios = [len(columns) for columns in panels.values()]
    size = (4.9 if len(panels) > 1 else 7.2, 0.9 + 0.46 * len(operators))
    figure, axes = style.grid(len(data.groups), len(panels), size, width_ratios=ratios, sharey=True)
    for row, group in zip(axes, data.groups, strict=True):
        for ax, (title, columns) in zip(row, panels.items(), strict=True):
            _cells(ax, rows(changes, group=group), operators, columns, deltas)
            ax.set_title(f"{style.short(group, 20)}: {title}")
    bar = figure.colorbar(_SCALE, ax=axes, shrink=0.8 if len(operators) < 4 else 0.5, extend="both")
    bar.set_label("Median change from baseline (%)")
    style.letter(axes.flat)
    split = (
        f"upper left at {deltas[0]:g}, lower right at {deltas[-1]:g}"
        if deltas[1:]
        else f"at {deltas[0]:g}"
    )
    return figure, (
        f"Median percent change from each network's own baseline: {split}. Bold numbers have "
        f"q < 0.05, and grey cells are undefined. {style.sizes(data)}"
    )


def _cells(
    ax: Axes, changes: pd.DataFrame, operators: list[str], metrics: list[str], deltas: list[float]
) -> None:
    by: Any = changes.set_index(["stress", "metric", "delta"]).to_dict("index")
    shapes, colours, parts = [], [], _HALVES if deltas[1:] else _WHOLE
    for y, operator in enumerate(operators):
        for x, metric in enumerate(metrics):
            for delta, (corners, (dx, dy)) in zip(deltas, parts, strict=True):
                cell = by[operator, metric, delta]
                value = cell["median"]
                shapes.append(corners + np.array([x, y]))
                colours.append(style.DIVERGING((np.clip(value, -100, 100) + 100) / 200))
                marks.in_cell(
                    ax, x + dx, y + dy, _text(value), 7, abs(value) > 65, cell["q"] < 0.05
                )
    ax.add_collection(
        PolyCollection(shapes, facecolors=colours, edgecolors="white", linewidths=0.8)
    )
    for y in range(1, len(operators)):
        if (operators[y] in CONTROLS) != (operators[y - 1] in CONTROLS):
            ax.axhline(y, color=style.BLACK, linestyle="--", linewidth=1)
    ax.set_xticks(np.arange(len(metrics)) + 0.5, metrics, size=8)
    ax.set_yticks(np.arange(len(operators)) + 0.5, list(map(style.short, operators)))
    ax.set(xlim=(0, len(metrics)), ylim=(len(operators), 0))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)


def _text(value: float) -> str:
    if np.isnan(value):
        return ""
    if abs(value) > 100:
        return ">100" if value > 0 else "<-100"
    return f"{round(value):+d}".replace("+0", "0")
