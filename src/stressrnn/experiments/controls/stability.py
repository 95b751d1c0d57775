"""Are resilient networks leakier, and less dependent on inhibition for their stability?"""

import itertools
from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure
from pydantic import Field

from stressrnn._util.settings import Many, NonNegative, Positive, as_list
from stressrnn.analysis import stabilisation, statistics
from stressrnn.experiments import panels, plain, prose
from stressrnn.experiments.data import Data, rows
from stressrnn.experiments.design import BASELINE, Setup
from stressrnn.experiments.experiment import GroupExperiment, need
from stressrnn.experiments.measurement import (
    Request,
    Result,
    Subject,
    UnderCondition,
    reading,
    result,
)
from stressrnn.experiments.outcomes import Analysis
from stressrnn.plot import style
from stressrnn.tasks.task import Task

_BORDERS = {
    "e_to_e_eigenvalue": 1,
    "i_response": 0,
    "leading_eigenvalue": 0,
    "memory_decay": 0,
    "inhibitory_feedback": 0,
    "activity_drift": 0,
}
"""The measures that are tested, each with the value at which its meaning turns."""


class Linearisation(UnderCondition):
    stored_as = "Linearisation"
    version = 4

    epoch: str
    current: float
    n_trials: int

    def take(self, subject: Subject, task: Task) -> Result:
        values = stabilisation.stability(
            subject.network,
            task,
            stress=self.condition.operator(),
            seed=subject.seed,
            engine=subject.engine,
            **self.model_dump(exclude={"condition"}),
        )
        return result(reading(values, **self.condition.labels()))

    def work(self) -> float:
        return 600 * self.n_trials


