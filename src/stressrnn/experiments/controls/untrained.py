"""Are an operator's signatures learned? The same operators on networks before any training."""

import itertools
from collections.abc import Iterator

import pandas as pd

from stressrnn._util.settings import Many, NonNegative, Text
from stressrnn.analysis import statistics
from stressrnn.analysis.values import median
from stressrnn.experiments import prose
from stressrnn.experiments.data import Data
from stressrnn.experiments.design import Condition
from stressrnn.experiments.outcomes import Analysis
from stressrnn.experiments.paper.mechanisms import Mechanisms
from stressrnn.experiments.paper.stress_response import SIGNALS
from stressrnn.stress.names import CONTROLS


class Untrained(Mechanisms):
    kind = "untrained"
    heading = "Is the response to stress learned?"

    groups: Many[Text] | None = ("untrained", "naive")
    """The first is compared with each of the others."""
    deltas: Many[NonNegative] = (0.5,)
    """Magnitudes to test."""

    signatures: None = None
    """There are none, since nothing learned can be impaired."""

    def changes(self, data: Data, metric: str, condition: Condition) -> dict[str, pd.Series]:
        return {g: data.change(metric, group=g, **condition.labels()) for g in data.groups}

    def analyse(self, data: Data) -> Analysis:
        analysis = self.test_changes(data)
        for name, metric in itertools.product(self.stress, SIGNALS):
            condition = self.under(name, max(self.deltas))
            changes, when = (
                self.changes(data, metric, condition),
                f"% change {condition.in_words()}",
            )
            analysis.test_groups(
                data, metric, changes, when, statistics.mann_whitney, "between groups"
            )
        return analysis

    def plain_answer(self, data: Data, analysis: Analysis) -> Iterator[str]:
        delta = max(self.deltas)
        for first, other in data.pairs:
            alike = 0
            for name in self.stress:
                medians = [self.changes(data, m, self.under(name, delta)) for m in SIGNALS]
                alike += all(median(each[first]) * median(each[other]) > 0 for each in medians)
            yield (
                f"Under {alike} of {len(self.stress)} mechanisms, {first} networks move the same "
                f"way as {other} ones in all of the firing rate of E cells, their excitation, "
                "their inhibition and the ratio of those two."
            )

    def sentences(self, data: Data, analysis: Analysis) -> Iterator[str]:
        targeted = [name for name in self.stress if name not in CONTROLS]
        for name, (first, other) in itertools.product(targeted or self.stress, data.pairs):
            condition, told = self.under(name, max(self.deltas)), []
            for metric in SIGNALS:
                changes = self.changes(data, metric, condition)
                outcome = analysis.outcome(
                    metric, when=f"% change {condition.in_words()}", other=other
                )
                told.append(
                    f"{metric} by {prose.median_change(changes[first])} against "
                    f"{prose.median_change(changes[other])} ({prose.evidence(outcome)})"
                )
            yield (
                f"In {first} against {other} networks, {name} at {condition.delta:g} changes "
                f"{prose.listing(told)}."
            )

    def drawn_metrics(self, data: Data) -> dict[str, list[str]]:
        return {"activity": super().drawn_metrics(data)["activity"]}

    def method(self) -> str:
        return (
            f"Each network ran {self.n_trials:,} trials, each under {self.realisations:,} "
            f"realisations, unstressed and under {prose.listing(self.stress)} at "
            f"{prose.listing(self.deltas)}. Untrained networks have their initial weights. Percent "
            "changes were tested against zero (Wilcoxon) and between groups (Mann-Whitney)."
        )
