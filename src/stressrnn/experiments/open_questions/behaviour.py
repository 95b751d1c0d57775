"""Behaviour as labs report it: bias, threshold, lapses, contraction bias and reaction times."""

import itertools
from collections.abc import Iterator

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pydantic import Field

from stressrnn._util.settings import Many, NonNegative
from stressrnn.analysis import psychophysics, statistics
from stressrnn.experiments import panels, plain, prose
from stressrnn.experiments.data import Data, rows
from stressrnn.experiments.design import BASELINE, Setup
from stressrnn.experiments.experiment import GroupExperiment
from stressrnn.experiments.measurement import (
    Request,
    Result,
    Subject,
    UnderCondition,
    reading,
    result,
)
from stressrnn.experiments.outcomes import Analysis
from stressrnn.plot import marks, style
from stressrnn.tasks.task import Task

_DRAWN = ("lean", "bias", "threshold", "lapse_low", "lapse_high", "contraction", "reaction_ms")
_ANSWERED = {"threshold": ".2g", "contraction": "z.2f"}


class Choices(UnderCondition):
    stored_as = "Choices"
    version = 1

    n_trials: int

    def take(self, subject: Subject, task: Task) -> Result:
        trials = psychophysics.choices(
            subject.network,
            task,
            stress=self.condition.operator(),
            n_trials=self.n_trials,
            seed=subject.shared_seed,
            engine=subject.engine,
        )
        by_level = trials.groupby(psychophysics.levels(trials["evidence"]))
        curve = by_level[[c for c in ("choice", "reaction_ms") if c in trials]].mean()
        curve = curve.rename(columns={"choice": "positive_choices"}).assign(trials=by_level.size())
        values, labels = psychophysics.behaviour(trials), self.condition.labels()
        return result(reading(values, **labels), curves=curve.reset_index().assign(**labels))

    def work(self) -> float:
        return self.n_trials + 3000


class Behaviour(GroupExperiment):
    kind = "behaviour"
    heading = "How do the choices change?"

    deltas: Many[NonNegative] = (0.25, 0.5)
    """Magnitudes to test."""
    n_trials: int = Field(4000, ge=20, le=psychophysics.MOST_TRIALS)
    """Test trials, the same for every network."""

    def requests(self, setup: Setup) -> Iterator[Request]:
        psychophysics.outputs_by_sign(setup.task.build())
        for group, cohort in self.cohorts(setup):
            for condition in self.conditions(self.deltas):
                choices = Choices(condition=condition, n_trials=self.n_trials)
                yield Request(group, cohort, setup.task, choices)

    def analyse(self, data: Data) -> Analysis:
        analysis = Analysis()
        for metric, condition in itertools.product(
            data.levels("metric"), self.conditions(self.deltas)
        ):
            values = data.by_group(metric, **condition.labels())
            analysis.test_groups(data, metric, values, condition.in_words())
            for group in data.groups if condition != BASELINE else ():
                outcome = statistics.t_test(values[group] - data.baseline(metric, group=group))
                comparison = f"{group}, {condition.in_words()} - unstressed, paired"
                analysis.test(comparison, metric, outcome, case=(group, condition))
        return analysis

    def plain_answer(self, data: Data, analysis: Analysis) -> Iterator[str]:
        largest = self.at(max(self.deltas))

        def course(metric: str, shown: str) -> str:
            told = {}
            for group, after in data.by_group(metric, **largest.labels()).items():
                outcome = analysis.outcome(metric, case=(group, largest))
                way = plain.clearly(outcome, "a clear rise", "a clear fall")
                told[group] = (
                    f"{plain.from_and_to(data.baseline(metric, group=group), after, shown)} ({way})"
                )
            return plain.in_each(told)

        if data.has("reaction_ms"):
            yield prose.sentence(
                f"{plain.under(largest)}, the reaction time in ms goes "
                f"{course('reaction_ms', '.0f')}"
            )
        yield prose.sentence(
            f"{plain.under(largest)}, the share of trials on which a network gives its favourite "
            f"answer goes {course('lean', '.0%')}"
        )
        for metric, shown in _ANSWERED.items():
            if data.has(metric):
                yield f"The {plain.words(data, metric)} goes {course(metric, shown)}."

    def sentences(self, data: Data, analysis: Analysis) -> Iterator[str]:
        largest = self.at(max(self.deltas))
        for group, metric in itertools.product(data.groups, data.levels("metric")):
            before = data.baseline(metric, group=group)
            after = data.values(metric, group=group, **largest.labels())
            change = analysis.outcome(metric, case=(group, largest))
            yield (
                f"In {group} networks ({prose.count(after - before)}) {largest.in_words()}, "
                f"{metric} goes {plain.from_and_to(before, after, '.3g')}, a change of "
                f"{prose.interval(change, '+.3g')}."
            )

    def figure(self, data: Data, analysis: Analysis) -> Figure:
        curves = list(filter(data.has, ("positive_choices", "reaction_ms")))
        fitted, conditions = list(filter(data.has, _DRAWN)), self.conditions(sorted(self.deltas))
        figure, axes = style.panels(len(curves) * len(data.groups) + len(fitted), in_a_row=4)
        cases = list(itertools.product(curves, data.groups))
        for ax, (metric, group) in zip(axes, cases, strict=False):
            if group != data.groups[0]:
                ax.sharey(axes[cases.index((metric, data.groups[0]))])
            self._draw_curves(ax, data, metric, group)
        for ax, metric in zip(axes[len(cases) :], fitted, strict=True):
            panels.by_magnitude(ax, data, metric, conditions)
            if metric not in ("lean", "reaction_ms"):
                marks.zero_line(ax)
        style.letter(axes)
        dashes = panels.dash_entries(panels.dashed(conditions))
        style.legend(figure, style.group_entries(data.groups) | dashes)
        return figure

    def _draw_curves(self, ax: Axes, data: Data, metric: str, group: str) -> None:
        colour = style.colours(data.groups)[group]
        for condition, linestyle in panels.dashed(self.conditions(sorted(self.deltas))).items():
            table = rows(
                data.tables.get("curves", pd.DataFrame()), group=group, **condition.labels()
            )
            if len(table):
                marks.curve(ax, dict(list(table.groupby("evidence")[metric])), colour, linestyle)
        ax.set(title=style.named(group), xlabel=marks.evidence(), ylabel=panels.label(data, metric))
        if metric == "positive_choices":
            ax.set_ylim(-0.03, 1.03)

    def caption(self, data: Data) -> str:
        return (
            "First, behaviour against the signed evidence, as means with standard errors. A "
            "positive choice is the answer that positive evidence calls for. Then the bias, "
            "threshold and lapses of the curve fitted to each network, and its other measures. "
            f"{panels.DOTS}"
        )

    def method(self) -> str:
        return (
            f"All networks ran the same {self.n_trials:,} trials, "
            f"{self.conditions_in_words(self.deltas)}. Each one's choices were fitted by maximum "
            "likelihood with a cumulative normal and two lapse rates. Bias is its midpoint, and "
            "threshold its SD. A curve that does not rise, or whose midpoint is beyond the "
            "evidence tested, has no fit; lean, the share of the commoner choice, needs none. "
            "Where the task compares two stimuli, contraction is 1 minus the weight of the first "
            "over that of the second, in a logistic regression. Trials with no answer are left out "
            "of the curves."
        )
