"""Are an operator's signatures learned? The same operators on networks before any training."""

from stressrnn.analysis import statistics
from stressrnn.experiments import prose
from stressrnn.experiments.data import Analysis, Data
from stressrnn.experiments.experiment import Text
from stressrnn.experiments.mechanisms import Mechanisms
from stressrnn.experiments.stress_response import SIGNALS
from stressrnn.operator_names import CONTROLS
from stressrnn.settings import Many, NonNegative


class Untrained(Mechanisms):
    kind = "untrained"
    heading = "Are the signatures learned?"

    groups: Many[Text] | None = ("untrained", "naive")
    """The first is compared with each of the others."""
    deltas: Many[NonNegative] = (0.5,)
    """Magnitudes to test."""

    def analyse(self, data: Data) -> Analysis:
        found = super().analyse(data)
        found.findings, delta = [], max(self.deltas)
        del found.tables["signatures"]  # performance cannot be impaired before it is learned
        for name in self.stress:
            for a, b in data.pairs:
                told = []
                for metric in SIGNALS:
                    first, other = (
                        data.change(metric, group=g, stress=name, delta=delta) for g in (a, b)
                    )
                    said = f"{a} - {b}, % change {prose.under(name, delta)}"
                    outcome = data.compare(statistics.mann_whitney, (a, b), first, other)
                    found.test(said, metric, outcome, "between groups")
                    told.append(
                        f"{metric} by {prose.median_change(first)} against "
                        f"{prose.median_change(other)} ({prose.evidence(outcome)})"
                    )
                if name not in CONTROLS or set(self.stress) <= set(CONTROLS):
                    found.findings.append(
                        f"In {a} against {b} networks, {name} at {delta:g} changes "
                        f"{prose.listing(told)}."
                    )
        return found

    def method(self) -> str:
        return (
            f"Each network ran {self.n_trials:,} trials, each under {self.realisations:,} "
            f"realisations, unstressed and under {prose.listing(self.stress)} at "
            f"{prose.listing(self.deltas)}. Untrained networks have their initial weights. Percent "
            "changes were tested against zero (Wilcoxon) and between groups (Mann-Whitney)."
        )
