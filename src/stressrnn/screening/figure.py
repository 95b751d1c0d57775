"""The measured changes, beside what the leading hypotheses predict."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stressrnn._util.errors import InputError
from stressrnn.plot import lettering, style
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
    columns = _PANELS_IN_A_ROW if len(doses) < 5 else 2
    with style.applied():
        figure, axes = style.panels(len(names), columns)
        for ax, measure in zip(axes, names, strict=True):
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
            ax.set_xticks(range(len(doses)), doses)
            ax.set(xlim=(-0.5, len(doses) - 0.5), xlabel="Dose" if len(doses) > 2 else "")
            ax.set_ylabel("Change above chance (%)" if floor else "Change (%)")
        _legend(figure, screen, colours)
        return lettering.fit(figure)


def _draw_units(ax: Axes, recordings: Recordings, measure: str, floor: float) -> None:
    if (0, measure) not in recordings.values or recordings.values[0, measure].count() > _MOST_DOTS:
        return
    values = recordings.values.xs(measure, axis=1, level=1) - floor
    for condition, percent in (100 * (values / values[0].mean() - 1)).items():
        known = percent.dropna()
        x = condition + np.linspace(_LEFT, -0.1, len(known)) + (0.2 if condition == 0 else 0)
        ax.plot(x, known, "o", color=style.GREY, markersize=2)


def _draw_ranges(
    ax: Axes, rows: pd.DataFrame, doses: list[str], offset: float, colour: str, marker: str
) -> None:
    x = np.array([doses.index(dose) for dose in rows["condition"]]) + offset
    ax.vlines(x, np.maximum(rows["low"], -150), rows["high"], color=colour, linewidth=1.1)
    ax.plot(x, rows["percent"], marker, color=colour, markersize=3)


def _legend(figure: Figure, screen: Screen, colours: dict[str, str]) -> None:
    table = screen.table.set_index("candidate")
    entries = {"measured": {"color": style.BLACK, "marker": "s"}}
    for name, colour in colours.items():
        row = table.loc[name]
        standing = chance(row["probability"]) if row["consistent"] else "the nearest, but ruled out"
        entries[f"{row['meaning']} ({standing})"] = {"color": colour, "marker": "o"}
    style.legend(figure, entries)
