"""Statistical tests with one network as the unit, all in one shape.

SciPy and statsmodels do the testing, but for the exact p of ranks, where SciPy allows no ties and
loses the far tail to rounding. This file chooses their options, adds an estimate with its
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
_LARGEST_EXACT_PAIRS = 2000  # the smaller group's size times that of both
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
    return _two_sample_t("Welch", a, b, null, variances="unequal")


def _two_sample_t(test: str, a: ArrayLike, b: ArrayLike, null: float, variances: str) -> Outcome:
    base, (x, y) = _start_with_means(test, a, b)
    if base.note:
        return base
    compared = DescrStatsW(x).get_compare(DescrStatsW(y))
    statistic, p, _ = compared.ttest_ind(usevar=variances, value=null)
    low, high = compared.tconfint_diff(usevar=variances)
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
    """The signed-rank test against 0: exact up to 200 values. Infinite values rank last."""
    base, (x,) = _start("Wilcoxon", "median", values)
    base = base.but(estimate=median(x))
    moved = _finite_stand_ins(x[x != 0])
    if base.note or not len(moved):
        return base.but(note=base.note or "every value is zero")
    ranks = stats.rankdata(np.abs(moved))
    statistic = min(ranks[moved > 0].sum(), ranks[moved < 0].sum())
    if len(moved) <= _LARGEST_EXACT:
        p = _exact_signed_rank_p(ranks, statistic)
    else:
        p = stats.wilcoxon(moved).pvalue
    low, high = stats.quantile_test(x).confidence_interval()
    return base.but(
        low=low,
        high=high,
        effect="rank-biserial r",
        effect_size=(ranks * np.sign(moved)).sum() / ranks.sum(),
        statistic=statistic,
        p=p,
        note="an interval needs at least 6 networks" if np.isnan(low) else "",
    )


def mann_whitney(a: ArrayLike, b: ArrayLike) -> Outcome:
    """The Mann-Whitney test: exact up to about 30 a group. U counts pairs with `a` larger."""
    base, (x, y) = _start("Mann-Whitney", "difference of medians", a, b)
    base = base.but(estimate=median(x) - median(y))
    if base.note or len({*x, *y}) == 1:
        return base.but(note=base.note or "the values do not vary")
    result = stats.mannwhitneyu(x, y, method="asymptotic")
    exact = min(len(x), len(y)) * (len(x) + len(y)) <= _LARGEST_EXACT_PAIRS
    r = 2 * result.statistic / (len(x) * len(y)) - 1
    base = base.but(effect="rank-biserial r", effect_size=r)
    base = base.but(
        statistic=result.statistic, p=_exact_rank_sum_p(x, y) if exact else result.pvalue
    )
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
    # For two groups its F is the square of Student's t, which gives the interval too.
    first, second = (np.abs(x - np.median(x)) for x in known)
    spreads = _two_sample_t(base.test, first, second, 0.0, variances="pooled")
    return spreads.but(**of, statistic=spreads.statistic**2)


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


def _exact_signed_rank_p(ranks: np.ndarray, smaller_sum: float) -> float:
    """Under the null, each rank is as likely to have either sign."""
    doubled = (2 * ranks).astype(int)  # tied ranks are halves
    chance_of_sum = np.zeros(doubled.sum() + 1)
    chance_of_sum[0] = 1
    for rank in doubled:
        chance_of_sum = (chance_of_sum + np.roll(chance_of_sum, rank)) / 2
    return min(1.0, 2 * chance_of_sum[: round(2 * smaller_sum) + 1].sum())


def _exact_rank_sum_p(a: np.ndarray, b: np.ndarray) -> float:
    """Under the null, the smaller group is as likely to hold any of the ranks."""
    smaller, larger = sorted((a, b), key=len)
    doubled = (2 * stats.rankdata(np.r_[smaller, larger])).astype(int)  # tied ranks are halves
    # ways[k, s] counts the sets of k ranks whose sum is s.
    ways = np.zeros((len(smaller) + 1, len(smaller) * doubled.max() + 1))
    ways[0, 0] = 1
    for rank in doubled:
        ways[1:, rank:] = ways[1:, rank:] + ways[:-1, :-rank]
    chance_of_sum, seen = ways[-1] / ways[-1].sum(), doubled[: len(smaller)].sum()
    return min(1.0, 2 * min(chance_of_sum[: seen + 1].sum(), chance_of_sum[seen:].sum()))


def _finite_stand_ins(values: np.ndarray) -> np.ndarray:
    return np.clip(values, -np.finfo(float).max, np.finfo(float).max)
