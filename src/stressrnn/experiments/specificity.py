"""Is resilience specific? Networks trained under each operator, tested under every one."""

import itertools
from collections.abc import Iterator

import pandas as pd

from stressrnn.analysis import statistics
from stressrnn.experiments import prose
from stressrnn.experiments.data import Analysis, Data, describe
from stressrnn.experiments.design import BASELINE, NONE, Setup
from stressrnn.experiments.experiment import PERFORMANCE, ManyOperators, TrialCount
from stressrnn.experiments.measurement import Evaluation, Request
from stressrnn.settings import NonNegative


class Specificity(ManyOperators):
    kind = "specificity"
    heading = "Is resilience specific?"

    delta: NonNegative = 0.25
    """Magnitude of every test."""
    n_trials: TrialCount = 2000
    """Test trials for each network and condition."""

    def requests(self, setup: Setup) -> Iterator[Request]:
        tests = [BASELINE, *(self.under(name, self.delta) for name in self.stress)]
        for trained in (BASELINE, *(self.under(name, self.train_delta) for name in self.stress)):
            group, cohort = "naive" if trained == BASELINE else "resilient", setup.cohort(trained)
            for condition in tests:
                evaluation = Evaluation(condition=condition, n_trials=self.n_trials)
                yield Request(group, cohort, setup.task, evaluation, metrics=PERFORMANCE)

    def analyse(self, data: Data) -> Analysis:
        found, names = Analysis(), [NONE, *self.stress]
        accuracy = {
            (a, b): data.values("accuracy", trained_under=a, stress=b) for a in names for b in names
        }
        found.tables["matrix"] = pd.DataFrame(
            {"trained_under": a, "stress": b} | describe(values)
            for (a, b), values in accuracy.items()
        )
        for tested, trained in itertools.product(self.stress, self.stress):
            ours, said = accuracy[trained, tested], f"under {tested}, trained under {trained}"
            gain = statistics.welch(ours, accuracy[NONE, tested])
            found.test(
                f"{said} - naive", "accuracy", gain, "own" if trained == tested else "transfer"
            )
            if trained != tested:
                gap = statistics.welch(ours, accuracy[tested, tested])
                found.test(f"{said} - under its own", "accuracy", gap, "specificity")
        for family, tests in found.tests.groupby("family", sort=False):
            sure = tests[tests["q"] < 0.05]
            better, worse = (sure["estimate"] > 0).sum(), (sure["estimate"] < 0).sum()
            who, than = _SAID[str(family)]
            found.findings.append(
                f"{who} are more accurate than {than} in {better} of {len(tests)} cases and "
                f"less in {worse} (q < 0.05; {tests['p'].isna().sum()} could not be tested). The "
                f"mean difference is {prose.mean(tests['estimate'], '+.3f')}."
            )
        return found

    def method(self) -> str:
        return (
            f"Naive networks, and a cohort trained under each of {prose.listing(self.stress)}, ran "
            f"{self.n_trials:,} trials unstressed and under each of those at {self.delta:g} "
            f"(dispersion {self.dispersion:g}). Cohorts were compared by Welch's test."
        )


_SAID = {
    "own": ("Networks tested under the operator of their training", "naive ones"),
    "transfer": ("Networks tested under another operator", "naive ones"),
    "specificity": ("Networks tested under another operator", "those trained under it"),
}
