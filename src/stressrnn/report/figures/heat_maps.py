"""Percent changes by operator and measure, in split cells (the paper's Figure 3)."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.patches import Rectangle

from stressrnn.experiments.data import Analysis, Data, rows
from stressrnn.experiments.mechanisms import DYNAMICS, Mechanisms
from stressrnn.report.figures import style
from stressrnn.stress import CONTROLS

DIVERGING = LinearSegmentedColormap.from_list(
    "change", [style.BLUE, "white", style.RED]
).with_extremes(bad="#dddddd")
_SCALE = ScalarMappable(Normalize(-100, 100, clip=True), DIVERGING)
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
    shapes, colours = [], []
    for y, operator in enumerate(operators):
        for x, metric in enumerate(metrics):
            for delta, (corners, (dx, dy)) in zip(
                deltas, _HALVES if deltas[1:] else _WHOLE, strict=True
            ):
                cell = by[operator, metric, delta]
                value = cell["median"]
                shapes.append(corners + np.array([x, y]))
                colours.append(DIVERGING((np.clip(value, -100, 100) + 100) / 200))
                ink, weight = (
                    "white" if abs(value) > 65 else "black",
                    "bold" if cell["q"] < 0.05 else "normal",
                )
                ax.text(
                    x + dx,
                    y + dy,
                    _text(value),
                    ha="center",
                    va="center",
                    size=7,
                    color=ink,
                    weight=weight,
                    in_layout=False,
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
    return (
        ">100"
        if value > 100
        else "<-100"
        if value < -100
        else f"{round(value):+d}".replace("+0", "0")
    )


def specificity(experiment: Any, data: Data, found: Analysis) -> style.Drawn:
    names = ["none", *experiment.stress]
    means = found.tables["matrix"].pivot(index="trained_under", columns="stress", values="mean")
    figure, [[ax]] = style.grid(1, 1, (2.6 + 0.55 * len(names), 1.4 + 0.42 * len(names)))
    scale = ScalarMappable(Normalize(data.chance, 1), "cividis")
    _numbers(
        ax, means.loc[names, names], scale, "{:.2f}", lambda value: value < (1 + data.chance) / 2
    )
    for k in range(1, len(names)):
        ax.add_patch(
            Rectangle((k - 0.5, k - 0.5), 1, 1, fill=False, edgecolor=style.RED, linewidth=1.6)
        )
    ax.set_xticks(range(len(names)), list(map(style.short, names)), rotation=35, ha="right")
    ax.set(xlabel=f"Tested under (magnitude {experiment.delta:g})", ylabel="Trained under")
    figure.colorbar(scale, ax=ax, label=style.label("accuracy"), extend="min")
    return (
        figure,
        f"Mean accuracy. Outlined cells are each cohort's own operator. {style.sizes(data)}",
    )


def combinations(experiment: Any, data: Data, found: Analysis) -> style.Drawn:
    shown = [
        (group, *pair)
        for group in data.groups
        for pair in (("accuracy", "sum"), ("r_e", "product"))
    ]
    figure, axes = style.grid(len(experiment.partners), len(shown), (2.55, 2.3))
    scale = ScalarMappable(Normalize(-40, 40), DIVERGING)
    for row, partner in zip(axes, experiment.partners, strict=True):
        for ax, (group, metric, null) in zip(row, shown, strict=True):
            table = rows(
                found.tables["interactions"],
                group=group,
                partner=partner,
                metric=metric,
                beyond=null,
            )
            mean, q = (
                table.pivot(index="second_delta", columns="delta", values=v)[::-1]
                for v in ("mean", "q")
            )
            _numbers(
                ax, mean, scale, "{:+.1f}", lambda value: abs(value) > 28, (q < 0.05).to_numpy()
            )
            ax.set(
                title=f"{style.short(group, 14)}: {metric}", xlabel=style.short(experiment.stress)
            )
        row[0].set_ylabel(style.short(partner))
    figure.colorbar(scale, ax=axes, label="Interaction (%)", shrink=0.7, extend="both")
    return figure, (
        "Mean interaction by the two magnitudes: accuracy beyond the sum of the single "
        "changes, and "
        "r_e beyond their product. A positive number means that two falls together do less than "
        f"expected. Bold numbers have q < 0.05. {style.sizes(data)}"
    )


def _numbers(
    ax: Axes,
    table: pd.DataFrame,
    scale: Any,
    text: str,
    dark: Callable[[float], bool],
    bold: Any = False,
) -> None:
    values = style.finite(table)
    ax.imshow(values, cmap=scale.cmap, norm=scale.norm, aspect="auto")
    for (y, x), value in np.ndenumerate(values):
        weight = "bold" if np.broadcast_to(bold, values.shape)[y, x] else "normal"
        shown = (
            "" if np.isnan(value) else text.format(value) if abs(value) < 1000 else f"{value:+.0e}"
        )
        ax.text(
            x,
            y,
            shown,
            ha="center",
            va="center",
            size=8,
            weight=weight,
            color="white" if dark(value) else "black",
        )
    ax.set_xticks(range(table.shape[1]), list(map(style.short, table.columns)))
    ax.set_yticks(range(len(table)), list(map(style.short, table.index)))
    ax.spines[:].set_visible(False)


def shares(ax: Axes, percent: pd.DataFrame) -> None:
    _numbers(
        ax, percent, ScalarMappable(Normalize(0, 130), "Blues"), "{:.0f}", lambda value: value > 75
    )
    ax.tick_params("x", labelrotation=45)
