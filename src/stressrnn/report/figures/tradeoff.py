"""Accuracy and the groups' gap, by training magnitude and size (the paper's Figure 4)."""

import itertools
from typing import Any

from stressrnn.experiments.data import Analysis, Data, rows
from stressrnn.experiments.delay import REGIMES
from stressrnn.experiments.tradeoff import SWEEPS, Tradeoff
from stressrnn.report.figures import marks, style

_AXES = {"train_delta": "Training magnitude", "n_units": "Size (units)"}
_LINES = {"naive": style.BLUE, "resilient": style.ORANGE, "gap": style.BLACK}


def tradeoff(experiment: Tradeoff, data: Data, found: Analysis) -> style.Drawn:
    levels = found.tables["levels"]
    panels = list(itertools.product(REGIMES, SWEEPS))
    figure, axes = style.grid(2, len(panels), (2.75, 2.6), sharey="row", sharex="col")
    dashed = style.dashed(experiment.conditions(experiment.deltas))
    entries: dict[str, Any] = style.group_entries(data.groups)
    entries |= style.dash_entries(dashed)
    for (top, bottom), (regime, sweep) in zip(axes.T, panels, strict=True):
        for labels, dashes in dashed:
            table = rows(levels, sweep=sweep, regime=regime, **labels)
            for of, colour in _LINES.items() if len(table) else ():
                ax, mean, sem = (
                    bottom if of == "gap" else top,
                    table[f"{of}_mean"],
                    table[f"{of}_sem"],
                )
                marks.band(ax, table["level"], mean, sem, colour, ls=dashes)
        entries |= marks.reference_lines(top, data)
        marks.zero_line(bottom)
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
