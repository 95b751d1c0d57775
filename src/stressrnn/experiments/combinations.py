"""Two operators at once, on a grid of magnitudes, and whether their effects add."""

import itertools
from collections.abc import Iterator
from typing import Self

import numpy as np
import pandas as pd
from pydantic import model_validator

from stressrnn.analysis import statistics
from stressrnn.analysis.values import interaction
from stressrnn.errors import InputError
from stressrnn.experiments import prose
from stressrnn.experiments.data import Analysis, Data, describe
from stressrnn.experiments.design import BASELINE, Condition, Operator, Setup
from stressrnn.experiments.experiment import WITHOUT_COSTS, GroupExperiment, TrialCount
from stressrnn.experiments.measurement import Evaluation, Request
from stressrnn.operator_names import joined
from stressrnn.settings import Many, Positive
from stressrnn.stress import Stress

METRICS = ("accuracy", "r_e", "ei_ratio")
HEADLINES = (("accuracy", "sum"), ("r_e", "product"))
"""The measures that findings and figures show, each with its null."""


class Paired(Evaluation):
    stored_as = "Paired"
    version = 1

    second: Condition

    def stresses(self) -> list[Stress | None]:
        first, second = self.condition.operator(), self.second.operator()
        return [first + second if first and second else None]


class Combinations(GroupExperiment):
    kind = "combinations"
    heading = "Combined operators"

    partners: Many[Operator] = ("w_e_to_e_down", "r_i_up", "r_e_down")
    """Each is paired with `stress`."""
    deltas: Many[Positive] = (0.05, 0.1, 0.25)
    """Magnitudes of either operator."""
    n_trials: TrialCount = 2000
    """Test trials for each network and condition."""

    @model_validator(mode="after")
    def _check_partners(self) -> Self:
        if self.stress in self.partners:
            raise InputError(f"partners must not include {self.stress} itself.")
        return self

    def requests(self, setup: Setup) -> Iterator[Request]:
        firsts = [self.at(delta) for delta in self.deltas]
        seconds = [self.under(name, delta) for name in self.partners for delta in self.deltas]
        for group, cohort in self.cohorts(setup):
            for condition in (BASELINE, *firsts, *seconds):
                alone = Evaluation(condition=condition, n_trials=self.n_trials)
                yield Request(group, cohort, setup.task, alone, metrics=WITHOUT_COSTS)
            for first, second in itertools.product(firsts, seconds):
                labels = {
                    "stress": joined(first.stress, second.stress),
                    "second_delta": second.delta,
                }
                paired = Paired(condition=first, second=second, n_trials=self.n_trials)
                yield Request(group, cohort, setup.task, paired, labels, WITHOUT_COSTS)

    def interactions(
        self, data: Data, metric: str, partner: str, delta: float, second: float
    ) -> dict[str, pd.Series]:
        """By network, in percent: beyond the sum of the two changes, and beyond their product."""
        values = (
            data.values(
                metric, stress=joined(self.stress, partner), delta=delta, second_delta=second
            ),
            data.values(metric, stress=self.stress, delta=delta),
            data.values(metric, stress=partner, delta=second),
            baseline := data.baseline(metric),
        )
        ratios = [each / baseline.where(baseline > 0) for each in values]
        logs = [np.log(ratio.where(ratio > 0)) for ratio in ratios]
        return {"sum": 100 * interaction(*ratios), "product": 100 * np.expm1(interaction(*logs))}

    def analyse(self, data: Data) -> Analysis:
        found, rows, most = Analysis(), [], max(self.deltas)
        for group, partner in itertools.product(data.groups, self.partners):
            ours, told = data.where(group=group), []
            for metric, delta, second in itertools.product(METRICS, self.deltas, self.deltas):
                said = f"{group}, {self.stress} {delta:g} with {partner} {second:g}: % beyond the"
                row = {"group": group, "partner": partner, "delta": delta, "second_delta": second}
                for null, values in self.interactions(ours, metric, partner, delta, second).items():
                    outcome = statistics.t_test(values)
                    found.test(f"{said} {null}", metric, outcome, family=f"{group}, {null}")
                    rows.append(row | {"metric": metric, "beyond": null} | describe(values))
                    if delta == second == most and (metric, null) in HEADLINES:
                        told.append(
                            f"{metric} departs from the {null} of their effects by "
                            f"{prose.interval(outcome, '+.1f')} percent"
                        )
            found.findings.append(
                f"In {group} networks ({prose.count(values)}) under {self.stress} and {partner}, "
                f"both at {most:g}, {prose.listing(told)}."
            )
        found.tables["interactions"] = pd.DataFrame(rows).assign(q=found.tests["q"])
        return found

    def method(self) -> str:
        return (
            f"Each network ran {self.n_trials:,} trials under {self.stress} and under each of "
            f"{prose.listing(self.partners)}, alone and together, at magnitudes of "
            f"{prose.listing(self.deltas)}. The interaction is the joint change minus the sum of "
            "the single changes, in percent of baseline; since a measure cannot fall below its "
            "floor, it is also given as the percent by which the joint ratio exceeds their product."
        )
