"""Is lower reciprocity just lower density? Shuffled and pruned nulls."""

from collections.abc import Callable, Iterator

import numpy as np
from pydantic import Field

from stressrnn import analysis, seeds
from stressrnn.analysis.values import measures
from stressrnn.experiments.comparisons import compare_groups
from stressrnn.experiments.data import Analysis, Data
from stressrnn.experiments.design import Setup
from stressrnn.experiments.experiment import GroupExperiment
from stressrnn.experiments.measurement import Measurement, Request, Result, Subject, reading, result
from stressrnn.experiments.topology import Graph
from stressrnn.tasks.task import Task

_DENSITIES = np.arange(1, 20) / 20


class Nulls(Measurement):
    stored_as = "Nulls"
    version = 1

    n_draws: int

    def take(self, subject: Subject, task: Task) -> Result:
        network, weights = subject.network, subject.network.w_rec
        rng, reciprocity = seeds.generator(subject.seed, "nulls"), analysis.reciprocity

        def expected(null: Callable[..., np.ndarray], *arguments: object) -> float:
            return float(np.mean([reciprocity(null(*arguments, rng)) for _ in range(self.n_draws)]))

        excess = reciprocity(weights) - expected(analysis.shuffled_within_blocks, network)
        readings = [reading(measures({"reciprocity_excess": excess}))]
        for density in _DENSITIES[analysis.density(weights) >= _DENSITIES].tolist():
            values = {
                "reciprocity_pruned_at_random": expected(analysis.pruned, weights, density),
                "reciprocity_pruned_weakest": reciprocity(analysis.pruned(weights, density)),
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

    def outcomes(self, data: Data) -> dict[str, tuple[str, float | None]]:
        """Each compared metric, with the highest density on the grid that every network has."""
        found: dict[str, tuple[str, float | None]] = {
            "as trained": ("reciprocity", None),
            "beyond its shuffled null": ("reciprocity_excess", None),
        }
        if common := max(_DENSITIES[data.values("density").min() >= _DENSITIES], default=0):
            found[f"pruned at random to {common:g}"] = "reciprocity_pruned_at_random", common
            found[f"pruned by size to {common:g}"] = "reciprocity_pruned_weakest", common
        return found

    def analyse(self, data: Data) -> Analysis:
        found = Analysis()
        for said, (metric, density) in self.outcomes(data).items():
            told = compare_groups(found, data, metric, said, pruned_to=density)
            found.findings.append(f"Reciprocity {said} is {told}")
        return found

    def method(self) -> str:
        return (
            f"Each network's reciprocity was compared with its mean over {self.n_draws} shuffles "
            "of the weights within each pathway, which keep density and the weights' sizes. "
            "Networks were also pruned, at random and from the weakest synapse up, to the highest "
            "multiple of 0.05 in density that all of them have."
        )
