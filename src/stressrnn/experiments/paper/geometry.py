"""How stress moves activity within and out of its baseline subspace (the paper's Figure 5a-c)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pydantic import Field

from stressrnn._util.settings import Many, NonNegative
from stressrnn.analysis import courses, subspace
from stressrnn.experiments import magnitudes, panels, plain, prose
from stressrnn.experiments.data import Data, rows
from stressrnn.experiments.design import BASELINE, Condition, Setup
from stressrnn.experiments.experiment import GroupExperiment, TrialCount
from stressrnn.experiments.measurement import Measurement, Request, Result, Subject, reading, result
from stressrnn.experiments.outcomes import Analysis
from stressrnn.plot import style
from stressrnn.stress import Stress
from stressrnn.tasks.task import Task

_IN_WORDS = {
    "displacement": "mean displacement from baseline activity",
    "rho": "share of variance in the baseline subspace",
}


class Displacement(Measurement):
    stored_as = "Displacement"
    version = 1

    conditions: tuple[Condition, ...]
    n_trials: int
    variance: float

    def take(self, subject: Subject, task: Task) -> Result:
        geometry = subspace.geometry(
            subject.network,
            task,
            self.stresses(),
            n_trials=self.n_trials,
            variance=self.variance,
            seed=subject.shared_seed,
            engine=subject.engine,
        )
        pairs = zip(
            (BASELINE, *self.conditions), (geometry.baseline, *geometry.stressed), strict=True
        )
        return result(*(reading(values, **condition.labels()) for condition, values in pairs))

    def stresses(self) -> list[Stress | None]:
        return [condition.operator() for condition in self.conditions]

    def work(self) -> float:
        return self.n_trials * 3 * (len(self.conditions) + 2)


class Trajectories(Displacement):
    """Two clear trials, in the first three components of baseline activity."""

    stored_as = "Trajectories"
    version = 1

    def take(self, subject: Subject, task: Task) -> Result:
        network, seed, engine = subject.network, subject.shared_seed, subject.engine
        fit = subspace.geometry(network, task, [], n_trials=self.n_trials, seed=seed, engine=engine)
        if fit.subspace is None or network.n_units < 3:
            return result()
        trials, parts = courses.clear_examples(task, seed), []
        trial, step = np.nonzero(trials.valid)
        for condition in (BASELINE, *self.conditions):
            course = subspace.trajectories(
                network, trials, fit.subspace, stress=condition.operator(), seed=seed, engine=engine
            )
            table = pd.DataFrame(course[trials.valid], columns=["pc1", "pc2", "pc3"])
            parts.append(table.assign(trial=trial, time_ms=step * task.dt_ms, **condition.labels()))
        return result(trajectories=pd.concat(parts))

    def work(self) -> float:
        return self.n_trials * 4


class PopulationGeometry(GroupExperiment):
    kind = "geometry"
    heading = "Does activity keep to its usual course?"

    deltas: Many[NonNegative] = (0.25, 0.5)
    """Magnitudes to test."""
    n_trials: TrialCount = 5000
    """Test trials, the same for every network."""
    variance: float = Field(0.9, gt=0, lt=1)
    """Share of baseline variance that the subspace must hold."""

    def requests(self, setup: Setup) -> Iterator[Request]:
        conditions = tuple(map(self.at, sorted(self.deltas)))
        settings = {"conditions": conditions, "n_trials": self.n_trials, "variance": self.variance}
        for group, cohort in self.cohorts(setup):
            yield Request(group, cohort, setup.task, Displacement(**settings))
            yield Request(group, cohort, setup.task, Trajectories(**settings), first_only=True)

    def values(self, data: Data, metric: str) -> magnitudes.ByMagnitude:
        return {d: data.by_group(metric, **self.at(d).labels()) for d in sorted(self.deltas)}

    def analyse(self, data: Data) -> Analysis:
        analysis = Analysis()
        for metric in _IN_WORDS:
            values = self.values(data, metric)
            magnitudes.between_groups(analysis, data, metric, values)
            magnitudes.within_groups(analysis, data, metric, values)
            magnitudes.across_magnitudes(analysis, data, metric, values)
        return analysis

    def plain_answer(self, data: Data, analysis: Analysis) -> Iterator[str]:
        largest = max(self.deltas)
        when, at = plain.under(self.at(largest)), magnitudes.at(largest)
        shift = plain.compared(
            analysis, "displacement", self.values(data, "displacement")[largest], at, ".2g"
        )
        yield prose.sentence(f"{when}, activity is displaced from its usual course by {shift}")
        share = plain.compared(analysis, "rho", self.values(data, "rho")[largest], at, ".0%")
        yield f"The share of its variance that stays in its usual subspace is {share}."

    def sentences(self, data: Data, analysis: Analysis) -> Iterator[str]:
        largest = max(self.deltas)
        for metric, words in _IN_WORDS.items():
            values = self.values(data, metric)[largest]
            means = prose.means_with_p(analysis, metric, values, magnitudes.at(largest), ".3g")
            yield prose.sentence(f"{self.at(largest).in_words()}, the {words} is {means}")

    def figure(self, data: Data, analysis: Analysis) -> Figure:
        paths = data.tables.get("trajectories", pd.DataFrame({"group": []}))
        shown = [group for group in data.groups if group in set(paths["group"])][:4]
        conditions = self.conditions(sorted(self.deltas))
        dashes = panels.dashed(conditions)
        heights = [1.2, 1] if shown else [1]
        figure = style.StyledFigure(4.6 if shown else 2.2)
        layout: Any = figure.add_gridspec(len(heights), 1, height_ratios=heights)
        for group, cell in zip(shown, layout[0].subgridspec(1, len(shown) or 1), strict=False):
            ax = figure.add_subplot(cell)
            ax.set_title(style.named(group), loc="left")
            _draw_paths(ax, rows(paths, group=group), dashes, style.colours(data.groups)[group])
        displacement, rho = layout[-1].subgridspec(1, 2).subplots()
        panels.by_magnitude(displacement, data, "displacement", conditions[1:])
        panels.by_magnitude(rho, data, "rho", conditions)
        rho.axhline(self.variance, color=style.GREY, linestyle=":", linewidth=1)
        style.letter(figure.axes)
        entries = style.group_entries(data.groups) | panels.dash_entries(dashes)
        style.legend(figure, entries)
        return figure

    def caption(self, data: Data) -> str:
        below = (
            "Displacement within the baseline subspace, and the share of variance that stays in "
            f"it. {panels.DOTS}"
        )
        if "trajectories" not in data.tables:
            return below
        return (
            "Above: two trials with different answers (colour and black, ending at the dots) in "
            "the first two components of the unstressed activity of each group's first network. "
            f"{below}"
        )

    def method(self) -> str:
        return (
            f"All networks ran the same {self.n_trials:,} trials, "
            f"{self.conditions_in_words(self.deltas)}. PCA of each network's unstressed rates gave "
            f"the k components that hold {self.variance:.0%} of their variance. Displacement is "
            "the mean distance in that subspace between stressed and unstressed rates, with the "
            "same state noise; rho is the share of the stressed covariance that lies in it."
        )


def _draw_paths(ax: Axes, paths: pd.DataFrame, dashes: dict[Condition, str], colour: str) -> None:
    for condition, linestyle in dashes.items():
        for trial, path in rows(paths, **condition.labels()).groupby("trial"):
            x, y = style.finite(path[["pc1", "pc2"]]).T
            ink = style.BLACK if trial else colour
            ax.plot(x, y, linestyle, color=ink, lw=0.9, marker="o", markevery=[-1])
    ax.set(xlabel="Component 1 (rate units)", ylabel="Component 2 (rate units)")
