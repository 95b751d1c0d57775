"""Geometry, energy and topology (the paper's Figures 5 and 6)."""

import itertools
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from stressrnn.analysis.trial_measures import RATE_COST, SYNAPSE_COST
from stressrnn.experiments import energy as costs
from stressrnn.experiments.data import Analysis, Data
from stressrnn.report.figures import curves, style

_PARTS = {  # metrics, weight, opacity
    "synapses onto E": (["cost_onto_e"], SYNAPSE_COST, 1.0),
    "synapses onto I": (["cost_onto_i"], SYNAPSE_COST, 0.6),
    "rates": (["cost_r_e", "cost_r_i"], RATE_COST, 0.25),
}


def geometry(experiment: Any, data: Data, _: Analysis) -> style.Drawn:
    paths = data.tables.get("trajectories", pd.DataFrame({"group": []}))
    shown = [group for group in data.groups if group in set(paths["group"])]
    figure = Figure((max(8.4, 3.6 * len(shown)), 3.4 + 3.6 * bool(shown)), layout="constrained")
    rows: Any = figure.add_gridspec(1 + bool(shown), 1, height_ratios=[1.25] * bool(shown) + [1])
    conditions = [c.labels() for c in experiment.conditions(sorted(experiment.deltas))]
    dashed = list(zip(conditions, itertools.cycle(style.DASHES)))
    for group, cell in zip(shown, rows[0].subgridspec(1, len(shown) or 1), strict=False):
        ax: Any = figure.add_subplot(cell, projection="3d")
        ax.set_title(style.short(group), loc="left")
        for labels, dashes in dashed:
            chosen = (paths[["group", *labels]] == [group, *labels.values()]).all(axis=1)
            for trial, path in paths[chosen].groupby("trial"):
                x, y, z = style.finite(path[["pc1", "pc2", "pc3"]]).T
                colour = style.BLACK if trial else style.colours(data.groups)[group]
                ax.plot(x, y, z, dashes, color=colour, lw=1.2, marker="o", markevery=[-1])
        ax.set(xlabel="PC 1 (rate units)", ylabel="PC 2", zlabel="PC 3")
        ax.locator_params(nbins=4)
        ax.tick_params(labelsize=7, pad=0)
        ax.set_box_aspect(None, zoom=0.88)
    displacement, rho = rows[-1].subgridspec(1, 2).subplots()
    curves.by_magnitude(displacement, experiment, data, "displacement", baseline=False)
    curves.by_magnitude(rho, experiment, data, "rho", baseline=True)
    rho.axhline(experiment.variance, color=style.GREY, linestyle=":", linewidth=1)
    style.letter(figure.axes)
    entries = {style.condition(**c): {"color": style.GREY, "linestyle": d} for c, d in dashed}
    style.legend(figure, style.group_entries(data.groups) | entries)
    return figure, (
        "Above: two trials with different answers (colour and black, ending at the dots) in the "
        "first three baseline components of each group's first network. "
        * bool(shown)
        + "Displacement within the baseline subspace, and the share of variance that stays in it. "
        f"{style.DOTS} {style.sizes(data)}"
    )


def energy(experiment: Any, data: Data, _: Analysis) -> style.Drawn:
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
            style.remark(axes[0], "undefined or infinite bars not drawn")
    axes[0].set_xticks(range(len(deltas) + 1), ["none", *(f"{delta:g}" for delta in deltas)])
    magnitude = f"Magnitude of {style.short(experiment.stress)}"
    axes[0].set(xlabel=magnitude, ylabel="Energy per step (a.u.)")

    deviations = {
        f"{d:g}": {g: 100 * costs.relative_deviation(data, g, d) for g in data.groups}
        for d in deltas
    }
    style.dots(axes[1], deviations, colour)
    axes[1].set(xlabel=magnitude, ylabel="Deviation from baseline energy (%)")
    pathways = {
        f"{a.upper()} to {b.upper()}": {
            group: costs.cost_change(data, f"cost_{a}_to_{b}", group, deltas[-1])
            for group in data.groups
        }
        for b in "ei"
        for a in "ei"
    }
    style.dots(axes[2], pathways, colour)
    style.zero_line(axes[2])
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


def topology(_: Any, data: Data, found: Analysis) -> style.Drawn:
    figure, [axes] = style.grid(1, 2, (max(2.9, 1.05 * len(data.groups)), 2.9))
    for ax, metric in zip(axes, ("density", "reciprocity"), strict=True):
        by_group(ax, data, metric)
    style.letter(axes)
    return (
        figure,
        f"Density and weighted reciprocity of the recurrent weights. {style.DOTS} "
        f"{style.sizes(data)}",
    )


def by_group(ax: Any, data: Data, metric: str, **labels: Any) -> None:
    samples = {group: {group: data.values(metric, group=group, **labels)} for group in data.groups}
    style.dots(ax, samples, style.colours(data.groups))
    ax.set_ylabel(style.label(metric))
