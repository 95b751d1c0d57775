"""Two operators at once, on a grid of magnitudes, and whether their effects add."""

import itertools
from collections.abc import Iterator
from typing import Self

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from pydantic import (
    model_validator,
)

from stressrnn._util.errors import InputError
from stressrnn._util.settings import Many, Positive
from stressrnn.analysis import statistics
from stressrnn.analysis.values import describe, interaction
from stressrnn.experiments import prose
from stressrnn.experiments.data import Data, rows
from stressrnn.experiments.design import BASELINE, Condition, OperatorName, Setup
from stressrnn.experiments.experiment import WITHOUT_COSTS, GroupExperiment, TrialCount
from stressrnn.experiments.measurement import Evaluation, Request
from stressrnn.experiments.outcomes import Analysis
from stressrnn.plot import marks, style
from stressrnn.stress import Stress
from stressrnn.stress.names import joined

METRICS = ("accuracy", "r_e", "ei_ratio")
HEADLINES = (("accuracy", "sum"), ("r_e", "product"))
"""The measures that findings and figures show, each with its null."""


class Paired(Evaluation):
    stored_as = "Paired"

    second: Condition

    def stresses(self) -> list[Stress | None]:
        first, second = self.condition.operator(), self.second.operator()
        return [first + second if first and second else None]


class Combinations(GroupExperiment):
    kind = "combinations"
    heading = "Combined operators"

    partners: Many[OperatorName] = ("w_e_to_e_down", "r_i_up", "r_e_down")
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
        analysis, summaries = Analysis(), []
        grid = itertools.product(data.groups, self.partners, METRICS, self.deltas, self.deltas)
        by_group = {group: data.where(group=group) for group in data.groups}
        for group, partner, metric, delta, second in grid:
            case = {"group": group, "partner": partner, "delta": delta, "second_delta": second}
            pair = f"{group}, {self.stress} {delta:g} with {partner} {second:g}"
            interactions = self.interactions(by_group[group], metric, partner, delta, second)
            for null, values in interactions.items():
                comparison, family = f"{pair}: % beyond the {null}", f"{group}, {null}"
                analysis.test(
                    comparison, metric, statistics.t_test(values), family, null=null, **case
                )
                summaries.append(case | {"metric": metric, "beyond": null} | describe(values))
        analysis.tables["interactions"] = pd.DataFrame(summaries).assign(q=analysis.tests["q"])
        return analysis

    def sentences(self, data: Data, analysis: Analysis) -> Iterator[str]:
        largest = max(self.deltas)
        for group, partner in itertools.product(data.groups, self.partners):
            case = {"group": group, "partner": partner, "delta": largest, "second_delta": largest}
            told = []
            for metric, null in HEADLINES:
                outcome = analysis.outcome(metric, null=null, **case)
                told.append(
                    f"{metric} departs from the {null} of their effects by "
                    f"{prose.interval(outcome, '+.1f')} percent, with n = {outcome.n}"
                )
            yield (
                f"In {group} networks under {self.stress} and {partner}, both at {largest:g}, "
                f"{prose.listing(told)}."
            )

    def figure(self, data: Data, analysis: Analysis) -> Figure:
        columns = list(itertools.product(data.groups, HEADLINES))
        figure, axes = style.grid(len(self.partners), len(columns), (2.55, 2.3))
        scale = ScalarMappable(Normalize(-40, 40), style.DIVERGING)
        for row, partner in zip(axes, self.partners, strict=True):
            interactions = rows(analysis.tables["interactions"], partner=partner)
            for ax, (group, (metric, null)) in zip(row, columns, strict=True):
                table = rows(interactions, group=group, metric=metric, beyond=null)
                cells = table.pivot(index="second_delta", columns="delta", values=["mean", "q"])[
                    ::-1
                ]
                bold = (cells["q"] < 0.05).to_numpy()
                marks.numbers(ax, cells["mean"], scale, "{:+.1f}", lambda x: abs(x) > 28, bold)
                ax.set(title=f"{style.short(group, 14)}: {metric}", xlabel=style.short(self.stress))
            row[0].set_ylabel(style.short(partner))
        figure.colorbar(scale, ax=axes, label="Interaction (%)", shrink=0.7, extend="both")
        return figure

    def caption(self, data: Data) -> str:
        return (
            "Mean interaction by the two magnitudes: accuracy beyond the sum of the single "
            "changes, and r_e beyond their product. A positive number means that two falls "
            "together do less than expected. Bold numbers have q < 0.05."
        )

    def method(self) -> str:
        return (
            f"Each network ran {self.n_trials:,} trials under {self.stress} and under each of "
            f"{prose.listing(self.partners)}, alone and together, at magnitudes of "
            f"{prose.listing(self.deltas)}. The interaction is the joint change minus the sum of "
            "the single changes, in percent of baseline; since a measure cannot fall below its "
            "floor, it is also given as the percent by which the joint ratio exceeds their product."
        )
