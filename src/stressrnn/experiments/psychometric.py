"""Accuracy against the strength of the evidence (the paper's Figure 2a)."""

from collections.abc import Iterator

from stressrnn.experiments import prose
from stressrnn.experiments.comparisons import compare_groups, group_finding
from stressrnn.experiments.data import Analysis, Data
from stressrnn.experiments.design import Cohort, Setup
from stressrnn.experiments.experiment import PERFORMANCE, GroupExperiment, TrialCount, need
from stressrnn.experiments.measurement import Evaluation, Request
from stressrnn.settings import Many, NonNegative, Positive, as_list

_UNTRAINED_LEVELS = (0.008, 0.016, 0.75)


def _regime(level: float, cohort: Cohort) -> str:
    trained = [x for x in as_list(cohort.trained_with("evidence")) if x]
    return "trained" if trained and min(trained) <= level <= max(trained) else "untrained"


class Psychometric(GroupExperiment):
    kind = "psychometric"
    heading = "Accuracy against evidence"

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
        found = Analysis()
        for condition in self.conditions(self.deltas):
            labels = condition.labels()
            when = prose.under(**labels)
            group_finding(found, data, "accuracy", f"over all levels of evidence, {when}", **labels)
            for level in data.levels("evidence"):
                at = f"evidence {level:g}, {when}"
                compare_groups(found, data, "accuracy", at, evidence=level, **labels)
        return found

    def method(self) -> str:
        return (
            f"Each network ran {self.n_trials:,} trials at each level of evidence, "
            f"{self.said(self.deltas)}."
        )
