"""The measured changes, beside what the leading hypotheses predict."""

import math
import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from stressrnn._util.errors import InputError
from stressrnn.plot import style
from stressrnn.screening import measures
from stressrnn.screening.recordings import Recordings
from stressrnn.screening.verdict import Screen, chance

_MOST_HYPOTHESES, _MOST_DOTS, _PANELS_IN_A_ROW = 4, 40, 3
_LEFT, _RIGHT = -0.3, 0.36  # of the room around a condition


def data_and_predictions(
    screen: Screen, changes: pd.DataFrame, recordings: Recordings, guessing: float
) -> Figure:
    if not len(changes):
        raise InputError("there is nothing to draw, since no measure of the table can be used.")
    names, doses = changes["measure"].unique(), recordings.conditions
    shown = screen.predictions["candidate"].unique()[:_MOST_HYPOTHESES]
    colours = dict(zip(shown, style.PALETTE, strict=False))
    columns = min(len(names), _PANELS_IN_A_ROW if len(doses) < 5 and len(names) != 4 else 2)
    with style.applied():
        size = max(7.5 / max(columns, 2), 7.5 / columns - 2), 2.5
        figure, axes = style.grid(math.ceil(len(names) / columns), columns, size)
        figure.set_figheight(figure.get_figheight() + 0.2 * len(shown))
        for ax, measure in zip(axes.flat, names, strict=False):
            floor = guessing if measures.is_behaviour(measure) else 0
            _draw_units(ax, recordings, measure, floor)
            _draw_ranges(ax, changes[changes["measure"] == measure], doses, 0, style.BLACK, "s")
            of_measure = screen.predictions[screen.predictions["measure"] == measure]
            offsets = np.linspace(0.13, _RIGHT, _MOST_HYPOTHESES)
            for (name, colour), offset in zip(colours.items(), offsets, strict=False):
                rows = of_measure[of_measure["candidate"] == name]
                _draw_ranges(ax, rows, doses, offset, colour, "o")
            ax.axhline(0, color=style.GREY, linewidth=0.8, zorder=0)
            title = measures.in_words(measure)
            ax.set_title(title if title[1].isupper() else title[0].upper() + title[1:])
            ax.set_xticks(range(len(doses)), [textwrap.fill(style.short(d, 20), 11) for d in doses])
            ax.set(xlim=(-0.5, len(doses) - 0.5), xlabel="Dose" if len(doses) > 2 else "")
            ax.set_ylabel("Change above chance (%)" if floor else "Change (%)")
        for ax in axes.flat[len(names) :]:
            ax.remove()
        _legend(figure, screen, colours)
    return figure


def _draw_units(ax: Axes, recordings: Recordings, measure: str, floor: float) -> None:
    if (0, measure) not in recordings.values or recordings.values[0, measure].count() > _MOST_DOTS:
        return
    values = recordings.values.xs(measure, axis=1, level=1) - floor
    for condition, percent in (100 * (values / values[0].mean() - 1)).items():
        known = percent.dropna()
        x = condition + np.linspace(_LEFT, -0.1, len(known)) + (0.2 if condition == 0 else 0)
        ax.plot(x, known, "o", color=style.GREY, markersize=2.5)


def _draw_ranges(
    ax: Axes, rows: pd.DataFrame, doses: list[str], offset: float, colour: str, marker: str
) -> None:
    x = np.array([doses.index(dose) for dose in rows["condition"]]) + offset
    ax.vlines(x, np.maximum(rows["low"], -150), rows["high"], color=colour, linewidth=1.4)
    ax.plot(x, rows["percent"], marker, color=colour, markersize=4)


def _legend(figure: Figure, screen: Screen, colours: dict[str, str]) -> None:
    table = screen.table.set_index("candidate")
    handles = [Line2D([], [], color=style.BLACK, marker="s", label="measured")]
    for name, colour in colours.items():
        row = table.loc[name]
        standing = chance(row["probability"]) if row["consistent"] else "the nearest, but ruled out"
        words = f"{style.short(row['meaning'], 90)} ({standing})"
        handles.append(Line2D([], [], color=colour, marker="o", label=words))
    figure.legend(handles=handles, loc="outside lower left")
