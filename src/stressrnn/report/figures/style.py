"""The one style of every figure, in the colour-blind-safe palette of Okabe and Ito (2008)."""

import itertools
import string
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from stressrnn.experiments.data import Data, describe

Drawn = tuple[Figure, str]
"""A figure and its caption."""

BLUE, ORANGE, GREEN, PINK, SKY, RED = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#D55E00",
)
GREY, BLACK, SHADE = "#8a8f96", "#222222", "#eef2f6"
PALETTE = (BLUE, ORANGE, GREEN, PINK, SKY, RED, BLACK)
DASHES = ("-", "--", ":", "-.")
DOTS = "Each dot is a network, and black marks are means with SEMs."

SETTINGS: Any = {
    "backend": "agg",
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "lines.linewidth": 1.6,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # users' names stay text
}

_LABELS = {
    "accuracy": "Accuracy (share correct)",
    "angular_error": "Angular error (degrees)",
    "drift": "Drift (degrees/s)",
    "r_e": "E rate (a.u.)",
    "h_e_to_e": "E to E drive (a.u.)",
    "h_i_to_e": "I to E drive (a.u.)",
    "ei_ratio": "E/I drive ratio",
    "displacement": "Displacement (rate units)",
    "rho": "Variance in subspace (share)",
    "density": "Density (share of pairs)",
    "reciprocity": "Reciprocity (share of weight)",
}


def label(metric: str) -> str:
    return _LABELS.get(metric, short(metric))


def short(name: object, width: int = 28) -> str:
    return (
        name if len(name := str(name)) <= width else f"{name[: width - 1]}\N{HORIZONTAL ELLIPSIS}"
    )


def condition(stress: str, delta: float) -> str:
    return "Unstressed" if stress == "none" else f"{short(stress)} at {delta:g}"


def colours(groups: Iterable[str]) -> dict[str, str]:
    """Naive is always blue, and resilient always orange."""
    groups = list(groups)
    fixed = {"naive": BLUE, "resilient": ORANGE, "untrained": GREY}
    free = itertools.cycle([c for c in PALETTE if c not in map(fixed.get, groups)])
    return {group: fixed.get(group) or next(free) for group in groups}


def grid(rows: int, columns: int, size: tuple[float, float] = (3.3, 2.7), **options: Any) -> Any:
    """A figure and its two-dimensional array of axes. `size` is that of one panel."""
    figure = Figure((size[0] * columns + 0.4, size[1] * rows + 0.4), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def letter(axes: Iterable[Axes]) -> None:
    for mark, ax in zip(string.ascii_lowercase, axes, strict=False):
        ax.set_title(f"({mark}) {ax.get_title(loc='left')}", loc="left")


def legend(figure: Figure, entries: Mapping[str, Mapping[str, Any]]) -> None:
    """One legend under the figure, from each entry's line properties."""
    handles = [Line2D([], [], **properties) for properties in entries.values()]
    columns = max(1, min(len(entries), int(figure.get_figwidth() / 1.6)))
    shown = figure.legend(handles, ["."] * len(handles), loc="outside lower center", ncols=columns)
    for text, name in zip(shown.get_texts(), entries, strict=True):
        text.set_text(short(name))  # given directly, a name that starts with _ would be dropped


def group_entries(groups: Iterable[str]) -> dict[str, dict[str, Any]]:
    return {group: {"color": colour} for group, colour in colours(groups).items()}


def finite(values: Any) -> np.ndarray:
    array = np.asarray(values, float)
    return np.where(np.isfinite(array) & (np.abs(array) < 1e30), array, np.nan)


def band(ax: Axes, x: Sequence[float], mean: Any, sem: Any, colour: str, **line: Any) -> None:
    mean, sem = finite(mean), finite(sem)
    ax.fill_between(x, mean - sem, mean + sem, color=colour, alpha=0.2, linewidth=0)
    ax.plot(x, mean, color=colour, marker="o", **line)


def curve(ax: Axes, samples: Mapping[float, pd.Series], colour: str, **line: Any) -> None:
    """The mean and SEM over networks at each x."""
    x = sorted(samples)
    found = [describe(samples[at]) for at in x]
    band(ax, x, [each["mean"] for each in found], [each["sem"] for each in found], colour, **line)


def dots(
    ax: Axes, samples: Mapping[str, Mapping[str, pd.Series]], colour: Mapping[str, str]
) -> None:
    """Each network as a dot, with the mean and SEM in black: `samples[category][group]`."""
    rng, hidden = np.random.default_rng(0), 0
    for position, by_group in enumerate(samples.values()):
        width = 0.8 / max(len(by_group), 1)
        for k, (group, values) in enumerate(by_group.items()):
            x, y = position + (k + 0.5) * width - 0.4, finite(values)
            hidden += int(np.isnan(y).sum())
            jitter = rng.uniform(-0.3, 0.3, len(y)) * width
            ax.plot(
                x + jitter,
                y,
                "o",
                color=colour[group],
                alpha=0.65,
                mew=0,
                ms=4,
                rasterized=len(y) > 500,
            )
            found = describe(values)
            ax.errorbar(
                x, finite(found["mean"]), finite(found["sem"]), fmt="_", color=BLACK, ms=9, lw=1.1
            )
    names = [textwrap.fill(short(name, 40), 14) for name in samples]
    ax.set_xticks(range(len(samples)), names)
    ax.set_xlim(-0.6, len(samples) - 0.4)
    if hidden:
        remark(ax, f"{hidden} undefined or infinite, not drawn")


def remark(ax: Axes, text: str) -> None:
    ax.annotate(
        text, (0.5, 0.99), xycoords="axes fraction", ha="center", va="top", size=7.5, color=RED
    )


def reference_lines(ax: Axes, data: Data) -> dict[str, dict[str, Any]]:
    """Draw chance, and the accuracy that needs no memory. Returns their legend entries."""
    entries: dict[str, dict[str, Any]] = {}
    for name, level, dashes in (("chance", data.chance, ":"), ("no memory", data.memoryless, "-.")):
        if level is not None:
            entries[name] = {"color": GREY, "linestyle": dashes, "linewidth": 1}
            ax.axhline(level, zorder=1, **entries[name])
    return entries


def zero_line(ax: Axes) -> None:
    ax.axhline(0, color=GREY, linewidth=0.8, zorder=1)


def log_axis(ax: Axes, which: str) -> None:
    ax.set(**{f"{which}scale": "log"})
    axis = getattr(ax, f"{which}axis")
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def sizes(data: Data) -> str:
    """The end of a caption."""
    counts = data.metrics.groupby("group", observed=True, sort=False)["network"].nunique()
    return "Networks: " + ", ".join(f"{n} {group}" for group, n in counts.items()) + "."
