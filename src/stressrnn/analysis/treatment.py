"""How much of a loss each dose of a treatment gives back, and which dose is best."""

import numpy as np
import pandas as pd
import scipy  # which loads scipy.stats, a slow import, only when it is used

from stressrnn._util.errors import InputError
from stressrnn.analysis import statistics


def rescue(
    unstressed: pd.Series, by_dose: pd.DataFrame, *, higher_is_better: bool = True
) -> pd.DataFrame:
    """Compare doses of a treatment in the same stressed networks.

    Args:
        unstressed: Each network's value with neither stress nor treatment.
        by_dose: Their values under stress: a row for each network and a column for each dose.
            The column 0 is the vehicle.
        higher_is_better: If false, the best dose is that whose mean is nearest to the unstressed.

    Returns:
        A row for each `dose`. `mean`, `low` and `high` are the raw value and its 95% interval.
        `regained` is the share of the loss that it gives back, between `regained_low` and
        `regained_high`; those hold for all doses at once, so the best may be picked from them. The
        three are NaN unless there is clearly a loss. `best` marks one dose, and `as_good` each that
        is not clearly worse.

    Example:
        >>> doses = pd.DataFrame({0: [0.6, 0.62, 0.61], 1: [0.8, 0.81, 0.805]})
        >>> sr.analysis.rescue(pd.Series([1, 1, 1]), doses)["regained"].round(2).tolist()
        [0.0, 0.5]
    """
    if 0 not in by_dose or by_dose.shape[1] < 2:
        raise InputError("by_dose needs a column 0 for the vehicle, and at least one dose.")
    if not (isinstance(unstressed, pd.Series) and set(unstressed.index) == set(by_dose.index)):
        raise InputError(
            "unstressed must be a Series with the same networks as the rows of by_dose."
        )
    complete = np.isfinite(by_dose.assign(unstressed=unstressed)).all(axis=1)
    by_dose = by_dose[complete].sort_index(axis=1)
    unstressed, vehicle = unstressed.reindex(by_dose.index), by_dose[0]
    chance = 0.05 / (by_dose.shape[1] - 1)  # Bonferroni's, over the doses

    gaps = by_dose.sub(unstressed, axis=0)
    merit = by_dose if higher_is_better else -gaps * np.sign(gaps.mean())
    best = merit.mean().idxmax() if len(by_dose) else np.nan
    rows = []
    for dose, values in by_dose.items():
        raw = statistics.t_test(values)
        regained = _ratio_of_means(values - vehicle, unstressed - vehicle, chance)
        is_worse = len(values) > 1 and _clearly_positive(merit[best] - merit[dose], chance)
        rows.append(
            (dose, raw.n, raw.estimate, raw.low, raw.high, *regained, dose == best, not is_worse)
        )
    columns = ["dose", "n", "mean", "low", "high", "regained", "regained_low", "regained_high"]
    return pd.DataFrame(rows, columns=[*columns, "best", "as_good"])


def _clearly_positive(values: pd.Series, chance: float) -> bool:
    return bool(values.mean() > scipy.stats.t.isf(chance, len(values) - 1) * values.sem())


def _ratio_of_means(top: pd.Series, bottom: pd.Series, chance: float) -> tuple[float, float, float]:
    """With Fieller's interval: each ratio r for which a t test allows top - r bottom to be 0."""
    n = len(top)
    if n < 2 or not abs(bottom.mean()) > scipy.stats.t.isf(0.025, n - 1) * bottom.sem():
        return np.nan, np.nan, np.nan
    means, t = np.array([top.mean(), bottom.mean()]), scipy.stats.t.isf(chance / 2, n - 1)
    (c, b), (_, a) = np.outer(means, means) - t**2 * np.cov(top, bottom) / n
    if a <= 0:  # the loss is too uncertain to bound the share
        return means[0] / means[1], np.nan, np.nan
    reach = np.sqrt(max(b**2 - a * c, 0))
    return means[0] / means[1], (b - reach) / a, (b + reach) / a
