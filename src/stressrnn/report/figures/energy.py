"""Metabolic energy (the paper's Figure 5d)."""

import numpy as np

from stressrnn.analysis.trial_measures import RATE_COST, SYNAPSE_COST
from stressrnn.experiments import energy as costs
from stressrnn.experiments.data import Analysis, Data
from stressrnn.experiments.energy import Energy
from stressrnn.report.figures import marks, style

_PARTS = {  # metrics, weight, opacity
    "synapses onto E": (["cost_onto_e"], SYNAPSE_COST, 1.0),
    "synapses onto I": (["cost_onto_i"], SYNAPSE_COST, 0.6),
    "rates": (["cost_r_e", "cost_r_i"], RATE_COST, 0.25),
}


def energy(experiment: Energy, data: Data, _: Analysis) -> style.Drawn:
    figure, [axes] = style.grid(1, 3, (3.6, 3.1), width_ratios=[1, 0.8, 1.3])
    colour, deltas = style.colours(data.groups), sorted(experiment.deltas)
    width = 0.8 / len(data.groups)
    for k, group in enumerate(data.groups):
        x, bottom = np.arange(len(deltas) + 1) + (k + 0.5) * width - 0.4, 0.0
        for metrics, weight, alpha in _PARTS.values():
            means = [
                [data.values(m, group=group, delta=d).mean() for m in metrics] for d in (0, *deltas)
            ]
            height = weight * style.finite(means).sum(axis=1)
            axes[0].bar(
                x,
                np.nan_to_num(height),
                0.92 * width,
                np.nan_to_num(bottom),
                color=colour[group],
                alpha=alpha,
            )
            bottom += height
        sems = [costs.level(data, group, delta).sem() for delta in (0, *deltas)]
        axes[0].errorbar(x, bottom, style.finite(sems), fmt="none", color=style.BLACK, lw=1.1)
        if np.isnan(bottom).any():
            marks.remark(axes[0], "undefined or infinite bars not drawn")
    axes[0].set_xticks(range(len(deltas) + 1), ["none", *(f"{delta:g}" for delta in deltas)])
    magnitude = f"Magnitude of {style.short(experiment.stress)}"
    axes[0].set(xlabel=magnitude, ylabel="Energy per step (a.u.)")

    deviations = {
        f"{d:g}": {g: 100 * costs.relative_deviation(data, g, d) for g in data.groups}
        for d in deltas
    }
    marks.dots(axes[1], deviations, colour)
    axes[1].set(xlabel=magnitude, ylabel="Deviation from baseline energy (%)")
    pathways = {
        f"{a.upper()} to {b.upper()}": {
            group: costs.cost_change(data, f"cost_{a}_to_{b}", group, deltas[-1])
            for group in data.groups
        }
        for b in "ei"
        for a in "ei"
    }
    marks.dots(axes[2], pathways, colour)
    marks.zero_line(axes[2])
    axes[2].set(
        title=style.condition(experiment.stress, deltas[-1]), ylabel="Change in synaptic cost (%)"
    )
    style.letter(axes)
    parts = {
        name: {"color": style.BLACK, "alpha": part[2], "lw": 7} for name, part in _PARTS.items()
    }
    style.legend(figure, style.group_entries(data.groups) | parts)
    return figure, (
        "Mean energy by its parts, its deviation from baseline, and the change in the cost of each "
        f"pathway. {style.DOTS} {style.sizes(data)}"
    )