class Stability(GroupExperiment):
    kind = "stability"
    heading = "Does inhibition keep the networks stable, and how fast does their memory leak?"

    deltas: Many[NonNegative] = (0.25, 0.5)
    """Magnitudes to test."""
    epoch: str = "delay"
    """In which it is all measured."""
    delay_ms: Positive | None = None
    """The delay of every trial. By default, the task's longest."""
    current: Positive = stabilisation.CURRENT
    """What is injected into every I unit through the epoch."""
    n_trials: int = Field(16, ge=1, le=10_000)
    """Trials at whose end of the epoch the Jacobian is taken. A network's values are medians."""

    def requests(self, setup: Setup) -> Iterator[Request]:
        task, built = setup.task, setup.task.build()
        built.sample(200).steps_in(self.epoch)
        if self.delay_ms or (
            "delay_ms" in type(built).model_fields and "delay_ms" in built.example.metadata
        ):
            longest = max(as_list(need(setup, "delay_ms", "a fixed delay")))
            task = task.updated({"delay_ms": self.delay_ms or longest})
        settings = self.model_dump(include={"epoch", "current", "n_trials"})
        for group, cohort in self.cohorts(setup):
            for condition in self.conditions(self.deltas):
                yield Request(group, cohort, task, Linearisation(condition=condition, **settings))

    def analyse(self, data: Data) -> Analysis:
        analysis, counts = Analysis(), []
        for metric, condition in itertools.product(_BORDERS, self.conditions(self.deltas)):
            values = data.by_group(metric, **condition.labels())
            analysis.test_groups(
                data, metric, values, condition.in_words(), statistics.mann_whitney
            )
            for group in data.groups if condition != BASELINE else ():
                outcome = statistics.wilcoxon(values[group] - data.baseline(metric, group=group))
                analysis.test(
                    f"{group}, {condition.in_words()} - unstressed, paired", metric, outcome
                )
        for group, condition in itertools.product(data.groups, self.conditions(self.deltas)):
            ours = data.where(group=group, **condition.labels())
            gain, response = ours.values("e_to_e_eigenvalue"), ours.values("i_response")
            row = {"group": group, **condition.labels(), "n": len(gain)}
            counts.append(
                row | {"stabilised": (gain > 1).sum(), "paradoxical": (response < 0).sum()}
            )
        analysis.tables["counts"] = pd.DataFrame(counts)
        return analysis

    def plain_answer(self, data: Data, analysis: Analysis) -> Iterator[str]:
        conditions = BASELINE, self.at(max(self.deltas))
        for condition in conditions:
            counts = rows(analysis.tables["counts"], **condition.labels())
            stabilised, paradoxical = (
                prose.listing(
                    f"{row[column]} of {row['n']} {row['group']}" for _, row in counts.iterrows()
                )
                for column in ("stabilised", "paradoxical")
            )
            yield prose.sentence(
                f"{plain.under(condition)}, {stabilised} networks are inhibition-stabilised by "
                f"their spectrum, and {paradoxical} respond paradoxically to a current"
            )
        for condition in conditions:
            when, decays = condition.in_words(), data.by_group("memory_decay", **condition.labels())
            if any(values.count() for values in decays.values()):
                fates = plain.in_each({group: _fate(decays[group]) for group in decays})
                rates = plain.compared(analysis, "memory_decay", decays, when, ".2f")
                yield prose.sentence(f"{plain.under(condition)}, the memory's trace {fates}")
                yield f"As a rate of decay per second, that is {rates}."
        drifts = data.by_group("activity_drift", **BASELINE.labels())
        if any(values.count() for values in drifts.values()):
            told = plain.compared(analysis, "activity_drift", drifts, BASELINE.in_words(), ".0%")
            yield f"Without stress, the share by which the activity drifts in a second is {told}."
        for condition in conditions:
            gains = data.by_group("e_to_e_eigenvalue", **condition.labels())
            told = plain.compared(analysis, "e_to_e_eigenvalue", gains, condition.in_words(), ".2f")
            yield prose.sentence(f"{plain.under(condition)}, the gain of the E-to-E loop is {told}")

    def sentences(self, data: Data, analysis: Analysis) -> Iterator[str]:
        for metric, condition in itertools.product(_BORDERS, self.conditions(self.deltas)):
            values, when = data.by_group(metric, **condition.labels()), condition.in_words()
            means = prose.means_with_p(analysis, metric, values, when, ".3g")
            yield prose.sentence(f"{when}, {metric} is {means}")

    def figure(self, data: Data, analysis: Analysis) -> Figure:
        figure, axes = style.panels(len(_BORDERS), height=2.2)
        for ax, (metric, border) in zip(axes, _BORDERS.items(), strict=True):
            panels.by_magnitude(ax, data, metric, self.conditions(sorted(self.deltas)))
            ax.axhline(border, color=style.GREY, linewidth=0.6, zorder=1)
        style.letter(axes)
        style.legend(figure, style.group_entries(data.groups))
        return figure

    def caption(self, data: Data) -> str:
        return (
            "(a) Above the line, the E cells alone would run away. (b) Below it, exciting the I "
            "cells paradoxically lowers their rate. (c) Below it, every small disturbance fades. "
            "(d) Above it, the memory fades. (e) Above it, stronger inhibition makes it fade "
            f"faster. (f) On it, the activity persists unchanged. {panels.DOTS}"
        )

    def method(self) -> str:
        return (
            f"Each network ran without state noise, {self.conditions_in_words(self.deltas)}. Its "
            f"Jacobian was taken at the end of the epoch {self.epoch} in {self.n_trials} trials. "
            "The gain of the E-to-E loop is the leading eigenvalue of those weights, each times "
            f"the slope of its source. In up to 200 trials, a current of {self.current:g} went "
            "into every I unit through that epoch, and their mean rate was read at its end. The "
            "memory's decay is that of the slope of all rates against what is remembered, fitted "
            "as an exponential over the epoch's second half. Its time constant is 1 over the mean "
            "decay. Inhibitory feedback is the inhibition that those slopes bring onto the E "
            "units through the unstressed weights, regressed on the E units' own slopes. Drift is "
            "the speed of the rates' mean over trials in that half, as a share of its size."
        )


def _fate(decays: pd.Series) -> str:
    if decays.mean() > 0:
        return f"fades with a time constant of {1 / decays.mean():.2g} s"
    return "grows" if decays.count() else "cannot be followed"
