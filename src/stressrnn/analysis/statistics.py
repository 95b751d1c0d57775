"""Statistical tests with one network as the unit, all in one shape.

SciPy and statsmodels do the testing, but for the exact p of ranks, where SciPy allows no ties and
loses the far tail to rounding. This file chooses their options, adds an estimate with its
95% interval and an effect size, and turns data that allow no test into a stated reason.
"""

import dataclasses
import functools
import math
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy  # which loads scipy.stats, a slow import, only when it is used
from jaxtyping import Float
from numpy.typing import ArrayLike

from stressrnn._util.errors import InputError
from stressrnn.analysis.values import median

Sample = Float[np.ndarray, "_network"]

_LARGEST_EXACT = 200
_LARGEST_EXACT_PAIRS = 2000  # the smaller group's size times that of both
_FEWEST_TO_RESAMPLE = 5


@dataclasses.dataclass(frozen=True)
class Outcome:
    """The result of a test.

    Attributes:
        test: Its name.
        n: Networks in the first group.
        n_other: Networks in the second, if there is one.
        missing: Values that were NaN, and so are in neither number.
        estimate_of: What `estimate` is, such as a difference of means.
        estimate: That quantity.
        low: The lower end of its 95% interval.
        high: The upper end.
        effect: The name of the effect size.
        effect_size: Its value, whose sign is the direction that the test found.
        statistic: The test's statistic.
        p: Two-sided, and NaN where there can be no test.
        note: Why there is no p or no interval, if so.

    Example:
        >>> sr.analysis.statistics.welch([1], [2, 3]).note
        'needs at least 2 networks a group'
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


def _start(test: str, of: str, *samples: ArrayLike) -> tuple[Outcome, list[Sample]]:
    if any(isinstance(sample, dict) for sample in samples):
        raise InputError("a test takes the values of one group, such as by_group(...)['naive'].")
    arrays = [np.asarray(sample, float) for sample in samples]
    known = [array[~np.isnan(array)] for array in arrays]
    missing = sum(map(len, arrays)) - sum(map(len, known))
    other = len(known[1]) if len(known) > 1 else None
    note = "needs at least 2 networks a group" if min(map(len, known)) < 2 else ""
    return Outcome(test, len(known[0]), other, missing, of, note=note), known


def _start_with_means(test: str, *samples: ArrayLike) -> tuple[Outcome, list[Sample]]:
    base, known = _start(test, "difference of means" if samples[1:] else "mean", *samples)
    if not all(np.isfinite(x).all() for x in known):
        return base.but(note="some values are infinite"), known
    if all(map(len, known)):
        base = base.but(estimate=known[0].mean() - sum(x.mean() for x in known[1:]))
    if not base.note and not any(np.ptp(x) for x in known):
        base = base.but(note="the values do not vary")
    return base, known


def welch(a: ArrayLike, b: ArrayLike, null: float = 0.0) -> Outcome:
    """Test whether the means of two groups differ, without assuming equal spreads.

    Args:
        a: One value for each network of a group.
        b: Likewise for another group.
        null: The difference, a minus b, to test against.

    Returns:
        An `Outcome` for the difference of means.

    Example:
        >>> outcome = sr.analysis.statistics.welch([5, 6, 7], [1, 2, 3])
        >>> print(outcome.estimate, round(outcome.p, 3))
        4.0 0.008
    """
    return _two_sample_t("Welch", a, b, null, pooled=False)


def _two_sample_t(test: str, a: ArrayLike, b: ArrayLike, null: float, pooled: bool) -> Outcome:
    base, (x, y) = _start_with_means(test, a, b)
    if base.note:
        return base
    with warnings.catch_warnings(action="ignore"):  # that one of the groups does not vary
        result = scipy.stats.ttest_ind(x - null, y, equal_var=pooled)
    statistic, p = result.statistic, result.pvalue
    low, high = (end + null for end in result.confidence_interval())
    d = (base.estimate - null) / np.sqrt((x.var(ddof=1) + y.var(ddof=1)) / 2)
    return base.but(low=low, high=high, effect="Cohen d", effect_size=d, statistic=statistic, p=p)


def t_test(values: ArrayLike, null: float = 0.0) -> Outcome:
    """Test whether a mean differs from a value. On differences, this is the paired test.

    Args:
        values: One for each network.
        null: The mean to test against.

    Returns:
        An `Outcome` for the mean.

    Example:
        >>> outcome = sr.analysis.statistics.t_test([1, 2, 3], null=2)
        >>> print(outcome.p)
        1.0
    """
    base, (x,) = _start_with_means("t test", values)
    if base.note:
        return base
    result = scipy.stats.ttest_1samp(x, null)
    statistic, p, (low, high) = result.statistic, result.pvalue, result.confidence_interval()
    d = (base.estimate - null) / x.std(ddof=1)
    return base.but(low=low, high=high, effect="Cohen d", effect_size=d, statistic=statistic, p=p)


def equivalence(a: ArrayLike, b: ArrayLike | None = None, *, margin: float) -> Outcome:
    """Test whether a mean, or a difference of means, is near zero, by two one-sided t tests.

    Args:
        a: One value for each network of a group.
        b: Likewise for another group.
        margin: How far from zero counts as near.

    Returns:
        An `Outcome` in which a small p says that it is within the margin.

    Example:
        >>> outcome = sr.analysis.statistics.equivalence([0.1, -0.1, 0.05, 0], margin=1)
        >>> print(outcome.p < 0.05)
        True
    """
    against = functools.partial(t_test, a) if b is None else functools.partial(welch, a, b)
    base = against(0.0).but(test=f"equivalence within {margin:g}")
    if base.note:
        return base
    nearer_margin = against(math.copysign(margin, base.estimate))
    inside = abs(base.estimate) < margin
    one_sided = nearer_margin.p / 2 if inside else 1 - nearer_margin.p / 2
    return base.but(statistic=np.nan, p=one_sided)


def wilcoxon(values: ArrayLike) -> Outcome:
    """Test whether values lean to one side of zero, by their signed ranks.

    Its p is exact up to 200 values, tied or not.

    Args:
        values: One for each network. Infinite ones rank last.

    Returns:
        An `Outcome` for the median.

    Example:
        >>> outcome = sr.analysis.statistics.wilcoxon([1, 2, 3, 4, 5, 6])
        >>> print(outcome.p)
        0.03125
    """
    base, (x,) = _start("Wilcoxon", "median", values)
    base = base.but(estimate=median(x))
    moved = _finite_stand_ins(x[x != 0])
    if base.note or not len(moved):
        return base.but(note=base.note or "every value is zero")
    ranks = scipy.stats.rankdata(np.abs(moved))
    statistic = min(ranks[moved > 0].sum(), ranks[moved < 0].sum())
    if len(moved) <= _LARGEST_EXACT:
        p = _exact_signed_rank_p(ranks, statistic)
    else:
        p = scipy.stats.wilcoxon(moved).pvalue
    low, high = scipy.stats.quantile_test(x).confidence_interval()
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
    """Test whether one group's values tend to be the larger, by their ranks.

    Its p is exact up to about 30 a group, tied or not.

    Args:
        a: One value for each network of a group.
        b: Likewise for another group.

    Returns:
        An `Outcome` for the difference of medians. U counts the pairs in which `a` is larger.

    Example:
        >>> outcome = sr.analysis.statistics.mann_whitney([1, 1, 1], [0.9, 0.9, 0.9])
        >>> print(outcome.p)
        0.1
    """
    base, (x, y) = _start("Mann-Whitney", "difference of medians", a, b)
    base = base.but(estimate=median(x) - median(y))
    if base.note or len({*x, *y}) == 1:
        return base.but(note=base.note or "the values do not vary")
    result = scipy.stats.mannwhitneyu(x, y, method="asymptotic")
    exact = min(len(x), len(y)) * (len(x) + len(y)) <= _LARGEST_EXACT_PAIRS
    r = 2 * result.statistic / (len(x) * len(y)) - 1
    base = base.but(effect="rank-biserial r", effect_size=r)
    base = base.but(
        statistic=result.statistic, p=_exact_rank_sum_p(x, y) if exact else result.pvalue
    )
    if min(len(x), len(y)) < _FEWEST_TO_RESAMPLE or not np.isfinite([*x, *y]).all():
        return base.but(note="an interval needs at least 5 networks a group, all finite")
    low, high = scipy.stats.bootstrap(
        (np.sort(x), np.sort(y)),
        lambda x, y, axis: np.median(x, axis=axis) - np.median(y, axis=axis),
        n_resamples=1999,
        batch=250,
        method="percentile",
        random_state=np.random.default_rng(0),
    ).confidence_interval
    return base.but(low=low, high=high)


def brown_forsythe(a: ArrayLike, b: ArrayLike) -> Outcome:
    """Test whether two groups differ in spread.

    Args:
        a: One value for each network of a group.
        b: Likewise for another group.

    Returns:
        An `Outcome` for the difference of their mean distances from their own medians.

    Example:
        >>> outcome = sr.analysis.statistics.brown_forsythe([-3, 0, 3], [-1.5, 0, 1.5])
        >>> print(outcome.estimate)
        1.0
    """
    base, known = _start_with_means("Brown-Forsythe", a, b)
    of = {"test": base.test, "estimate_of": "difference of spreads", "missing": base.missing}
    if base.note or min(map(len, known)) < 3:
        return base.but(**of, estimate=np.nan, note=base.note or "needs 3 networks a group")
    # For two groups its F is the square of Student's t, which gives the interval too.
    first, second = (np.abs(x - np.median(x)) for x in known)
    spreads = _two_sample_t(base.test, first, second, 0.0, pooled=True)
    return spreads.but(**of, statistic=spreads.statistic**2)


def regression(response: ArrayLike, **predictors: ArrayLike) -> Outcome:
    """Fit least squares with an intercept, and test one coefficient with HC3 standard errors.

    Args:
        response: One value for each network.
        **predictors: Likewise, under any names. The first is the one tested.

    Returns:
        An `Outcome` for that coefficient.

    Example:
        >>> outcome = sr.analysis.statistics.regression([0, 2, 5, 7], treated=[0, 0, 1, 1])
        >>> print(round(outcome.estimate, 6))
        5.0
    """
    from statsmodels.regression.linear_model import OLS  # slow to load, and seldom needed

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


def benjamini_hochberg(p: Sequence[float] | pd.Series) -> Float[np.ndarray, " test"]:
    """Correct a family of p values for false discoveries.

    Args:
        p: The family. Tests that could not be made (NaN) do not count.

    Returns:
        The q values, in the same order.

    Example:
        >>> sr.analysis.statistics.benjamini_hochberg([0.01, 0.04]).tolist()
        [0.02, 0.04]
    """
    q = np.array(p, float)
    known = ~np.isnan(q)
    if known.any():
        q[known] = scipy.stats.false_discovery_control(q[known])
    return q


def _exact_signed_rank_p(ranks: Sample, smaller_sum: float) -> float:
    """Under the null, each rank is as likely to have either sign."""
    doubled = (2 * ranks).astype(int)  # tied ranks are halves
    chance_of_sum = np.zeros(doubled.sum() + 1)
    chance_of_sum[0] = 1
    for rank in doubled:
        chance_of_sum = (chance_of_sum + np.roll(chance_of_sum, rank)) / 2
    return min(1.0, 2 * chance_of_sum[: round(2 * smaller_sum) + 1].sum())


def _exact_rank_sum_p(a: Sample, b: Sample) -> float:
    """Under the null, the smaller group is as likely to hold any of the ranks."""
    smaller, larger = sorted((a, b), key=len)
    doubled = (2 * scipy.stats.rankdata(np.r_[smaller, larger])).astype(
        int
    )  # tied ranks are halves
    # ways[k, s] counts the sets of k ranks whose sum is s.
    ways = np.zeros((len(smaller) + 1, len(smaller) * doubled.max() + 1))
    ways[0, 0] = 1
    for rank in doubled:
        ways[1:, rank:] = ways[1:, rank:] + ways[:-1, :-rank]
    chance_of_sum, seen = ways[-1] / ways[-1].sum(), doubled[: len(smaller)].sum()
    return min(1.0, 2 * min(chance_of_sum[: seen + 1].sum(), chance_of_sum[seen:].sum()))


def _finite_stand_ins(values: Sample) -> Sample:
    return np.clip(values, -np.finfo(float).max, np.finfo(float).max)
