"""Is the memory lost, or only misread? A decoder through the delay, and a refitted threshold."""

from collections.abc import Iterator

import numpy as np
from pydantic import Field

import stressrnn
from stressrnn import analysis
from stressrnn.analysis import statistics
from stressrnn.analysis.values import both_known, measures
from stressrnn.errors import InputError
from stressrnn.experiments import prose
from stressrnn.experiments.comparisons import compare_groups
from stressrnn.experiments.data import Analysis, Data
from stressrnn.experiments.design import Setup
from stressrnn.experiments.experiment import GroupExperiment, need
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


class Decode(UnderCondition):
    stored_as = "Decode"
    version = 1

    n_trials: int

    def take(self, subject: Subject, task: Task) -> Result:
        trials, labels = task.sample(self.n_trials, subject.seed), self.condition.labels()
        run = stressrnn.simulate(
            subject.network, trials, stress=self.condition.operator(), **subject.options
        )
        curve = analysis.decode(run)
        end = "some trials diverged" if np.isnan(curve.iloc[-1]) else curve.iloc[-1]
        readings = [reading(measures({"r2": end}), **labels)]
        if task.n_outputs == 2 and type(task).score is Task.score:
            readings.append(reading(analysis.refit_threshold(run), **labels))
        return result(*readings, curves=curve.reset_index().assign(**labels))

    def work(self) -> float:
        return 20 * self.n_trials


class Decoding(GroupExperiment):
    kind = "decoding"
    heading = "Is the memory lost, or misread?"

    deltas: Many[NonNegative] = (0.25,)
    """Magnitudes to test."""
    delays_ms: Many[Positive] = (900.0, 2000.0)
    """Delays to test."""
    n_trials: int = Field(1000, ge=50, le=20_000)
    """Trials for each network, delay and condition."""

    def requests(self, setup: Setup) -> Iterator[Request]:
        need(setup, "delay_ms", "decoding through a delay")
        if "remembered" not in setup.task.build().example.metadata:
            raise InputError(f"the task {setup.task.kind} has no metadata `remembered` to decode.")
        for delay in sorted(self.delays_ms):
            task = setup.task.updated({"delay_ms": delay})
            for group, cohort in self.cohorts(setup):
                for condition in self.conditions(self.deltas):
                    decode = Decode(condition=condition, n_trials=self.n_trials)
                    yield Request(group, cohort, task, decode, {"delay_ms": delay})

    def analyse(self, data: Data) -> Analysis:
        found = Analysis()
        for delay in sorted(self.delays_ms):
            for condition in self.conditions(self.deltas):
                labels = condition.labels() | {"delay_ms": delay}
                when = f"after {delay:g} ms, {prose.under(**condition.labels())}"
                compare_groups(found, data, "r2", when, **labels)
                for group in data.groups:
                    r2 = data.values("r2", group=group, **labels)
                    text = (
                        f"{when}, {group} networks ({prose.count(r2)}) hold the stimulus "
                        f"with R2 = {prose.mean(r2, '.2f')}"
                    )
                    if data.has("accuracy_refit"):
                        text += _refit(found, data.where(group=group, **labels), f"{group}, {when}")
                    found.findings.append(prose.sentence(text))
        return found

    def method(self) -> str:
        return (
            f"Each network ran {self.n_trials:,} trials at delays of "
            f"{prose.listing(self.delays_ms)} ms, {self.said(self.deltas)}. Ridge regression read "
            "the remembered stimulus from the rates at ten times, scored by R2 over five folds. "
            "For two choices, logistic regression refitted the threshold on the difference of the "
            "outputs, also over five folds."
        )


def _refit(found: Analysis, data: Data, said: str) -> str:
    raw, refit = both_known(data.values("accuracy"), data.values("accuracy_refit"))
    gain = found.test(f"{said}: refitted - own, paired", "accuracy", statistics.t_test(refit - raw))
    text = (
        f". A refitted threshold takes accuracy from {prose.mean(raw)} to "
        f"{prose.mean(refit)} ({prose.count(refit)}; {prose.evidence(gain)})"
    )
    if data.memoryless is None:
        return text
    above = statistics.t_test(refit - data.memoryless)
    found.test(f"{said}: refitted - no memory", "accuracy", above)
    return (
        f"{text}, which differs from the {data.memoryless:.3f} that needs no memory by "
        f"{prose.interval(above)}"
    )
