"""Robustness against long delays, by training magnitude and size (the paper's Figure 4)."""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from pydantic import (
    Field,
)

from stressrnn._util import limits
from stressrnn._util.settings import Many, NonNegative, Positive
from stressrnn.analysis import statistics
from stressrnn.analysis.values import describe
from stressrnn.experiments import panels, plain, prose
from stressrnn.experiments.data import Data, rows
from stressrnn.experiments.design import BASELINE, Condition, Overrides, Setup
from stressrnn.experiments.experiment import OneOperator, TrialCount
from stressrnn.experiments.measurement import Request
from stressrnn.experiments.outcomes import Analysis
from stressrnn.experiments.paper.delay import DELAYS_MS, over_delays
from stressrnn.plot import marks, style
from stressrnn.stress.names import is_all_shipped, largest_magnitude

SWEEPS = {"train_delta": "training magnitudes", "n_units": "sizes"}
_AXES = {"train_delta": "Training magnitude", "n_units": "Size (units)"}
_REGIMES = ("trained", "long")
_TRAIN_DELTAS = (0.25, 0.5, 0.75, 1.0, 1.5, 2.0)
Samples = dict[float, tuple[pd.Series, pd.Series]]
"""Naive and resilient accuracies at each level of a sweep."""


class Tradeoff(OneOperator):
    kind = "tradeoff"
    heading = "What does resilience cost, and when?"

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
        most = largest_magnitude(self.stress) if is_all_shipped(self.stress) else 1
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
        """Each network's accuracy, averaged over the delays that have these labels."""
        chosen = data.where(**labels)

        def pair(n_units: int, train_delta: float) -> tuple[pd.Series, pd.Series]:
            accuracy = partial(chosen.values, "accuracy", mean_over="delay_ms", n_units=n_units)
            return accuracy(group="naive"), accuracy(group="resilient", train_delta=train_delta)

        if sweep == "n_units":
            return {size: pair(size, self.train_delta) for size in sorted(self.sizes)}
        return {delta: pair(data.n_units, delta) for delta in self.magnitudes}

    def cases(self, data: Data) -> Iterator[tuple[str, str, Condition]]:
        """Each sweep, regime of delays and condition."""
        regimes = [regime for regime in _REGIMES if regime in data.levels("regime")]
        return itertools.product(SWEEPS, regimes, self.conditions(self.deltas))

    def analyse(self, data: Data) -> Analysis:
        analysis, levels, pooled = Analysis(), [], []
        for case in self.cases(data):
            sweep, regime, condition = case
            labels = {"regime": regime, **condition.labels()}
            when = f"on {regime} delays, {condition.in_words()}"
            samples = self.samples(data, sweep, **labels)
            for level, (naive, resilient) in samples.items():
                gap = statistics.welch(naive, resilient)
                analysis.test(f"naive - resilient at {sweep} {level:g}, {when}", "accuracy", gap)
                row = {"sweep": sweep, "level": level, **labels}
                levels.append(row | _summary(naive, resilient) | {"p": gap.p})
            tests = pooled_tests(samples)
            for name, outcome in tests.items():
                comparison = f"{name} over {SWEEPS[sweep]}, {when}"
                analysis.test(comparison, "accuracy", outcome, "pooled", name=name, case=case)
            row = {"sweep": sweep, **labels, **_summary(*pool(samples))}
            row |= {f"{name}_p": outcome.p for name, outcome in tests.items()}
            pooled.append(row | {"interaction_slope": tests["interaction"].estimate})
        analysis.tables = {"levels": pd.DataFrame(levels), "pooled": pd.DataFrame(pooled)}
        return analysis

    def plain_answer(self, data: Data, analysis: Analysis) -> Iterator[str]:
        for sweep, regime, condition in self.cases(data):
            if _is_headline(regime, condition) and condition.delta in (0, max(self.deltas)):
                gap = analysis.outcome("accuracy", name="welch", case=(sweep, regime, condition))
                who = plain.clearly(gap, "clearly lower", "clearly higher", "not clearly different")
                naive, resilient = pool(
                    self.samples(data, sweep, regime=regime, **condition.labels())
                )
                yield (
                    f"Over all {SWEEPS[sweep]}, on {regime} delays {plain.under(condition)}, "
                    f"accuracy is {prose.mean(naive, plain.PERCENT)} in naive networks and "
                    f"{prose.mean(resilient, plain.PERCENT)} in resilient ones ({who})."
                )

    def sentences(self, data: Data, analysis: Analysis) -> Iterator[str]:
        for case in self.cases(data):
            sweep, regime, condition = case
            if _is_headline(regime, condition):
                gap = analysis.outcome("accuracy", name="welch", case=case)
                slope = analysis.outcome("accuracy", name="interaction", case=case)
                yield (
                    f"Over all {SWEEPS[sweep]}, on {regime} delays, {condition.in_words()}, naive "
                    f"minus resilient accuracy is {prose.interval(gap)}. Its slope against {sweep} "
                    f"is {prose.interval(slope, '+.2g')}."
                )

    def figure(self, data: Data, analysis: Analysis) -> Figure:
        columns = list(itertools.product(_REGIMES, SWEEPS))
        figure, axes = style.grid(2, len(columns), 1.7, sharey="row", sharex="col")
        dashes = panels.dashed(self.conditions(self.deltas))
        colours = style.colours(["naive", "resilient"])
        entries = style.group_entries(data.groups) | panels.dash_entries(dashes)
        for (top, bottom), (regime, sweep) in zip(axes.T, columns, strict=True):
            lines = {
                "naive": (top, colours["naive"]),
                "resilient": (top, colours["resilient"]),
                "gap": (bottom, style.BLACK),
            }
            for condition, linestyle in dashes.items():
                table = rows(
                    analysis.tables["levels"], sweep=sweep, regime=regime, **condition.labels()
                )
                if table.empty:
                    continue
                for name, (ax, colour) in lines.items():
                    mean, sem = table[f"{name}_mean"], table[f"{name}_sem"]
                    marks.band(ax, table["level"], mean, sem, colour, linestyle)
            entries |= panels.reference_lines(top, data)
            marks.zero_line(bottom)
            top.set_title(f"{regime.capitalize()} delays")
            bottom.set_xlabel(_AXES[sweep])
        axes[0, 0].set_ylabel(panels.label(data, "accuracy"))
        axes[1, 0].set_ylabel("Accuracy, naive minus resilient")
        style.letter(axes.flat)
        style.legend(figure, entries)
        return figure

    def caption(self, data: Data) -> str:
        return (
            "Accuracy (top) and the gap between the groups (bottom), as means with standard "
            "errors. All training magnitudes share one naive cohort."
        )

    def method(self) -> str:
        return (
            f"Resilient cohorts trained at magnitudes up to {prose.listing(self.magnitudes)}, and "
            f"both groups at sizes of {prose.listing(self.sizes)} units. Each network ran "
            f"{self.n_trials:,} trials at delays of {prose.listing(self.delays_ms)} ms, "
            f"{self.conditions_in_words(self.deltas)}. Groups were compared by Welch's test at "
            "each level and pooled, and by least squares with HC3 errors (accuracy ~ group + "
            "level, and group x level). All training magnitudes share one naive cohort, which "
            "counts once."
        )


def _is_headline(regime: str, condition: Condition) -> bool:
    stressed = condition != BASELINE
    shows_robustness = regime == "trained" and stressed
    shows_cost = regime == "long" and not stressed
    return shows_robustness or shows_cost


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
        slope = statistics.regression(-resilient, level=resilient_at)
    else:
        slope = statistics.regression(accuracy, both=group * level, group=group, level=level)
    return {
        "welch": statistics.welch(naive, resilient),
        "main_effect": statistics.regression(accuracy, group=group, **covariates),
        "interaction": slope,
    }


def _summary(naive: pd.Series, resilient: pd.Series) -> dict[str, float]:
    """Both groups, and their gap with its standard error (the paper's Eq. 20)."""
    a, b = describe(naive), describe(resilient)
    groups = {"naive": a, "resilient": b}
    row = {f"{g}_{key}": of[key] for g, of in groups.items() for key in ("n", "mean", "sem")}
    return row | {"gap_mean": a["mean"] - b["mean"], "gap_sem": np.hypot(a["sem"], b["sem"])}
