"""How fast learning makes up for a lasting stress, and what happens when the stress ends."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pydantic import Field, field_serializer

from stressrnn._util import limits
from stressrnn._util.settings import Positive
from stressrnn.analysis import adaptation, statistics
from stressrnn.analysis.values import median
from stressrnn.experiments import panels, plain, prose
from stressrnn.experiments.data import Data, rows
from stressrnn.experiments.design import Setup
from stressrnn.experiments.experiment import GroupExperiment, TrialCount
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
from stressrnn.training.recipe import Recipe

_TESTED = ("accuracy_lost", "accuracy_rebound", "r_e_rebound")
_REGAINED = "% of the loss regained"


class Relearning(UnderCondition):
    stored_as = "Relearning"
    version = 1

    recipe: Recipe
    n_trials: int

    @field_serializer("recipe")
    def _as_stored(self, recipe: Recipe) -> dict[str, Any]:
        """Results keep their names where nothing is frozen or dropped out."""
        return recipe.model_dump(
            mode="json", exclude={"frozen", "dropout"} - recipe.changed().keys()
        )

    def take(self, subject: Subject, task: Task) -> Result:
        course = adaptation.relearn(
            subject.network,
            task,
            self.condition.operator(),
            n_trials=self.n_trials,
            seed=subject.seed,
            engine=subject.engine,
            **dict(self.recipe),
        )
        summary = reading(adaptation.recovery(course), **self.condition.labels())
        return result(summary, courses=course)

    def work(self) -> float:
        return 6 * self.recipe.steps * self.recipe.batch_size + 35 * self.n_trials


class Recovery(GroupExperiment):
    kind = "recovery"
    heading = "Can learning make up for the stress?"

    delta: Positive = 0.5
    """Magnitude of the lasting stress."""
    steps: int = Field(adaptation.STEPS, ge=1, le=limits.TRAINING_STEPS)
    """Updates under the stress, and again after it."""
    learning_rate: Positive = adaptation.LEARNING_RATE
    """A tenth of training's, so that the updates' own noise is small."""
    n_trials: TrialCount = 1000
    """Test trials of each probe."""

    def requests(self, setup: Setup) -> Iterator[Request]:
        recipe = setup.recipe.replace(
            steps=self.steps, learning_rate=self.learning_rate, decay_fraction=0, curriculum=()
        )
        relearning = Relearning(
            condition=self.at(self.delta), recipe=recipe, n_trials=self.n_trials
        )
        for group, cohort in self.cohorts(setup):
            yield Request(group, cohort, setup.task, relearning)

    def analyse(self, data: Data) -> Analysis:
        analysis = Analysis()
        for group in data.groups:
            for metric in _TESTED:
                outcome = statistics.t_test(data.values(metric, group=group))
                analysis.test(group, metric, outcome, group=group)
            if len(regained := _percent_regained(data, group)):
                analysis.test(group, _REGAINED, statistics.t_test(regained), group=group)
        return analysis

    def plain_answer(self, data: Data, analysis: Analysis) -> Iterator[str]:
        for group in data.groups:
            lost = prose.number(
                100 * analysis.outcome("accuracy_lost", group=group).estimate, ".1f"
            )
            told = (
                f"{plain.under(self.at(self.delta))}, {group} networks lose {lost} points of "
                "accuracy"
            )
            if len(regained := _percent_regained(data, group)):
                trials = data.tables["courses"]["trials"].max()
                told += (
                    f", and win back {regained.mean():.0f}% of that in {trials:,} trials of "
                    "learning"
                )
            yield prose.sentence(told)

    def sentences(self, data: Data, analysis: Analysis) -> Iterator[str]:
        for group in data.groups:
            loss, accuracy, rate = (analysis.outcome(metric, group=group) for metric in _TESTED)
            yield (
                f"In {group} networks (n = {loss.n}), {self.stress} at {self.delta:g} costs "
                f"{prose.interval(loss, '.3f')} in accuracy.{_regaining(data, analysis, group)} "
                "When the stress is lifted, accuracy differs from before it by "
                f"{prose.interval(accuracy)}, and r_e by {prose.interval(rate, '+.0f')} percent."
            )

    def figure(self, data: Data, analysis: Analysis) -> Figure:
        figure, axes = style.grid(2, 2, 1.7, sharey="row", sharex=True)
        titles = {
            "stressed": panels.title(self.at(self.delta)),
            "lifted": "Stress lifted",
        }
        for row, metric in zip(axes, ("accuracy", "r_e"), strict=True):
            for ax, phase in zip(row, titles, strict=True):
                _draw_phase(ax, data, metric, phase)
            row[0].set_ylabel(panels.label(data, metric))
        for top, bottom, title in zip(axes[0], axes[1], titles.values(), strict=True):
            style.log_axis(bottom, "x")
            top.set_title(title)
            bottom.set_xlabel("Trials of learning")
        rates = data.tables["courses"]["r_e"]
        if 0 < 10 * rates.min() < rates.max() < np.inf:  # a large rebound would flatten all else
            style.log_axis(axes[1, 0], "y")
        style.letter(axes.flat)
        before = {"before the stress": {"color": style.GREY, "linestyle": ":"}}
        style.legend(figure, style.group_entries(data.groups) | before)
        return figure

    def caption(self, data: Data) -> str:
        return "Means with standard errors. The leftmost point is before any learning."

    def method(self) -> str:
        return (
            f"Each trained network made {self.steps:,} more updates at a constant rate of "
            f"{self.learning_rate:g} under {self.stress} at {self.delta:g} (dispersion "
            f"{self.dispersion:g}), and then as many without it. Accuracy was probed on "
            f"{self.n_trials:,} trials at up to {adaptation.PROBES + 1} times in each phase."
        )


def _percent_regained(data: Data, group: str) -> pd.Series:
    """Of their loss, in the networks that lost enough to have something to recover."""
    losers = data.values("trials_to_recover", group=group).dropna().index
    stressed = rows(data.tables["courses"], network=list(losers), phase="stressed")
    accuracy = stressed.groupby("network")["accuracy"]
    lost = data.values("accuracy_lost", group=group)[losers]
    return 100 * (accuracy.last() - accuracy.first()) / lost


def _regaining(data: Data, analysis: Analysis, group: str) -> str:
    needed = data.values("trials_to_recover", group=group).dropna()
    if needed.empty:
        return ""
    regained, most = (
        analysis.outcome(_REGAINED, group=group),
        data.tables["courses"]["trials"].max(),
    )
    usual = f"{median(needed):,.0f}" if median(needed) <= most else "more than were run"
    return (
        f" The {len(needed)} that lose {adaptation.SMALLEST_LOSS:g} or more regain "
        f"{prose.interval(regained, '.0f')} percent of it in {most:,} trials. "
        f"{(needed <= most).sum()} of them reach {adaptation.RECOVERED:.0%}, and the median "
        f"number of trials for that is {usual}."
    )


def _draw_phase(ax: Axes, data: Data, metric: str, phase: str) -> None:
    probes = data.tables["courses"]
    start = probes.loc[probes["trials"] > 0, "trials"].min() / 3  # stands for 0 on the log axis
    for group, colour in style.colours(data.groups).items():
        ours = rows(probes, group=group, phase=phase)
        if ours.empty:
            continue
        samples = {trials or start: values for trials, values in ours.groupby("trials")[metric]}
        marks.curve(ax, samples, colour)
        before = style.finite(rows(probes, group=group, phase="before")[metric].mean())
        ax.plot([start, max(samples)], [before] * 2, ":", color=colour, linewidth=1)
