"""Is lower reciprocity just lower density? Shuffled and pruned nulls."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from pydantic import Field

from stressrnn import analysis, seeds
from stressrnn.analysis import statistics
from stressrnn.analysis.values import measures
from stressrnn.experiments import prose
from stressrnn.experiments.data import Analysis, Data
from stressrnn.experiments.design import Setup
from stressrnn.experiments.experiment import GroupExperiment
from stressrnn.experiments.measurement import Measurement, Request, Result, Subject, reading, result
from stressrnn.experiments.topology import Graph
from stressrnn.tasks.task import Task

_DENSITIES = np.arange(1, 20) / 20


class Nulls(Measurement):
    n_draws: int

    def take(self, subject: Subject, task: Task) -> Result:
        network, rng, draws = (
            subject.network,
            seeds.generator(subject.seed, "nulls"),
            range(self.n_draws),
        )
        weights, reciprocity = network.w_rec, analysis.reciprocity
        shuffled = np.mean(
            [reciprocity(analysis.shuffled_within_blocks(network, rng)) for _ in draws]
        )
        readings = [reading(measures({"reciprocity_excess": reciprocity(weights) - shuffled}))]
        for density in _DENSITIES[analysis.density(weights) >= _DENSITIES].tolist():
            at_random: Any = np.mean(
                [reciprocity(analysis.pruned(weights, density, rng)) for _ in draws]
            )
            weakest = reciprocity(analysis.pruned(weights, density))
            values = {
                "reciprocity_pruned_at_random": at_random,
                "reciprocity_pruned_weakest": weakest,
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
            values = {g: data.values(metric, group=g, pruned_to=density) for g in data.groups}
            levels = [
                f"{prose.mean(v)} in {g} networks ({prose.count(v)})" for g, v in values.items()
            ]
            text = f"Reciprocity {said} is {prose.listing(levels)}."
            for a, b in data.pairs:
                outcome = found.test(
                    f"{a} - {b}, {said}", metric, statistics.welch(values[a], values[b])
                )
                text += f" The difference, {a} minus {b}, is {prose.interval(outcome)}."
            found.findings.append(text)
        return found

    def method(self) -> str:
        return (
            f"Each network's reciprocity was compared with its mean over {self.n_draws} shuffles "
            "of the weights within each pathway, which keep density and the weights' sizes. "
            "Networks were also pruned, at random and from the weakest synapse up, to the highest "
            "multiple of 0.05 in density that all of them have."
        )
