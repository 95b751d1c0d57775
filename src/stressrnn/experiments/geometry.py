"""How stress moves activity within and out of its baseline subspace (the paper's Figure 5a-c)."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from pydantic import Field

from stressrnn import analysis
from stressrnn.experiments import table3
from stressrnn.experiments.data import Analysis, Data
from stressrnn.experiments.design import BASELINE, Condition, Setup
from stressrnn.experiments.experiment import GroupExperiment, TrialCount
from stressrnn.experiments.measurement import (
    Measurement,
    Request,
    Result,
    Subject,
    reading,
    result,
)
from stressrnn.settings import Many, NonNegative
from stressrnn.stress import Stress
from stressrnn.tasks.task import Task


class Displacement(Measurement):
    stored_as = "Displacement"
    version = 1

    conditions: tuple[Condition, ...]
    n_trials: int
    variance: float

    def take(self, subject: Subject, task: Task) -> Result:
        found = analysis.geometry(
            subject.network,
            task,
            self.stresses(),
            n_trials=self.n_trials,
            variance=self.variance,
            seed=subject.shared_seed,
            engine=subject.engine,
        )
        pairs = zip((BASELINE, *self.conditions), (found.baseline, *found.stressed), strict=True)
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
        fit = analysis.geometry(network, task, [], n_trials=self.n_trials, seed=seed, engine=engine)
        if fit.subspace is None or network.n_units < 3:
            return result()
        trials, parts = analysis.clear_examples(task, seed), []
        trial, step = np.nonzero(trials.valid)
        for condition in (BASELINE, *self.conditions):
            course = analysis.trajectories(
                network, trials, fit.subspace, stress=condition.operator(), seed=seed, engine=engine
            )
            table = pd.DataFrame(course[trials.valid], columns=["pc1", "pc2", "pc3"])
            parts.append(table.assign(trial=trial, time_ms=step * task.dt_ms, **condition.labels()))
        return result(trajectories=pd.concat(parts))

    def work(self) -> float:
        return self.n_trials * 4


class Geometry(GroupExperiment):
    kind = "geometry"
    heading = "Population geometry"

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

    def analyse(self, data: Data) -> Analysis:
        found, deltas = Analysis(), sorted(self.deltas)
        for metric, said in (
            ("displacement", "mean displacement from baseline activity"),
            ("rho", "share of variance in the baseline subspace"),
        ):
            values = partial(self._values, data, metric)
            gaps = table3.between_groups(found, data, metric, values, deltas)
            table3.within_groups(found, data, metric, values, deltas)
            table3.across_magnitudes(found, data, metric, values, deltas)
            found.findings.append(table3.finding(data, said, values, gaps, self.stress, deltas[-1]))
        return found

    def _values(self, data: Data, metric: str, group: str, delta: float) -> pd.Series:
        return data.values(metric, group=group, stress=self.stress, delta=delta)

    def method(self) -> str:
        return (
            f"All networks ran the same {self.n_trials:,} trials, {self.said(self.deltas)}. PCA of "
            f"each network's unstressed rates gave the k components that hold {self.variance:.0%} "
            "of their variance. Displacement is the mean distance in that subspace between "
            "stressed and unstressed rates, with the same state noise; rho is the share of the "
            "stressed covariance that lies in it."
        )
