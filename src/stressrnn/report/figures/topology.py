"""Density and reciprocity (the paper's Figure 6), and their nulls."""

from stressrnn.experiments.data import Analysis, Data
from stressrnn.experiments.topology import Topology
from stressrnn.experiments.topology_nulls import TopologyNulls
from stressrnn.report.figures import marks, style


def topology(_: Topology, data: Data, __: Analysis) -> style.Drawn:
    figure, [axes] = style.grid(1, 2, (max(2.9, 1.05 * len(data.groups)), 2.9))
    for ax, metric in zip(axes, ("density", "reciprocity"), strict=True):
        marks.by_group(ax, data, metric)
    style.letter(axes)
    return figure, (
        f"Density and weighted reciprocity of the recurrent weights. {style.DOTS} "
        f"{style.sizes(data)}"
    )


def topology_nulls(experiment: TopologyNulls, data: Data, _: Analysis) -> style.Drawn:
    outcomes = experiment.outcomes(data)
    figure, [axes] = style.grid(1, len(outcomes), (2.8, 2.9))
    for ax, (said, (metric, density)) in zip(axes, outcomes.items(), strict=True):
        marks.by_group(ax, data, metric, pruned_to=density)
        ax.set(title=said.capitalize(), ylabel=style.label("reciprocity"))
    marks.zero_line(axes[1])
    style.letter(axes)
    return figure, (
        f"Reciprocity, and what is left of its gap under each null. {style.DOTS} "
        f"{style.sizes(data)}"
    )
