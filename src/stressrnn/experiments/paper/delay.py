"""Accuracy against the delay, within and beyond the trained range (the paper's Figure 2b)."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from stressrnn._util.settings import Many, NonNegative, Positive
from stressrnn.experiments import panels, plain, prose
from stressrnn.experiments.data import Data
from stressrnn.experiments.design import BASELINE, Cohort, Condition, Setup
from stressrnn.experiments.experiment import PERFORMANCE, GroupExperiment, TrialCount, need
from stressrnn.experiments.measurement import Evaluation, Request
from stressrnn.experiments.outcomes import Analysis

DELAYS_MS = tuple(map(float, (*range(400, 901, 100), *range(1000, 2001, 200))))
_REGIMES = {
    "long delays": ", longer than in training",
    "trained delays": ", as in training",
    "short delays": ", shorter than in training",
}


def over_delays(
    setup: Setup,
    cohorts: Iterable[tuple[str, Cohort]],
    conditions: list[Condition],
    delays_ms: Iterable[float],
    n_trials: int,
) -> Iterator[Request]:
    """Each row's `regime` says whether its delay is short, trained or long for its cohort."""
    need(setup, "delay_ms", "a test of delays")
    cohorts = list(cohorts)
    for delay in sorted(delays_ms):
        task = setup.task.updated({"delay_ms": delay})
        for group, cohort in cohorts:
            labels = {"delay_ms": delay, "regime": _regime(delay, cohort.trained_with("delay_ms"))}
            for condition in conditions:
                evaluation = Evaluation(condition=condition, n_trials=n_trials)
                yield Request(group, cohort, task, evaluation, labels, PERFORMANCE)


def _regime(delay: float, trained: Any) -> str:
    if trained is None:
        return "untrained"
    if delay < np.min(trained):
        return "short"
    return "long" if delay > np.max(trained) else "trained"


def spans(data: Data) -> dict[str, list[float]]:
    """The delays, in sets within which each group has one regime. Each set is named in words."""
    by_regimes = defaultdict(list)
    for delay in data.levels("delay_ms"):
        ran = data.where(delay_ms=delay).metrics.drop_duplicates("group")
        regimes = dict(zip(ran["group"], ran["regime"], strict=True))
        by_regimes[tuple((g, regimes[g]) for g in data.groups if g in regimes)].append(delay)
    named = {}
    for groups, delays in by_regimes.items():
        if len({regime for _, regime in groups}) == 1:
            named[f"{groups[0][1]} delays"] = delays
        else:
            ends = prose.listing(dict.fromkeys([min(delays), max(delays)]), "to")
            each = ", ".join(f"{regime} for {group}" for group, regime in groups)
            named[f"delays of {ends} ms ({each})"] = delays
    return named


class Delay(GroupExperiment):
    kind = "delay"
    heading = "How long does the memory last?"

    deltas: Many[NonNegative] = (0.25,)
    """Magnitudes to test."""
    delays_ms: Many[Positive] = DELAYS_MS
    """Delays to test."""
    n_trials: TrialCount = 2000
    """Test trials for each network, delay and condition."""

    def requests(self, setup: Setup) -> Iterator[Request]:
        conditions = self.conditions(self.deltas)
        return over_delays(setup, self.cohorts(setup), conditions, self.delays_ms, self.n_trials)

    def comparisons(self, data: Data) -> Iterator[tuple[str, dict[str, pd.Series], str]]:
        """Each metric that is compared, with its values by group, and where they come from."""
        for span, delays in spans(data).items():
            for condition in self.conditions(self.deltas):
                chosen = data.where(delay_ms=delays, **condition.labels())
                for metric in ("accuracy", *data.scores):
                    values = chosen.by_group(metric, mean_over="delay_ms")
                    yield metric, values, f"on {span}, {condition.in_words()}"

    def analyse(self, data: Data) -> Analysis:
        analysis = Analysis()
        for metric, values, when in self.comparisons(data):
            analysis.test_groups(data, metric, values, when)
        return analysis

    def plain_answer(self, data: Data, analysis: Analysis) -> Iterator[str]:
        """From the longest delays down."""
        largest = self.at(max(self.deltas))
        for span, delays in reversed(spans(data).items()):
            ends = prose.listing(dict.fromkeys([min(delays), max(delays)]), "to")
            regime = _REGIMES.get(span, "")
            for condition in (BASELINE, largest):
                chosen = data.where(delay_ms=delays, **condition.labels())
                values = chosen.by_group("accuracy", mean_over="delay_ms")
                told = plain.compared(
                    analysis, "accuracy", values, f"on {span}, {condition.in_words()}"
                )
                if condition == BASELINE:
                    yield f"On delays of {ends} ms{regime}, accuracy without stress is {told}."
                else:
                    yield prose.sentence(f"{plain.under(condition)}, it is {told}")

    def sentences(self, data: Data, analysis: Analysis) -> Iterator[str]:
        for metric, values, when in self.comparisons(data):
            yield prose.groups_compared(analysis, metric, values, when)

    def figure(self, data: Data, analysis: Analysis) -> Figure:
        metrics = ["accuracy", *data.scores]
        return panels.curves(data, metrics, self.conditions(self.deltas), "delay_ms", "Delay (ms)")

    def caption(self, data: Data) -> str:
        return f"Performance against the delay. {panels.CURVES}"

    def method(self) -> str:
        return (
            f"Each network ran {self.n_trials:,} trials at delays of "
            f"{prose.listing(self.delays_ms)} ms, {self.conditions_in_words(self.deltas)}. Its "
            "accuracy was averaged over the delays within the trained range, and over the longer "
            "ones. Groups were always compared on the same delays."
        )
