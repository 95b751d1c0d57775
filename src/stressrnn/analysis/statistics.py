"""Statistical tests with one network as the unit, all in one shape.

SciPy and statsmodels do the testing. This file chooses their options, adds an estimate with its
95% interval and an effect size, and turns data that allow no test into a stated reason.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.weightstats import DescrStatsW, ttost_ind

from stressrnn.analysis.values import median

_LARGEST_EXACT = 200
_FEWEST_TO_RESAMPLE = 5


@dataclasses.dataclass(frozen=True)
class Outcome:
    """The result of a test. `p` is two-sided, and NaN where `note` says why there is none.

    `missing` counts values that were NaN and so are not in `n` or `n_other`. The sign of
    `effect_size` is the direction that the test found.
    """

    test: str
    n: int
    n_other: int | None = None
    missing: int = 0
    estimate_of: str = ""
    estimate: float = np.nan
    low: float = np.nan
    high: float = np.nan
    effect: str = ""
    effect_size: float = np.nan
    statistic: float = np.nan
    p: float = np.nan
    note: str = ""

    def but(self, **changes: object) -> "Outcome":
        return dataclasses.replace(self, **changes)  # type: ignore[arg-type]


def _start(test: str, of: str, *samples: ArrayLike) -> tuple[Outcome, list[np.ndarray]]:
    arrays = [np.asarray(sample, float) for sample in samples]
    known = [array[~np.isnan(array)] for array in arrays]
    missing = sum(map(len, arrays)) - sum(map(len, known))
    other = len(known[1]) if len(known) > 1 else None
    note = "needs at least 2 networks a group" if min(map(len, known)) < 2 else ""
    return Outcome(test, len(known[0]), other, missing, of, note=note), known


def _start_with_means(test: str, *samples: ArrayLike) -> tuple[Outcome, list[np.ndarray]]:
    base, known = _start(test, "difference of means" if samples[1:] else "mean", *samples)
    if not all(np.isfinite(x).all() for x in known):
        return base.but(note="some values are infinite"), known
    if all(map(len, known)):
        base = base.but(estimate=known[0].mean() - sum(x.mean() for x in known[1:]))
    if not base.note and not any(np.ptp(x) for x in known):
        base = base.but(note="the values do not vary")
    return base, known


def welch(a: ArrayLike, b: ArrayLike, null: float = 0.0) -> Outcome:
    """Welch's t test of mean(a) - mean(b) against `null`."""
    base, (x, y) = _start_with_means("Welch", a, b)
    if base.note:
        return base
    compared = DescrStatsW(x).get_compare(DescrStatsW(y))
    statistic, p, _ = compared.ttest_ind(usevar="unequal", value=null)
    low, high = compared.tconfint_diff(usevar="unequal")
    d = (base.estimate - null) / np.sqrt((x.var(ddof=1) + y.var(ddof=1)) / 2)
    return base.but(low=low, high=high, effect="Cohen d", effect_size=d, statistic=statistic, p=p)


def t_test(values: ArrayLike, null: float = 0.0) -> Outcome:
    """A one-sample t test, which on differences is the paired test."""
    base, (x,) = _start_with_means("t test", values)
    if base.note:
        return base
    statistic, p, _ = DescrStatsW(x).ttest_mean(null)
    low, high = DescrStatsW(x).tconfint_mean()
    d = (base.estimate - null) / x.std(ddof=1)
    return base.but(low=low, high=high, effect="Cohen d", effect_size=d, statistic=statistic, p=p)


def equivalence(a: ArrayLike, b: ArrayLike | None = None, *, margin: float) -> Outcome:
    """Two one-sided t tests. A small p says that the mean (difference) is within `margin` of 0."""
    base = (t_test(a) if b is None else welch(a, b)).but(test=f"equivalence within {margin:g}")
    if base.note:
        return base
    _, known = _start("", "", *([a] if b is None else [a, b]))
    if b is None:
        p = DescrStatsW(known[0]).ttost_mean(-margin, margin)[0]
    else:
        p = ttost_ind(*known, -margin, margin, usevar="unequal")[0]
    return base.but(statistic=np.nan, p=p)


