"""Is lower reciprocity just lower density? Shuffled and pruned nulls."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from pydantic import Field

from stressrnn._util import seeds
from stressrnn.analysis import graph
from stressrnn.analysis.values import measures
from stressrnn.experiments import panels, plain, prose
from stressrnn.experiments.data import Data
from stressrnn.experiments.design import Setup
from stressrnn.experiments.experiment import GroupExperiment
from stressrnn.experiments.measurement import Measurement, Request, Result, Subject, reading, result
from stressrnn.experiments.outcomes import Analysis
from stressrnn.experiments.paper.topology import Graph
from stressrnn.plot import marks, style
from stressrnn.tasks.task import Task

_DENSITIES = np.arange(1, 20) / 20
_PRUNED = {"at random": "reciprocity_pruned_at_random", "by size": "reciprocity_pruned_weakest"}


class Nulls(Measurement):
    stored_as = "Nulls"
    version = 1

    n_draws: int

    def take(self, subject: Subject, task: Task) -> Result:
        network, weights = subject.network, subject.network.w_rec
        rng, reciprocity = seeds.generator(subject.seed, "nulls"), graph.reciprocity

        def expected(null: Callable[..., graph.Matrix], *arguments: object) -> float:
            return float(np.mean([reciprocity(null(*arguments, rng)) for _ in range(self.n_draws)]))

        excess = reciprocity(weights) - expected(graph.shuffled_within_blocks, network)
        readings = [reading(measures({"reciprocity_excess": excess}))]
        for density in _DENSITIES[graph.density(weights) >= _DENSITIES].tolist():
            values = {
                "reciprocity_pruned_at_random": expected(graph.pruned, weights, density),
                "reciprocity_pruned_weakest": reciprocity(graph.pruned(weights, density)),
            }
            readings.append(reading(measures(values), pruned_to=density))
        return result(*readings)

    def work(self) -> float:
        return 500 * self.n_draws


class TopologyNulls(GroupExperiment):
    kind = "topology_nulls"
    heading = "Is lower reciprocity just lower density?"

    n_draws: int = Field(10, ge=1, le=10_000)
    """Random nulls of each network, which are averaged."""

    def requests(self, setup: Setup) -> Iterator[Request]:
        for group, cohort in self.cohorts(setup):
            yield Request(group, cohort, setup.task, Graph())
            yield Request(group, cohort, setup.task, Nulls(n_draws=self.n_draws))

    def compared(self, data: Data) -> dict[str, tuple[str, dict[str, pd.Series]]]:
        """Each kind of reciprocity, in words: its metric, and its values by group."""
        compared = {
            "as trained": ("reciprocity", data.by_group("reciprocity")),
            "beyond its shuffled null": ("reciprocity_excess", data.by_group("reciprocity_excess")),
        }
        sparsest = min(values.min() for values in data.by_group("density").values() if len(values))
        if common := max(_DENSITIES[sparsest >= _DENSITIES], default=0):
            for how, metric in _PRUNED.items():
                values = data.by_group(metric, pruned_to=common)
                compared[f"pruned {how} to {common:g}"] = metric, values
        return compared

    def analyse(self, data: Data) -> Analysis:
        analysis = Analysis()
        for what, (metric, values) in self.compared(data).items():
            analysis.test_groups(data, metric, values, what)
        return analysis

    def plain_answer(self, data: Data, analysis: Analysis) -> Iterator[str]:
        for what, (metric, values) in self.compared(data).items():
            yield f"Reciprocity {what} is {plain.compared(analysis, metric, values, what)}."

    def sentences(self, data: Data, analysis: Analysis) -> Iterator[str]:
        for what, (metric, values) in self.compared(data).items():
            told = prose.means_and_differences(analysis, metric, values, what)
            yield f"Reciprocity {what} is {told}"

    def figure(self, data: Data, analysis: Analysis) -> Figure:
        compared = self.compared(data)
        figure, [axes] = style.grid(1, len(compared))
        for ax, (what, (_, values)) in zip(axes, compared.items(), strict=True):
            panels.by_group(ax, data, "reciprocity", values)
            ax.set_title(what.capitalize())
        marks.zero_line(axes[1])
        style.letter(axes)
        return figure

    def caption(self, data: Data) -> str:
        return f"Reciprocity, and what is left of its gap under each null. {panels.DOTS}"

    def method(self) -> str:
        return (
            f"Each network's reciprocity was compared with its mean over {self.n_draws} shuffles "
            "of the weights within each pathway, which keep density and the weights' sizes. "
            "Networks were also pruned, at random and from the weakest synapse up, to the highest "
            "multiple of 0.05 in density that all of them have."
        )
