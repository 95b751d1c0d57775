"""Density and reciprocity of the trained weights (the paper's Figure 6)."""

from collections.abc import Iterator

from matplotlib.figure import Figure

from stressrnn.analysis import graph, statistics
from stressrnn.experiments import panels, plain, prose
from stressrnn.experiments.data import Data
from stressrnn.experiments.design import Setup
from stressrnn.experiments.experiment import GroupExperiment
from stressrnn.experiments.measurement import Measurement, Request, Result, Subject, reading, result
from stressrnn.experiments.outcomes import Analysis
from stressrnn.plot import style
from stressrnn.tasks.task import Task

METRICS = ("density", "reciprocity")


class Graph(Measurement):
    stored_as = "Graph"
    version = 1

    def take(self, subject: Subject, task: Task) -> Result:
        return result(reading(graph.topology(subject.network)))


class Topology(GroupExperiment):
    kind = "topology"
    heading = "How are the networks wired?"

    def requests(self, setup: Setup) -> Iterator[Request]:
        for group, cohort in self.cohorts(setup):
            yield Request(group, cohort, setup.task, Graph())

    def analyse(self, data: Data) -> Analysis:
        analysis = Analysis()
        for metric in METRICS:
            analysis.test_groups(data, metric, data.by_group(metric), test=statistics.mann_whitney)
        return analysis

    def plain_answer(self, data: Data, analysis: Analysis) -> Iterator[str]:
        for metric in METRICS:
            told = plain.compared(analysis, metric, data.by_group(metric), "")
            yield f"The {metric} of the wiring is {told}."

    def sentences(self, data: Data, analysis: Analysis) -> Iterator[str]:
        for metric in METRICS:
            means = prose.means_with_p(analysis, metric, data.by_group(metric), "", ".3f")
            yield f"Mean {metric} is {means}."

    def figure(self, data: Data, analysis: Analysis) -> Figure:
        figure, [axes] = style.grid(1, 2, wide=len(data.groups) > 2)
        for ax, metric in zip(axes, METRICS, strict=True):
            panels.by_group(ax, data, metric, data.by_group(metric))
        style.letter(axes)
        return figure

    def caption(self, data: Data) -> str:
        return f"Density and weighted reciprocity of the recurrent weights. {panels.DOTS}"

    def method(self) -> str:
        return (
            "Density is the share of ordered pairs of different units with a non-zero weight. "
            "Reciprocity is the sum of min(|w_ij|, |w_ji|) over the sum of |w_ij|."
        )
