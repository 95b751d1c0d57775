"""Is resilience specific? Networks trained under each operator, tested under every one."""

import itertools
from collections.abc import Iterator

import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from stressrnn._util.settings import NonNegative
from stressrnn.analysis import statistics
from stressrnn.analysis.values import describe
from stressrnn.experiments import panels, prose
from stressrnn.experiments.data import Data
from stressrnn.experiments.design import BASELINE, NONE, Setup
from stressrnn.experiments.experiment import PERFORMANCE, ManyOperators, TrialCount
from stressrnn.experiments.measurement import Evaluation, Request
from stressrnn.experiments.outcomes import Analysis
from stressrnn.plot import marks, style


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
        analysis, names = Analysis(), [NONE, *self.stress]
        accuracy = {
            (trained, tested): data.values("accuracy", trained_under=trained, stress=tested)
            for trained, tested in itertools.product(names, names)
        }
        analysis.tables["matrix"] = pd.DataFrame(
            {"trained_under": trained, "stress": tested} | describe(values)
            for (trained, tested), values in accuracy.items()
        )
        for tested, trained in itertools.product(self.stress, self.stress):
            ours, who = accuracy[trained, tested], f"under {tested}, trained under {trained}"
            gain = statistics.welch(ours, accuracy[NONE, tested])
            family = "own" if trained == tested else "transfer"
            analysis.test(f"{who} - naive", "accuracy", gain, family)
            if trained != tested:
                gap = statistics.welch(ours, accuracy[tested, tested])
                analysis.test(f"{who} - under its own", "accuracy", gap, "specificity")
        return analysis

    def plain_answer(self, data: Data, analysis: Analysis) -> Iterator[str]:
        tests = analysis.tests
        for family, when in (("own", "that same stress"), ("transfer", "another one")):
            if len(ours := tests[tests["family"] == family]):
                better = ((ours["q"] < 0.05) & (ours["estimate"] > 0)).sum()
                gain = prose.number(100 * ours["estimate"].mean(), "+.1f")
                yield (
                    f"Training under a stress clearly protects against {when} in {better} of "
                    f"{len(ours)} cases. On average, it changes accuracy there by {gain} points."
                )

    def sentences(self, data: Data, analysis: Analysis) -> Iterator[str]:
        for family, tests in analysis.tests.groupby("family", sort=False):
            sure = tests[tests["q"] < 0.05]
            better, worse = (sure["estimate"] > 0).sum(), (sure["estimate"] < 0).sum()
            who, than = _SAID[str(family)]
            yield (
                f"{who} are more accurate than {than} in {better} of {len(tests)} cases and "
                f"less in {worse} (q < 0.05; {tests['p'].isna().sum()} could not be tested). The "
                f"mean difference is {prose.mean(tests['estimate'], '+.3f')}."
            )

    def figure(self, data: Data, analysis: Analysis) -> Figure:
        names, halfway = [NONE, *self.stress], (1 + data.chance) / 2
        means = analysis.tables["matrix"].pivot(
            index="trained_under", columns="stress", values="mean"
        )
        figure, [[ax]] = style.grid(1, 1, 1 + 0.28 * len(names), wide=True)
        scale = ScalarMappable(Normalize(data.chance, 1), "cividis")
        marks.numbers(ax, means.loc[names, names], scale, "{:.2f}", lambda mean: mean < halfway)
        for k in range(1, len(names)):
            corner = k - 0.5, k - 0.5
            ax.add_patch(Rectangle(corner, 1, 1, fill=False, edgecolor=style.RED, linewidth=1.1))
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_ticks(range(len(names)), list(map(panels.operator, names)))
        ax.set(xlabel=f"Tested under (magnitude {self.delta:g})", ylabel="Trained under")
        figure.colorbar(scale, ax=ax, label=panels.label(data, "accuracy"), extend="min")
        return figure

    def caption(self, data: Data) -> str:
        return "Mean accuracy. Outlined cells are the stress that each group trained under."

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
