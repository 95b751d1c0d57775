"""A screen: where each candidate fits, what it predicts, and what to measure next."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from stressrnn.experiments.data import Analysis, Data, rows
from stressrnn.experiments.screen import Screen
from stressrnn.report.figures import marks, style

_MOST_CANDIDATES = 24
_SHARES = ScalarMappable(Normalize(0, 130), "Blues")


def screen(experiment: Screen, data: Data, found: Analysis) -> style.Drawn:
    groups, signatures = data.levels("group"), list(experiment.signatures)
    height = 1.3 + 0.22 * min(len(experiment.tried), _MOST_CANDIDATES)
    ratios = [1.3, 0.25 * len(signatures), 1]
    figure, axes = style.grid(
        len(groups), 3, (3.1 + 0.15 * len(signatures), height), width_ratios=ratios
    )
    for (fits, shares, ahead), group in zip(axes, groups, strict=True):
        table = rows(found.tables["screen"], group=group).head(_MOST_CANDIDATES)
        _magnitudes(fits, table, rows(found.tables["curves"], group=group))
        fits.set_title(f"{style.short(group)}: magnitudes that fit")
        shown = table.reindex(columns=[f"share_{metric}" for metric in signatures])
        percent = 100 * shown.set_axis(signatures, axis=1)
        marks.numbers(shares, percent, _SHARES, "{:.0f}", lambda value: value > 75)
        shares.tick_params("x", labelrotation=45)
        shares.set(title="Networks showing it (%)", yticks=[])
        _next(ahead, rows(found.tables["next"], group=group, rank=1), list(table["candidate"]))
        for ax in (fits, shares, ahead):
            ax.set_ylim(len(table) - 0.5, -0.5)
    style.letter(axes.flat)
    return figure, (
        "Left: candidates from best to worst, with the magnitudes that are consistent with the "
        "signatures in green, and the best one as a dot. Middle: the share of networks that show "
        "each signature there. Right: what tied candidates predict, with 95% ranges, for the "
        f"measurement that best separates them. {style.sizes(data)}"
    )


def _magnitudes(ax: Axes, table: pd.DataFrame, curves: pd.DataFrame) -> None:
    for y, row in enumerate(table.itertuples()):
        if len(curve := rows(curves, candidate=row.candidate)):
            ax.plot(
                [curve["delta"].min(), curve["delta"].max()], [y, y], color="#dddddd", linewidth=1
            )
            ax.plot(
                curve["delta"].where(curve["consistent"]),
                [y] * len(curve),
                color=style.GREEN,
                linewidth=6,
                solid_capstyle="butt",
            )
        ax.plot(row.delta, y, "o", color=style.BLACK if row.consistent else style.GREY)
    ax.set_yticks(range(len(table)), list(map(style.short, table["candidate"])))
    ax.set_xlabel("Magnitude")


def _next(ax: Axes, best: pd.DataFrame, order: list[str]) -> None:
    if not len(best):
        ax.set_title("No tie to break")
        ax.set_axis_off()
        return
    best = best[best["candidate"].isin(order)]
    y = [order.index(name) for name in best["candidate"]]
    ax.hlines(y, best["low"], best["high"], color=style.GREEN)
    ax.plot(best["percent"], y, "o", color=style.BLACK)
    ax.axvline(0, color=style.GREY, linewidth=0.8)
    left, right = ax.get_xlim()
    ax.set_xlim(max(left, -105), min(right, max(200, 1.1 * np.median(best["high"]))))
    first = best.iloc[0]
    ax.set(
        title=f"Measure {first['metric']} next",
        xlabel=f"Change at {first['condition']} (%)",
        yticks=[],
    )
