"""Two operators at once, on a grid of magnitudes, and whether their effects add."""

import itertools
from collections.abc import Iterator
from typing import Any, Self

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
from stressrnn.experiments import panels, plain, prose
from stressrnn.experiments.data import Data, rows
from stressrnn.experiments.design import BASELINE, OperatorName, Setup
from stressrnn.experiments.experiment import WITHOUT_COSTS, GroupExperiment, TrialCount
from stressrnn.experiments.measurement import Evaluation, Paired, Request
from stressrnn.experiments.outcomes import Analysis
from stressrnn.plot import marks, style
from stressrnn.stress.names import joined, label

METRICS = ("accuracy", "r_e", "ei_ratio")
HEADLINES = (("accuracy", "sum"), ("r_e", "product"))
"""The measures that findings and figures show, each with its null."""


class Combinations(GroupExperiment):
    kind = "combinations"
    heading = "Do the effects of two changes add up?"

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

    def raw(self, data: Data, metric: str, partner: str, delta: float, second: float) -> pd.Series:
        """By network. A magnitude of 0 leaves that operator out."""
        if delta and second:
            both = joined(self.stress, partner)
            return data.values(metric, stress=both, delta=delta, second_delta=second)
        if delta or second:
            return data.values(
                metric, stress=self.stress if delta else partner, delta=delta or second
            )
        return data.baseline(metric)

    def corners(
        self, data: Data, metric: str, partner: str, delta: float, second: float
    ) -> list[pd.Series]:
        """Under both, the first alone, the second alone, and neither."""
        magnitudes = (delta, second), (delta, 0), (0, second), (0, 0)
        return [self.raw(data, metric, partner, *each) for each in magnitudes]

    def interactions(
        self, data: Data, metric: str, partner: str, delta: float, second: float
    ) -> dict[str, pd.Series]:
        """By network, in percent: beyond the sum of the two changes, and beyond their product."""
        *_, baseline = values = self.corners(data, metric, partner, delta, second)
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
        with_zero = [0, *sorted(self.deltas)]
        every = itertools.product(data.groups, self.partners, METRICS, with_zero, with_zero)
        analysis.tables["values"] = pd.DataFrame(
            {"group": group, "partner": partner, "delta": delta, "second_delta": second}
            | {"metric": metric}
            | describe(self.raw(by_group[group], metric, partner, delta, second))
            for group, partner, metric, delta, second in every
        )
        return analysis

    def plain_answer(self, data: Data, analysis: Analysis) -> Iterator[str]:
        largest = max(self.deltas)
        for group, partner in itertools.product(data.groups, self.partners):
            corners = self.corners(data.where(group=group), "accuracy", partner, largest, largest)
            both, first, second, neither = (prose.mean(each, plain.PERCENT) for each in corners)
            yield (
                f"In {group} networks, accuracy is {neither} without stress, {first} with "
                f"{label(self.stress)}, {second} with {label(partner)}, and {both} with both."
            )
        yield f"Each of those has a magnitude of {largest:g}."

    def sentences(self, data: Data, analysis: Analysis) -> Iterator[str]:
        largest = max(self.deltas)
        for group, partner in itertools.product(data.groups, self.partners):
            case = {"group": group, "partner": partner, "delta": largest, "second_delta": largest}
            told = []
            for metric, null in HEADLINES:
                outcome = analysis.outcome(metric, null=null, **case)
                corners = self.corners(data.where(group=group), metric, partner, largest, largest)
                both, first, second, neither = (prose.mean(each, ".3g") for each in corners)
                told.append(
                    f"{metric} is {both} (unstressed {neither}; under each alone {first} and "
                    f"{second}), which departs from the {null} of their effects by "
                    f"{prose.interval(outcome, '+.1f')} percent, with n = {outcome.n}"
                )
            yield (
                f"In {group} networks under {self.stress} and {partner}, both at {largest:g}, "
                f"{'; '.join(told)}."
            )

    def figure(self, data: Data, analysis: Analysis) -> Figure:
        cases = list(itertools.product(data.groups, self.partners))
        height = 0.75 + 0.14 * (len(self.deltas) + 1)
        figure, axes = style.grid(len(cases), 3, height, width_ratios=[1.2, 1, 1])
        raw = ScalarMappable(Normalize(data.chance, 1), "cividis")
        beyond, halfway = ScalarMappable(Normalize(-40, 40), style.DIVERGING), (1 + data.chance) / 2
        for (left, *right), (group, partner) in zip(axes, cases, strict=True):
            case: dict[str, Any] = {"group": group, "partner": partner}
            means = _cells(rows(analysis.tables["values"], metric="accuracy", **case), "mean")
            marks.numbers(left, means, raw, "{:.3f}", lambda mean: mean < halfway)
            left.set(title=f"{style.named(group)}: accuracy", ylabel=panels.operator(partner))
            for ax, (metric, null) in zip(right, HEADLINES, strict=True):
                table = rows(analysis.tables["interactions"], metric=metric, beyond=null, **case)
                bold = (_cells(table, "q") < 0.05).to_numpy()
                marks.numbers(
                    ax, _cells(table, "mean"), beyond, "{:+.1f}", lambda x: abs(x) > 28, bold
                )
        for ax, (metric, null) in zip(axes[0, 1:], HEADLINES, strict=True):
            ax.set_title(f"{panels.name(data, metric)}, beyond the {null} (%)")
        for ax in axes[-1]:
            ax.set_xlabel(panels.magnitude_of(self.stress))
        return figure

    def caption(self, data: Data) -> str:
        return (
            "Left: mean accuracy, by the magnitudes of the two changes. Middle and right: how far "
            "the pair departs from what its parts would give if their effects added or multiplied. "
            "Red means that two falls together do less than that, which a floor such as chance can "
            "cause: it is no rescue. Bold numbers are clear departures (q < 0.05)."
        )

    def method(self) -> str:
        return (
            f"Each network ran {self.n_trials:,} trials under {self.stress} and under each of "
            f"{prose.listing(self.partners)}, alone and together, at magnitudes of "
            f"{prose.listing(self.deltas)}. The interaction is the joint change minus the sum of "
            "the single changes, in percent of baseline; since a measure cannot fall below its "
            "floor, it is also given as the percent by which the joint ratio exceeds their product."
        )


def _cells(table: pd.DataFrame, column: str) -> pd.DataFrame:
    cells = table.pivot(index="second_delta", columns="delta", values=column)[::-1]
    return cells.rename(index="{:g}".format, columns="{:g}".format)
