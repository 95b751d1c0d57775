"""Is it this stress that makes networks resilient, or any noise in training?"""

from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure

from stressrnn._util.settings import Many, Positive
from stressrnn.analysis import statistics
from stressrnn.experiments import panels, plain, prose
from stressrnn.experiments.data import Data
from stressrnn.experiments.design import BASELINE, Condition, Setup
from stressrnn.experiments.experiment import OneOperator, TrialCount
from stressrnn.experiments.measurement import Request
from stressrnn.experiments.outcomes import Analysis
from stressrnn.experiments.paper.delay import DELAYS_MS, over_delays
from stressrnn.experiments.paper.topology import Graph
from stressrnn.plot import style


class TrainingControls(OneOperator):
    kind = "training_controls"
    heading = "Is it this stress that makes networks resilient, or any noise?"

    noise: Positive = 0.1
    """The noisy cohort trains with added state noise of an amplitude drawn from 0 to this."""
    delta: Positive = 0.25
    """Magnitude of the test of robustness."""
    delays_ms: Many[Positive] = DELAYS_MS
    """Delays to test."""
    n_trials: TrialCount = 2000
    """Test trials for each network, delay and condition."""

    def requests(self, setup: Setup) -> Iterator[Request]:
        trained_under = {
            "naive": BASELINE,
            "resilient": self.at(self.train_delta),
            "dispersion only": self.at(0),
            "shift only": self.at(self.train_delta).replace(dispersion=0),
            "state noise": Condition(stress="noise", delta=self.noise),
        }
        cohorts = [(group, setup.cohort(condition)) for group, condition in trained_under.items()]
        yield from over_delays(
            setup, cohorts, self.conditions([self.delta]), self.delays_ms, self.n_trials
        )
        yield from (Request(group, cohort, setup.task, Graph()) for group, cohort in cohorts)

    def compared(self, data: Data) -> dict[str, tuple[str, dict[str, pd.Series]]]:
        """What the cohorts are compared on, in words: a metric, and its values by group."""
        stressed = data.by_group(
            "accuracy", mean_over="delay_ms", regime="trained", delta=self.delta
        )
        long = data.by_group("accuracy", mean_over="delay_ms", regime="long", delta=0)
        return {
            "stressed accuracy on trained delays": ("accuracy", stressed),
            "unstressed accuracy on long delays": ("accuracy", long),
            "density": ("density", data.by_group("density")),
        }

    def analyse(self, data: Data) -> Analysis:
        analysis = Analysis()
        for what, (metric, values) in self.compared(data).items():
            for against, groups in (("naive", data.groups[1:]), ("resilient", data.groups[2:])):
                for group in groups:
                    outcome = statistics.welch(values[group], values[against])
                    comparison = f"{group} - {against}, {what}"
                    analysis.test(comparison, metric, outcome, what=what, pair=(group, against))
        return analysis

    def plain_answer(self, data: Data, analysis: Analysis) -> Iterator[str]:
        for what, (metric, values) in self.compared(data).items():
            told = []
            for group in data.groups[1:]:
                gap = analysis.outcome(metric, what=what, pair=(group, "naive"))
                standing = plain.clearly(
                    gap, "clearly higher", "clearly lower", "not clearly different"
                )
                told.append(f"{prose.mean(values[group], plain.PERCENT)} for {group} ({standing})")
            naive = prose.mean(values["naive"], plain.PERCENT)
            yield prose.sentence(
                f"{what} is {naive} in naive networks, against {prose.listing(told)}"
            )

    def sentences(self, data: Data, analysis: Analysis) -> Iterator[str]:
        for what, (metric, values) in self.compared(data).items():
            gaps = []
            for group in data.groups[1:]:
                gap = analysis.outcome(metric, what=what, pair=(group, "naive"))
                gaps.append(f"{prose.interval(gap)} for {group} ({prose.count(values[group])})")
            yield (
                f"In naive networks ({prose.count(values['naive'])}), {what} is "
                f"{prose.mean(values['naive'])}. It differs from that by {prose.listing(gaps)}."
            )

    def figure(self, data: Data, analysis: Analysis) -> Figure:
        figure, [axes] = style.grid(1, 3, 2.4)
        entries: panels.Legend = {}
        for ax, (what, (metric, values)) in zip(axes, self.compared(data).items(), strict=True):
            panels.by_group(ax, data, metric, values)
            ax.set_title(what.capitalize())
            if metric == "accuracy":
                entries |= panels.reference_lines(ax, data)
        style.letter(axes)
        style.legend(figure, entries)
        return figure

    def caption(self, data: Data) -> str:
        return (
            "Networks by what they trained under: the stress's random spread alone (dispersion "
            f"only), its mean change alone (shift only), or noise in the units. {panels.DOTS}"
        )

    def method(self) -> str:
        return (
            "Beside the naive and resilient cohorts, one trained under the operator's dispersion "
            "with no mean change, one under its mean change with no dispersion, and one with added "
            f"state noise of amplitude 0 to {self.noise:g}. Each network ran {self.n_trials:,} "
            f"trials at delays of {prose.listing(self.delays_ms)} ms, "
            f"{self.conditions_in_words([self.delta])}."
        )
