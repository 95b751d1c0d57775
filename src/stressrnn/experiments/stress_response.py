"""What one operator does to performance, rates and drives (the paper's Figure 1)."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from stressrnn import analysis
from stressrnn.analysis import statistics
from stressrnn.experiments import prose
from stressrnn.experiments.comparisons import group_finding
from stressrnn.experiments.data import Analysis, Data
from stressrnn.experiments.design import BASELINE, Setup
from stressrnn.experiments.experiment import WITHOUT_COSTS, GroupExperiment, TrialCount
from stressrnn.experiments.measurement import (
    Evaluation,
    Request,
    Result,
    Subject,
    UnderCondition,
    result,
)
from stressrnn.settings import Many, NonNegative
from stressrnn.tasks.task import Task
from stressrnn.tasks.trials import Trials

SIGNALS = ("r_e", "h_e_to_e", "h_i_to_e", "ei_ratio")
_REALISATIONS, _DRAWN, _CHANNELS = 50, 10, 8


class ExampleTrial(UnderCondition):
    """One clear trial: the mean course over realisations, and the outputs of a few."""

    stored_as = "ExampleTrial"
    version = 1

    def take(self, subject: Subject, task: Task) -> Result:
        trial = analysis.clear_examples(task, subject.shared_seed)[0]
        repeated = trial[np.zeros(_REALISATIONS, int)]
        parts = []
        for condition in (BASELINE, self.condition):
            every = analysis.traces(
                subject.network, task, repeated, stress=condition.operator(), **subject.options
            ).rename(columns={"trial": "realisation"})
            every = every.drop(columns=[f"output_{k}" for k in range(_CHANNELS, task.n_outputs)])
            mean = every.groupby("time_ms", as_index=False).mean().assign(realisation="mean")
            some = every[every["realisation"] < (condition != BASELINE) * _DRAWN]
            both = pd.concat([mean, some.astype({"realisation": str})])
            parts.append(both.assign(**condition.labels()))
        return result(traces=pd.concat(parts), trial=_layout(trial, task))


def _layout(trial: Trials, task: Task) -> pd.DataFrame:
    steps = np.flatnonzero(trial.valid[0])
    epoch = np.select([when[0] for when in trial.epochs.values()], list(trial.epochs), "")
    channels = {
        f"{name}_{k}": column
        for name, values in (("input", trial.inputs), ("target", trial.targets))
        for k, column in enumerate(values[0, steps, :_CHANNELS].T)
    }
    return pd.DataFrame({"time_ms": steps * task.dt_ms, "epoch": epoch[steps], **channels})


class StressResponse(GroupExperiment):
    kind = "stress_response"
    heading = "The response to stress"

    deltas: Many[NonNegative] = (0.25, 0.5)
    """Magnitudes to test."""
    n_trials: TrialCount = 2000
    """Test trials for each network and condition."""

    def requests(self, setup: Setup) -> Iterator[Request]:
        for group, cohort in self.cohorts(setup):
            for condition in self.conditions(self.deltas):
                evaluation = Evaluation(condition=condition, n_trials=self.n_trials)
                yield Request(group, cohort, setup.task, evaluation, metrics=WITHOUT_COSTS)
            example = ExampleTrial(condition=self.at(max(self.deltas)))
            yield Request(group, cohort, setup.task, example, first_only=True)

    def analyse(self, data: Data) -> Analysis:
        found = Analysis()
        for condition in self.conditions(self.deltas):
            labels = condition.labels()
            group_finding(found, data, "accuracy", prose.under(**labels), **labels)
        tested = [m for m in ("accuracy", "confidence", "angular_error", *SIGNALS) if data.has(m)]
        for delta in self.deltas:
            when, labels = prose.under(self.stress, delta), self.at(delta).labels()
            for metric in tested:
                changes = {g: data.change(metric, group=g, **labels) for g in data.groups}
                for group, change in changes.items():
                    found.test(f"{group}, % change {when}", metric, statistics.wilcoxon(change))
                for a, b in data.pairs:
                    outcome = data.compare(statistics.mann_whitney, (a, b), changes[a], changes[b])
                    found.test(f"{a} - {b}, % change {when}", metric, outcome)
        labels = self.at(max(self.deltas)).labels()
        for group in data.groups:
            moved = [
                f"{prose.median_change(data.change(m, group=group, **labels))} in {m}"
                for m in SIGNALS
            ]
            found.findings.append(
                prose.sentence(
                    f"{prose.under(**labels)}, the median change in {group} networks is "
                    + prose.listing(moved)
                )
            )
        return found

    def method(self) -> str:
        return (
            f"Each network ran {self.n_trials:,} trials {self.said(self.deltas)}. Traces show the "
            f"first network of each group on one trial, over {_REALISATIONS} realisations."
        )
