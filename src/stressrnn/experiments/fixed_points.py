"""Fixed and slow points, and their Jacobians' spectra, at baseline and under stress."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from pydantic import Field

from stressrnn import analysis
from stressrnn.analysis import statistics
from stressrnn.analysis.values import measures, median
from stressrnn.errors import choose
from stressrnn.experiments import prose
from stressrnn.experiments.data import Analysis, Data
from stressrnn.experiments.design import Setup
from stressrnn.experiments.experiment import GroupExperiment
from stressrnn.experiments.measurement import (
    Request,
    Result,
    Subject,
    UnderCondition,
    reading,
    result,
)
from stressrnn.settings import Many, NonNegative, Positive
from stressrnn.tasks.task import Task

_SLOWEST_KEPT = 5


class Search(UnderCondition):
    stored_as = "Search"
    version = 2

    epoch: str
    n_starts: int
    max_speed: float
    n_draws: int

    def take(self, subject: Subject, task: Task) -> Result:
        points = analysis.fixed_points(
            subject.network,
            task,
            stress=self.condition.operator(),
            **subject.options,
            **self.model_dump(exclude={"condition"}),
        )
        labels, leading = self.condition.labels(), points.draws["leading_eigenvalue"].dropna()
        values = points.draws.median().to_dict()
        values["leading_eigenvalue_sd"] = leading.std() if len(leading) > 1 else "needs two draws"
        if leading.empty:
            values["leading_eigenvalue"] = values["leading_eigenvalue_sd"] = "no point was found"
        listed = pd.DataFrame(
            labels
            | {"point": k, "fixed": p.fixed, "stable": p.stable, "speed": p.speed}
            | {"mean_rate": p.rates.mean(), "leading_eigenvalue": p.eigenvalues[0].real}
            for k, p in enumerate(points)
        )
        spectra = pd.DataFrame(
            labels | {"point": k, "real": value.real, "imaginary": value.imag}
            for k, point in enumerate(points[:_SLOWEST_KEPT])
            for value in point.eigenvalues
        )
        draws = points.draws.reset_index().assign(**labels)
        return result(
            reading(measures(values), **labels), points=listed, spectra=spectra, draws=draws
        )

    def work(self) -> float:
        return 1000 * self.n_starts * (self.n_draws if self.condition.operator() else 1)


class FixedPoints(GroupExperiment):
    kind = "fixed_points"
    heading = "Fixed and slow points"

    deltas: Many[NonNegative] = (0.25, 0.5)
    """Magnitudes to test."""
    epoch: str = "delay"
    """The epoch whose mean input is held constant, and whose states start the search."""
    n_starts: int = Field(32, ge=1, le=10_000)
    """Starting states."""
    max_speed: Positive = 0.5
    """Largest |dx/dt| of a slow point, per second."""
    n_draws: int = Field(8, ge=1, le=10_000)
    """Draws of the stress for each network. Its values are medians over them."""

    def requests(self, setup: Setup) -> Iterator[Request]:
        epoch = choose(self.epoch, setup.task.build().example.epochs, "epoch")
        for group, cohort in self.cohorts(setup):
            for condition in self.conditions(self.deltas):
                search = Search(
                    condition=condition,
                    epoch=epoch,
                    n_starts=self.n_starts,
                    max_speed=self.max_speed,
                    n_draws=self.n_draws,
                )
                yield Request(group, cohort, setup.task, search)

    def analyse(self, data: Data) -> Analysis:
        found, metric = Analysis(), "leading_eigenvalue"
        for group in data.groups:
            told = []
            for condition in self.conditions(sorted(self.deltas)):
                labels = condition.labels()
                when, leading = prose.under(**labels), data.values(metric, group=group, **labels)
                count = median(data.values("n_fixed", group=group, **labels))
                told.append(
                    f"{prose.number(count)} and {prose.number(median(leading))}/s {when} "
                    f"({prose.count(leading)}{_spread(data, group, labels)})"
                )
                if condition.stress != "none":
                    outcome = statistics.wilcoxon(leading - data.baseline(metric, group=group))
                    found.test(f"{group}, {when} - unstressed, paired", metric, outcome)
            found.findings.append(
                f"In {group} networks, the median number of fixed points found, and the median "
                f"leading eigenvalue at the slowest point, are {prose.listing(told)}."
            )
        return found

    def method(self) -> str:
        return (
            f"With the input held at its mean over the epoch {self.epoch}, the speed of the "
            f"noiseless dynamics was minimised from {self.n_starts} states near those visited, "
            f"{self.said(self.deltas)}, under each of {self.n_draws} draws of the stress. A "
            "network's values are medians over its draws. Minima below 1e-6 per second "
            f"are fixed points, and those below {self.max_speed:g} are slow points."
        )


def _spread(data: Data, group: str, labels: dict[str, Any]) -> str:
    spread = median(data.values("leading_eigenvalue_sd", group=group, **labels))
    return f"; SD between draws {prose.number(spread, '.2g')}/s" if spread > 0 else ""
