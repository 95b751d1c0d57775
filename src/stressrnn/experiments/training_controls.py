"""Is it this stress that makes networks resilient, or any noise in training?"""

from collections.abc import Iterator
from typing import Any

from stressrnn.analysis import statistics
from stressrnn.experiments import prose
from stressrnn.experiments.data import Analysis, Data
from stressrnn.experiments.delay import DELAYS_MS, over_delays
from stressrnn.experiments.design import BASELINE, Condition, Setup
from stressrnn.experiments.experiment import OneOperator, TrialCount
from stressrnn.experiments.measurement import Request
from stressrnn.experiments.topology import Graph
from stressrnn.settings import Many, Positive


class TrainingControls(OneOperator):
    kind = "training_controls"
    heading = "This stress, or any noise?"

    noise: Positive = 0.1
    """The noisy cohort trains with added state noise of an amplitude drawn from 0 to this."""
    delta: Positive = 0.25
    """Magnitude of the test of robustness."""
    delays_ms: Many[Positive] = DELAYS_MS
    """Delays to test."""
    n_trials: TrialCount = 2000
    """Test trials for each network, delay and condition."""

    def requests(self, setup: Setup) -> Iterator[Request]:
        trained_under = {
            "naive": BASELINE,
            "resilient": self.at(self.train_delta),
            "dispersion only": self.at(0),
            "shift only": self.at(self.train_delta).replace(dispersion=0),
            "state noise": Condition(stress="noise", delta=self.noise),
        }
        cohorts = [(group, setup.cohort(condition)) for group, condition in trained_under.items()]
        yield from over_delays(
            setup, cohorts, self.conditions([self.delta]), self.delays_ms, self.n_trials
        )
        yield from (Request(group, cohort, setup.task, Graph()) for group, cohort in cohorts)

    def outcomes(self) -> dict[str, tuple[str, dict[str, Any]]]:
        """What the cohorts are compared on: a metric and the labels of its rows."""
        stressed = {"regime": "trained", "delta": self.delta}
        return {
            "stressed accuracy on trained delays": ("accuracy", stressed),
            "unstressed accuracy on long delays": ("accuracy", {"regime": "long", "delta": 0}),
            "density": ("density", {}),
        }

    def analyse(self, data: Data) -> Analysis:
        found = Analysis()
        for said, (metric, labels) in self.outcomes().items():
            values, gaps = data.by_group(metric, **labels), []
            for group in data.groups[1:]:
                outcome = statistics.welch(values[group], values["naive"])
                found.test(f"{group} - naive, {said}", metric, outcome)
                gaps.append(f"{prose.interval(outcome)} for {group} ({prose.count(values[group])})")
            for group in data.groups[2:]:
                outcome = statistics.welch(values[group], values["resilient"])
                found.test(f"{group} - resilient, {said}", metric, outcome)
            found.findings.append(
                f"In naive networks ({prose.count(values['naive'])}), {said} is "
                f"{prose.mean(values['naive'])}. It differs from that by {prose.listing(gaps)}."
            )
        return found

    def method(self) -> str:
        return (
            "Beside the naive and resilient cohorts, one trained under the operator's dispersion "
            "with no mean change, one under its mean change with no dispersion, and one with added "
            f"state noise of amplitude 0 to {self.noise:g}. Each network ran {self.n_trials:,} "
            f"trials at delays of {prose.listing(self.delays_ms)} ms, {self.said([self.delta])}."
        )
