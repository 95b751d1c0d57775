"""The one style of every figure, in the colour-blind-safe palette of Okabe and Ito (2008)."""

import itertools
import string
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from stressrnn.experiments.data import Data
from stressrnn.experiments.design import NONE, Condition

Drawn = tuple[Figure, str]
"""A figure and its caption."""

BLUE, ORANGE, GREEN = "#0072B2", "#E69F00", "#009E73"
PINK, SKY, RED = "#CC79A7", "#56B4E9", "#D55E00"
GREY, BLACK, SHADE = "#8a8f96", "#222222", "#eef2f6"
PALETTE = (BLUE, ORANGE, GREEN, PINK, SKY, RED, BLACK)
DIVERGING = LinearSegmentedColormap.from_list("change", [BLUE, "white", RED]).with_extremes(
    bad="#dddddd"
)
_DASHES = ("-", "--", ":", "-.")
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
    text = str(name)
    return text if len(text) <= width else f"{text[: width - 1]}\N{HORIZONTAL ELLIPSIS}"


def condition(stress: str, delta: float) -> str:
    return "Unstressed" if stress == NONE else f"{short(stress)} at {delta:g}"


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


def dashed(conditions: Iterable[Condition]) -> list[tuple[dict[str, Any], str]]:
    """Each condition's labels, with the dashes of its lines."""
    return list(zip((c.labels() for c in conditions), itertools.cycle(_DASHES)))


def dash_entries(
    lines: list[tuple[dict[str, Any], str]], colour: str = BLACK
) -> dict[str, dict[str, Any]]:
    return {condition(**labels): {"color": colour, "linestyle": dashes} for labels, dashes in lines}


def finite(values: Any) -> np.ndarray:
    array = np.asarray(values, float)
    return np.where(np.isfinite(array) & (np.abs(array) < 1e30), array, np.nan)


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
