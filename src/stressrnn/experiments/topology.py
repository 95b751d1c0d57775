"""Density and reciprocity of the trained weights (the paper's Figure 6)."""

from collections.abc import Iterator

from stressrnn import analysis
from stressrnn.analysis import statistics
from stressrnn.experiments import prose
from stressrnn.experiments.data import Analysis, Data
from stressrnn.experiments.design import Setup
from stressrnn.experiments.experiment import GroupExperiment
from stressrnn.experiments.measurement import (
    Measurement,
    Request,
    Result,
    Subject,
    reading,
    result,
)
from stressrnn.tasks.task import Task


class Graph(Measurement):
    stored_as = "Graph"
    version = 1

    def take(self, subject: Subject, task: Task) -> Result:
        return result(reading(analysis.topology(subject.network)))


class Topology(GroupExperiment):
    kind = "topology"
    heading = "Density and reciprocity"

    def requests(self, setup: Setup) -> Iterator[Request]:
        for group, cohort in self.cohorts(setup):
            yield Request(group, cohort, setup.task, Graph())

    def analyse(self, data: Data) -> Analysis:
        found = Analysis()
        for metric in ("density", "reciprocity"):
            values = data.by_group(metric)
            tests = {
                b: found.test(
                    f"{a} - {b}",
                    metric,
                    data.compare(statistics.mann_whitney, (a, b), values[a], values[b]),
                )
                for a, b in data.pairs
            }
            found.findings.append(f"Mean {metric} is {prose.levels(values, tests=tests)}.")
        return found

    def method(self) -> str:
        return (
            "Density is the share of ordered pairs of different units with a non-zero weight. "
            "Reciprocity is the sum of min(|w_ij|, |w_ji|) over the sum of |w_ij|."
        )
