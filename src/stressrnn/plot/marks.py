"""What figures draw with: dots, curves, reference lines and cells of numbers."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable

from stressrnn._util.words import counted
from stressrnn.analysis.values import describe
from stressrnn.plot import lettering, style

_DOT: dict[str, Any] = {"alpha": 0.65, "mew": 0, "ms": 3}


def band(
    ax: Axes, x: Sequence[float], mean: Any, sem: Any, colour: str, linestyle: str = "-"
) -> None:
    mean, sem = style.finite(mean), style.finite(sem)
    ax.fill_between(x, mean - sem, mean + sem, color=colour, alpha=0.2, linewidth=0)
    ax.plot(x, mean, color=colour, marker="o", linestyle=linestyle)


def curve(ax: Axes, samples: Mapping[float, pd.Series], colour: str, linestyle: str = "-") -> None:
    """Draw the mean over networks as a line, and its standard error as a band.

    Args:
        ax: The panel.
        samples: For each x, one value for each network.
        colour: Of the line and the band.
        linestyle: As in Matplotlib.

    Example:
        >>> figure, [[ax]] = sr.plot.grid(1, 1)
        >>> sr.plot.curve(ax, {400: pd.Series([0.9, 1]), 800: pd.Series([0.7, 0.8])}, "black")
    """
    x = sorted(samples)
    summaries = pd.DataFrame([describe(samples[at]) for at in x], columns=["mean", "sem"])
    band(ax, x, summaries["mean"], summaries["sem"], colour, linestyle=linestyle)


def dots(
    ax: Axes, samples: Mapping[str, Mapping[str, pd.Series]], colour: Mapping[str, str]
) -> None:
    """Draw each network as a dot, with the mean and its standard error in black.

    Args:
        ax: The panel.
        samples: For each category along the x axis, and each group, one value for each network.
        colour: For each group.

    Example:
        >>> figure, [[ax]] = sr.plot.grid(1, 1)
        >>> samples = {"unstressed": {"naive": pd.Series([0.9, 1])}}
        >>> sr.plot.dots(ax, samples, sr.plot.colours(["naive"]))
    """
    rng, hidden = np.random.default_rng(0), 0
    for position, by_group in enumerate(samples.values()):
        width = 0.8 / max(len(by_group), 1)
        for k, (group, values) in enumerate(by_group.items()):
            x, y = position + (k + 0.5) * width - 0.4, style.finite(values)
            hidden += int(np.isnan(y).sum())
            jitter = rng.uniform(-0.3, 0.3, len(y)) * width
            ax.plot(x + jitter, y, "o", color=colour[group], rasterized=len(y) > 500, **_DOT)
            summary = describe(values)
            mean, sem = style.finite(summary["mean"]), style.finite(summary["sem"])
            ax.errorbar(x, mean, sem, fmt="_", color=style.BLACK, ms=6, lw=0.8, mew=0.8)
    ax.set_xticks(range(len(samples)), list(map(style.named, samples)))
    ax.set_xlim(-0.6, len(samples) - 0.4)
    if hidden:
        ax.margins(y=0.15)
        remark(ax, f"{counted(hidden, 'value')} missing")


def remark(ax: Axes, text: str) -> None:
    ax.annotate(
        text,
        (0.5, 0.99),
        xycoords="axes fraction",
        ha="center",
        va="top",
        size="small",
        color=style.RED,
        label=lettering.A_REMARK,
        in_layout=False,
    )


def evidence() -> str:
    return style.named("evidence", "Evidence (input units)")


def zero_line(ax: Axes) -> None:
    ax.axhline(0, color=style.GREY, linewidth=0.6, zorder=1)


def numbers(
    ax: Axes,
    table: pd.DataFrame,
    scale: ScalarMappable,
    text: str,
    dark: Callable[[float], bool],
    bold: Any = False,
) -> None:
    """A heat map with each value in its cell: in white where `dark` says that the cell is."""
    values = style.finite(table)
    ax.imshow(values, aspect="auto").set(cmap=scale.cmap, norm=scale.norm)
    strong = np.broadcast_to(bold, values.shape).tolist()
    for (y, x), value in np.ndenumerate(values):
        if not np.isnan(value):
            shown = text.format(value) if abs(value) < 1000 else f"{value:+.0e}"
            in_cell(ax, x, y, shown, dark(value), strong[y][x])
    ax.set_xticks(range(table.shape[1]), list(map(str, table.columns)))
    ax.set_yticks(range(len(table)), list(map(str, table.index)))
    ax.spines[:].set_visible(False)


def in_cell(ax: Axes, x: float, y: float, text: str, dark: bool, bold: bool) -> None:
    ink: Any = {"color": "white" if dark else "black", "weight": "bold" if bold else "normal"}
    ax.text(
        x,
        y,
        text,
        ha="center",
        va="center",
        size="small",
        in_layout=False,
        label=lettering.IN_A_CELL,
        **ink,
    )
