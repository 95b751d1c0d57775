"""Accuracy and the groups' gap, by training magnitude and size (the paper's Figure 4)."""

import itertools
from typing import Any

from stressrnn.experiments.data import Analysis, Data, rows
from stressrnn.experiments.delay import REGIMES
from stressrnn.experiments.tradeoff import SWEEPS, Tradeoff
from stressrnn.report.figures import style

_AXES = {"train_delta": "Training magnitude", "n_units": "Size (units)"}


def tradeoff(experiment: Tradeoff, data: Data, found: Analysis) -> style.Drawn:
    levels = found.tables["levels"]
    panels = list(itertools.product(REGIMES, SWEEPS))
    figure, axes = style.grid(2, len(panels), (2.75, 2.6), sharey="row", sharex="col")
    conditions = [condition.labels() for condition in experiment.conditions(experiment.deltas)]
    dashed = list(zip(conditions, itertools.cycle(style.DASHES)))
    entries: dict[str, Any] = style.group_entries(data.groups)
    entries |= {style.condition(**c): {"color": style.BLACK, "linestyle": d} for c, d in dashed}
    for (top, bottom), (regime, sweep) in zip(axes.T, panels, strict=True):
        for labels, dashes in dashed:
            table = rows(levels, sweep=sweep, regime=regime, **labels)
            for ax, of, colour in (
                (
                    (top, "naive", style.BLUE),
                    (top, "resilient", style.ORANGE),
                    (bottom, "gap", style.BLACK),
                )
                if len(table)
                else ()
            ):
                style.band(
                    ax, table["level"], table[f"{of}_mean"], table[f"{of}_sem"], colour, ls=dashes
                )
        entries |= style.reference_lines(top, data)
        style.zero_line(bottom)
        top.set_title(f"{regime.capitalize()} delays")
        bottom.set_xlabel(_AXES[sweep])
    axes[0, 0].set_ylabel(style.label("accuracy"))
    axes[1, 0].set_ylabel("Accuracy, naive minus resilient")
    style.letter(axes.flat)
    style.legend(figure, entries)
    return figure, (
        "Accuracy (top) and the gap between the groups (bottom), as means with standard errors. "
        f"All training magnitudes share one naive cohort. {style.sizes(data)}"
    )
