"""Trajectories, displacement and subspace (the paper's Figure 5a-c)."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from stressrnn.experiments.data import Analysis, Data
from stressrnn.experiments.geometry import Geometry
from stressrnn.report.figures import marks, style


def geometry(experiment: Geometry, data: Data, _: Analysis) -> style.Drawn:
    paths = data.tables.get("trajectories", pd.DataFrame({"group": []}))
    shown = [group for group in data.groups if group in set(paths["group"])]
    figure = Figure((max(8.4, 3.6 * len(shown)), 3.4 + 3.6 * bool(shown)), layout="constrained")
    rows: Any = figure.add_gridspec(1 + bool(shown), 1, height_ratios=[1.25] * bool(shown) + [1])
    dashed = style.dashed(experiment.conditions(sorted(experiment.deltas)))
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
    marks.by_magnitude(
        displacement, experiment, data, "displacement", experiment.deltas, baseline=False
    )
    marks.by_magnitude(rho, experiment, data, "rho", experiment.deltas)
    rho.axhline(experiment.variance, color=style.GREY, linestyle=":", linewidth=1)
    style.letter(figure.axes)
    entries = style.dash_entries(dashed, style.GREY)
    style.legend(figure, style.group_entries(data.groups) | entries)
    return figure, (
        "Above: two trials with different answers (colour and black, ending at the dots) in the "
        "first three baseline components of each group's first network. "
        * bool(shown)
        + "Displacement within the baseline subspace, and the share of variance that stays in it. "
        f"{style.DOTS} {style.sizes(data)}"
    )