def wilcoxon(values: ArrayLike) -> Outcome:
    """The signed-rank test against 0: exact up to 200 untied values. Infinite values rank last."""
    base, (x,) = _start("Wilcoxon", "median", values)
    base = base.but(estimate=median(x))
    moved = _finite_stand_ins(x[x != 0])
    if base.note or not len(moved):
        return base.but(note=base.note or "every value is zero")
    ranks = stats.rankdata(np.abs(moved))
    exact = len(moved) <= _LARGEST_EXACT and len(set(ranks)) == len(ranks)
    result = stats.wilcoxon(moved, method="exact" if exact else "auto")
    low, high = stats.quantile_test(x).confidence_interval()
    return base.but(
        low=low,
        high=high,
        effect="rank-biserial r",
        effect_size=(ranks * np.sign(moved)).sum() / ranks.sum(),
        statistic=result.statistic,
        p=result.pvalue,
        note="an interval needs at least 6 networks" if np.isnan(low) else "",
    )


def mann_whitney(a: ArrayLike, b: ArrayLike) -> Outcome:
    """The Mann-Whitney test. U counts the pairs in which `a` is larger."""
    base, (x, y) = _start("Mann-Whitney", "difference of medians", a, b)
    base = base.but(estimate=median(x) - median(y))
    if base.note or len({*x, *y}) == 1:
        return base.but(note=base.note or "the values do not vary")
    result = stats.mannwhitneyu(x, y)
    r = 2 * result.statistic / (len(x) * len(y)) - 1
    base = base.but(effect="rank-biserial r", effect_size=r)
    base = base.but(statistic=result.statistic, p=result.pvalue)
    if min(len(x), len(y)) < _FEWEST_TO_RESAMPLE or not np.isfinite([*x, *y]).all():
        return base.but(note="an interval needs at least 5 networks a group, all finite")
    low, high = stats.bootstrap(
        (np.sort(x), np.sort(y)),
        lambda x, y, axis: np.median(x, axis=axis) - np.median(y, axis=axis),
        n_resamples=1999,
        batch=250,
        method="percentile",
        random_state=np.random.default_rng(0),
    ).confidence_interval
    return base.but(low=low, high=high)


def brown_forsythe(a: ArrayLike, b: ArrayLike) -> Outcome:
    """Whether two groups differ in spread: their mean absolute deviations from the median."""
    base, known = _start_with_means("Brown-Forsythe", a, b)
    of = {"test": base.test, "estimate_of": "difference of spreads", "missing": base.missing}
    if base.note or min(map(len, known)) < 3:
        return base.but(**of, estimate=np.nan, note=base.note or "needs 3 networks a group")
    spreads = welch(*(np.abs(x - np.median(x)) for x in known)).but(**of)
    if spreads.note:
        return spreads
    statistic, p = stats.levene(*known, center="median")
    return spreads.but(statistic=statistic, p=p)


def regression(response: ArrayLike, **predictors: ArrayLike) -> Outcome:
    """The first predictor's coefficient in least squares, with HC3 standard errors."""
    table = pd.DataFrame({name: np.asarray(x, float) for name, x in predictors.items()})
    y = np.asarray(response, float)
    base, _ = _start_with_means("OLS with HC3", y)
    base = base.but(estimate_of="coefficient", estimate=np.nan)
    if base.note:
        return base
    known = ~np.isnan(y)
    design = np.column_stack([table[known], np.ones(base.n)])
    leverage = np.einsum("np,pn->n", design, np.linalg.pinv(design))
    if np.linalg.matrix_rank(design) < design.shape[1] or leverage.max() > 1 - 1e-9:
        return base.but(note="too few networks or levels for this model")
    fit = OLS(y[known], design).fit(cov_type="HC3", use_t=True)
    if fit.ssr <= 1e-20 * fit.centered_tss:
        return base.but(estimate=fit.params[0], note="the model fits without error")
    (low, high), t = fit.conf_int()[0], fit.tvalues[0]
    partial = t / np.sqrt(t**2 + fit.df_resid)
    base = base.but(estimate=fit.params[0], low=low, high=high, statistic=t, p=fit.pvalues[0])
    return base.but(effect="partial r", effect_size=partial)


def benjamini_hochberg(p: Sequence[float] | pd.Series) -> np.ndarray:
    """q values. Tests that could not be made (NaN) are not part of the family."""
    q = np.array(p, float)
    known = ~np.isnan(q)
    if known.any():
        q[known] = stats.false_discovery_control(q[known])
    return q


def _finite_stand_ins(values: np.ndarray) -> np.ndarray:
    return np.clip(values, -np.finfo(float).max, np.finfo(float).max)
