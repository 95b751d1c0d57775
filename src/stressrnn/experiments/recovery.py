"""How fast learning makes up for a lasting stress, and what happens when the stress ends."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field

from stressrnn import analysis, limits
from stressrnn.analysis import statistics
from stressrnn.analysis.values import median
from stressrnn.experiments import prose
from stressrnn.experiments.data import Analysis, Data, rows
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
from stressrnn.recipe import Recipe
from stressrnn.settings import Positive
from stressrnn.tasks.task import Task


class Relearning(UnderCondition):
    stored_as = "Relearning"
    version = 1

    recipe: Recipe
    n_trials: int

    def take(self, subject: Subject, task: Task) -> Result:
        options: dict[str, Any] = subject.options | {"n_trials": self.n_trials}
        course = analysis.relearn(
            subject.network, task, self.condition.operator(), **options, **dict(self.recipe)
        )
        return result(reading(analysis.recovery(course), **self.condition.labels()), courses=course)

    def work(self) -> float:
        return 6 * self.recipe.steps * self.recipe.batch_size + 35 * self.n_trials


class Recovery(GroupExperiment):
    kind = "recovery"
    heading = "Recovery by learning"

    delta: Positive = 0.5
    """Magnitude of the lasting stress."""
    steps: int = Field(2000, ge=1, le=limits.TRAINING_STEPS)
    """Updates under the stress, and again after it."""
    learning_rate: Positive = 1e-4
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
        found = Analysis()
        for group in data.groups:
            loss, accuracy, rate = (
                found.test(group, metric, statistics.t_test(data.values(metric, group=group)))
                for metric in ("accuracy_lost", "accuracy_rebound", "r_e_rebound")
            )
            found.findings.append(
                f"In {group} networks (n = {loss.n}), {self.stress} at {self.delta:g} costs "
                f"{prose.interval(loss, '.3f')} in accuracy.{_regaining(found, data, group)} When "
                f"the stress is lifted, accuracy differs from before it by "
                f"{prose.interval(accuracy)}, and r_e by {prose.interval(rate, '+.0f')} percent."
            )
        return found

    def method(self) -> str:
        return (
            f"Each trained network made {self.steps:,} more updates at a constant rate of "
            f"{self.learning_rate:g} under {self.stress} at {self.delta:g} (dispersion "
            f"{self.dispersion:g}), and then as many without it. Accuracy was probed on "
            f"{self.n_trials:,} trials at up to 17 times in each phase."
        )


def _regaining(found: Analysis, data: Data, group: str) -> str:
    needed = data.values("trials_to_recover", group=group).dropna()
    if needed.empty:
        return ""
    courses = rows(data.tables["courses"], network=list(needed.index), phase="stressed")
    accuracy, most = courses.groupby("network")["accuracy"], courses["trials"].max()
    lost = data.values("accuracy_lost", group=group)[accuracy.first().index]
    shares = 100 * (accuracy.last() - accuracy.first()) / lost
    share = found.test(group, "% of the loss regained", statistics.t_test(shares))
    middle = median(needed)
    usual = f"{middle:,.0f}" if middle <= most else "more than were run"
    return (
        f" The {len(needed)} that lose 0.02 or more regain {prose.interval(share, '.0f')} percent "
        f"of it in {most:,} trials. {(needed <= most).sum()} of them reach 90%, and the median "
        f"number of trials for that is {usual}."
    )
