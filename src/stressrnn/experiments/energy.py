"""The metabolic cost of activity and transmission (the paper's Figure 5d and S1 Text)."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from stressrnn.analysis import statistics
from stressrnn.errors import InputError
from stressrnn.experiments import prose, table3
from stressrnn.experiments.data import Analysis, Data, describe
from stressrnn.experiments.design import Setup
from stressrnn.experiments.experiment import GroupExperiment, TrialCount
from stressrnn.experiments.measurement import Evaluation, Request
from stressrnn.settings import Many, Positive


class Energy(GroupExperiment):
    kind = "energy"
    heading = "Metabolic energy"

    deltas: Many[Positive] = (0.25, 0.5)
    """Magnitudes to test."""
    n_trials: TrialCount = 5000
    """Test trials, the same for every network."""

    def requests(self, setup: Setup) -> Iterator[Request]:
        for group, cohort in self.cohorts(setup):
            if cohort.has_negative_rates:
                raise InputError("energy is undefined for tanh units, whose rates can be negative.")
            for condition in self.conditions(self.deltas):
                measurement = Evaluation(
                    condition=condition, n_trials=self.n_trials, shared_trials=True
                )
                kept = ("energy", "cost", "health")
                yield Request(group, cohort, setup.task, measurement, metrics=kept)

    def analyse(self, data: Data) -> Analysis:
        found, deltas = Analysis(), sorted(self.deltas)
        energy, deviation = partial(level, data), partial(relative_deviation, data)
        gaps = table3.between_groups(found, data, "energy", energy, [0, *deltas])
        table3.within_groups(found, data, "energy", energy, [0, *deltas])
        found.findings.append(table3.finding(data, "energy", energy, gaps, "none", 0))

        gaps = table3.between_groups(found, data, "energy_deviation", deviation, deltas)
        said = "relative deviation from baseline energy"
        found.findings.append(table3.finding(data, said, deviation, gaps, self.stress, deltas[-1]))
        for a, b in data.pairs:
            for delta in deltas:
                samples = deviation(a, delta), deviation(b, delta)
                outcome = data.compare(statistics.brown_forsythe, (a, b), *samples)
                found.test(f"{a} - {b} at {delta:g}, spread", "energy_deviation", outcome)

        cost = partial(cost_change, data, "cost_i_to_e")
        table3.between_groups(found, data, "cost_i_to_e, % change", cost, deltas)
        moved = []
        for group in data.groups:
            for delta in deltas:
                outcome = statistics.wilcoxon(cost(group, delta))
                found.test(f"{group} at {delta:g}", "cost_i_to_e, % change", outcome)
            change = prose.percent(outcome.estimate)
            moved.append(f"{change} in {group} networks ({prose.evidence(outcome)})")
        when = prose.under(self.stress, deltas[-1])
        found.findings.append(
            prose.sentence(f"{when}, the median I to E cost changes by {prose.listing(moved)}")
        )
        found.tables["changes"] = pd.DataFrame(
            {"group": group, "delta": delta, "metric": metric}
            | describe(cost_change(data, metric, group, delta))
            for group in data.groups
            for delta in deltas
            for metric in data.levels("metric")
            if metric != "diverged_trials"
        )
        return found

    def method(self) -> str:
        return (
            f"All networks ran the same {self.n_trials:,} trials, {self.said(self.deltas)}. Energy "
            "is 1/3 of the mean rate plus 2/3 of the mean synaptic cost, the sum over a unit's "
            "recurrent and input synapses of |weight| x presynaptic activity, with the stressed "
            "weights and gains. It was averaged over steps and trials."
        )


def level(data: Data, group: str, delta: float) -> pd.Series:
    return data.values("energy", group=group, delta=delta)


def cost_change(data: Data, metric: str, group: str, delta: float) -> pd.Series:
    """In percent, and negative for a fall: the paper's Eq. 19 with the sign of its Table 3."""
    return data.change(metric, group=group, delta=delta)


def relative_deviation(data: Data, group: str, delta: float) -> pd.Series:
    """The paper's Eq. 18."""
    return cost_change(data, "energy", group, delta).abs() / 100
