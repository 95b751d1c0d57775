"""Robustness against long delays, by training magnitude and size (the paper's Figure 4)."""

from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from stressrnn import limits
from stressrnn.analysis import statistics
from stressrnn.experiments import prose
from stressrnn.experiments.data import Analysis, Data, describe
from stressrnn.experiments.delay import DELAYS_MS, REGIMES, over_delays
from stressrnn.experiments.design import Overrides, Setup
from stressrnn.experiments.experiment import OneOperator, TrialCount
from stressrnn.experiments.measurement import Request
from stressrnn.operator_names import largest_magnitude
from stressrnn.settings import Many, NonNegative, Positive

SWEEPS = {"train_delta": "training magnitudes", "n_units": "sizes"}
_TRAIN_DELTAS = (0.25, 0.5, 0.75, 1.0, 1.5, 2.0)
Samples = dict[float, tuple[pd.Series, pd.Series]]
"""Naive and resilient accuracies at each level of a sweep."""


class Tradeoff(OneOperator):
    kind = "tradeoff"
    heading = "The trade-off, by training magnitude and size"

    train_deltas: Many[Positive] | None = None
    """Training magnitudes. By default 0.25, 0.5, 0.75, 1, 1.5 and 2, where the operator can."""
    sizes: Many[Annotated[int, Field(ge=2, le=limits.UNITS)]] = (50, 100, 200, 400, 500)
    """Numbers of units."""
    deltas: Many[NonNegative] = (0.25,)
    """Magnitudes to test."""
    delays_ms: Many[Positive] = DELAYS_MS
    """Delays to test."""
    n_trials: TrialCount = 2000
    """Test trials for each network, delay and condition."""

    @property
    def magnitudes(self) -> list[float]:
        most = largest_magnitude(self.stress)
        return sorted(self.train_deltas or (delta for delta in _TRAIN_DELTAS if delta <= most))

    def requests(self, setup: Setup) -> Iterator[Request]:
        cohorts = [("naive", setup.cohort())]
        cohorts += [("resilient", setup.cohort(self.at(delta))) for delta in self.magnitudes]
        for size in self.sizes:
            sized = setup.changed_by(Overrides(network={"n_units": size}))
            cohorts += sized.groups(("naive", "resilient"), self.at(self.train_delta)).items()
        conditions = self.conditions(self.deltas)
        return over_delays(setup, cohorts, conditions, self.delays_ms, self.n_trials)

    def samples(self, data: Data, sweep: str, **labels: Any) -> Samples:
        def pair(n_units: int, train_delta: float) -> tuple[pd.Series, pd.Series]:
            sized = labels | {"n_units": n_units}
            resilient = data.values("accuracy", group="resilient", train_delta=train_delta, **sized)
            return data.values("accuracy", group="naive", **sized), resilient

        if sweep == "n_units":
            return {size: pair(size, self.train_delta) for size in sorted(self.sizes)}
        return {delta: pair(data.n_units, delta) for delta in self.magnitudes}

    def analyse(self, data: Data) -> Analysis:
        found, levels, pooled = Analysis(), [], []
        for sweep, over in SWEEPS.items():
            for regime in (r for r in REGIMES if r in data.levels("regime")):
                for condition in self.conditions(self.deltas):
                    labels = {"regime": regime, **condition.labels()}
                    when = f"on {regime} delays, {prose.under(**condition.labels())}"
                    samples = self.samples(data, sweep, **labels)
                    for level, (naive, resilient) in samples.items():
                        said = f"naive - resilient at {sweep} {level:g}, {when}"
                        gap = found.test(said, "accuracy", statistics.welch(naive, resilient))
                        row = {"sweep": sweep, "level": level, **labels}
                        levels.append(row | _summary(naive, resilient) | {"p": gap.p})
                    tests = pooled_tests(samples)
                    for name, outcome in tests.items():
                        found.test(f"{name} over {over}, {when}", "accuracy", outcome, "pooled")
                    row = {"sweep": sweep, **labels, **_summary(*pool(samples))}
                    row |= {f"{name}_p": outcome.p for name, outcome in tests.items()}
                    pooled.append(row | {"interaction_slope": tests["interaction"].estimate})
                    if (regime == "long") == (condition.stress == "none"):
                        found.findings.append(
                            f"Over all {over}, {when}, naive minus resilient accuracy is "
                            f"{prose.interval(tests['welch'])}. Its slope against {sweep} is "
                            f"{prose.interval(tests['interaction'], '+.2g')}."
                        )
        found.tables = {"levels": pd.DataFrame(levels), "pooled": pd.DataFrame(pooled)}
        return found

    def method(self) -> str:
        return (
            f"Resilient cohorts trained at magnitudes up to {prose.listing(self.magnitudes)}, and "
            f"both groups at sizes of {prose.listing(self.sizes)} units. Each network ran "
            f"{self.n_trials:,} trials at delays of {prose.listing(self.delays_ms)} ms, "
            f"{self.said(self.deltas)}. Groups were compared by Welch's test at each level and "
            "pooled, and by least squares with HC3 errors (accuracy ~ group + level, and "
            "group x level). All training magnitudes share one naive cohort, which counts once."
        )


def pool(samples: Samples) -> tuple[pd.Series, pd.Series]:
    """Each group's networks over all levels, each counted once."""
    naive, resilient = (pd.concat(group) for group in zip(*samples.values(), strict=True))
    return naive[~naive.index.duplicated()], resilient


def pooled_tests(samples: Samples) -> dict[str, statistics.Outcome]:
    """Naive minus resilient over a sweep: Welch's test, the HC3 main effect and its slope.

    A naive cohort that all levels share counts once, at the mean level. It has no slope, so the
    slope of the gap is then minus that of the resilient networks.
    """
    naive, resilient = pool(samples)
    naive_at, resilient_at = (
        np.repeat(list(samples), [len(pair[k]) for pair in samples.values()]) for k in (0, 1)
    )
    shared = len(naive_at) > len(naive)
    if shared:
        naive_at = np.full(len(naive), resilient_at.mean() if len(resilient) else 0)
    accuracy, level = np.r_[naive, resilient], np.r_[naive_at, resilient_at]
    group = np.repeat([1, 0], [len(naive), len(resilient)])
    covariates = {"level": level} if len(samples) > 1 else {}
    if shared:
        interaction = statistics.regression(-resilient, level=resilient_at)
    else:
        interaction = statistics.regression(accuracy, both=group * level, group=group, level=level)
    return {
        "welch": statistics.welch(naive, resilient),
        "main_effect": statistics.regression(accuracy, group=group, **covariates),
        "interaction": interaction,
    }


def _summary(naive: pd.Series, resilient: pd.Series) -> dict[str, float]:
    """Both groups, and their gap with its standard error (the paper's Eq. 20)."""
    a, b = describe(naive), describe(resilient)
    groups = {"naive": a, "resilient": b}
    row = {f"{g}_{key}": of[key] for g, of in groups.items() for key in ("n", "mean", "sem")}
    return row | {"gap_mean": a["mean"] - b["mean"], "gap_sem": np.hypot(a["sem"], b["sem"])}
