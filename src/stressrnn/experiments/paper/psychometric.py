"""Accuracy against the strength of the evidence (the paper's Figure 2a)."""

import dataclasses
from collections.abc import Iterator

from matplotlib.figure import Figure

from stressrnn._util.settings import Many, NonNegative, Positive, as_list
from stressrnn.experiments import panels, plain, prose
from stressrnn.experiments.data import Data
from stressrnn.experiments.design import (
    BASELINE,
    Cohort,
    Condition,
    Setup,
)
from stressrnn.experiments.experiment import (
    PERFORMANCE,
    GroupExperiment,
    TrialCount,
    need,
)
from stressrnn.experiments.measurement import (
    Evaluation,
    Request,
)
from stressrnn.experiments.outcomes import Analysis
from stressrnn.plot import marks, style

_UNTRAINED_LEVELS = (0.008, 0.016, 0.75)


def _regime(level: float, cohort: Cohort) -> str:
    trained = [x for x in as_list(cohort.trained_with("evidence")) if x]
    return "trained" if trained and min(trained) <= level <= max(trained) else "untrained"


class Psychometric(GroupExperiment):
    kind = "psychometric"
    heading = "How much evidence does a right answer need?"

    deltas: Many[NonNegative] = (0.25,)
    """Magnitudes to test."""
    evidence: Many[Positive] | None = None
    """Levels to test. By default those of training, and 0.008, 0.016 and 0.75."""
    n_trials: TrialCount = 2000
    """Test trials for each network, level and condition."""

    def requests(self, setup: Setup) -> Iterator[Request]:
        trained = [x for x in as_list(need(setup, "evidence", "a psychometric curve")) if x]
        for level in sorted(self.evidence or {*trained, *_UNTRAINED_LEVELS}):
            task = setup.task.updated({"evidence": level})
            for group, cohort in self.cohorts(setup):
                labels = {"evidence": level, "regime": _regime(level, cohort)}
                for condition in self.conditions(self.deltas):
                    evaluation = Evaluation(condition=condition, n_trials=self.n_trials)
                    yield Request(group, cohort, task, evaluation, labels, PERFORMANCE)

    def analyse(self, data: Data) -> Analysis:
        analysis = Analysis()
        for condition in self.conditions(self.deltas):
            overall = data.by_group("accuracy", mean_over="evidence", **condition.labels())
            analysis.test_groups(data, "accuracy", overall, _over_all_levels(condition))
            for score in data.scores:
                values = data.by_group(score, mean_over="evidence", **condition.labels())
                analysis.test_groups(data, score, values, _over_all_levels(condition))
            for level in data.levels("evidence"):
                accuracy = data.by_group("accuracy", evidence=level, **condition.labels())
                when = f"evidence {level:g}, {condition.in_words()}"
                analysis.test_groups(data, "accuracy", accuracy, when)
        return analysis

    def plain_answer(self, data: Data, analysis: Analysis) -> Iterator[str]:
        for condition in (self.at(max(self.deltas)), BASELINE):
            overall = data.by_group("accuracy", mean_over="evidence", **condition.labels())
            told = plain.compared(analysis, "accuracy", overall, _over_all_levels(condition))
            yield f"Over all levels of evidence, accuracy {plain.under(condition)} is {told}."

    def sentences(self, data: Data, analysis: Analysis) -> Iterator[str]:
        for condition in self.conditions(self.deltas):
            overall = data.by_group("accuracy", mean_over="evidence", **condition.labels())
            yield prose.groups_compared(analysis, "accuracy", overall, _over_all_levels(condition))

    def figure(self, data: Data, analysis: Analysis) -> Figure:
        data = dataclasses.replace(data, memoryless=None)  # that level is a mean over all evidence
        conditions = self.conditions(self.deltas)
        figure = panels.curves(
            data, ["accuracy", *data.scores], conditions, "evidence", marks.evidence()
        )
        for ax in figure.axes:
            style.log_axis(ax, "x")
        return figure

    def caption(self, data: Data) -> str:
        return (
            f"Performance against the strength of the evidence, whichever its sign. {panels.CURVES}"
        )

    def method(self) -> str:
        return (
            f"Each network ran {self.n_trials:,} trials at each level of evidence, "
            f"{self.conditions_in_words(self.deltas)}."
        )


def _over_all_levels(condition: Condition) -> str:
    return f"over all levels of evidence, {condition.in_words()}"
