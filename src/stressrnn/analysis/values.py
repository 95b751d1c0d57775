"""Named measures, some of which may be missing for a stated reason."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy.typing import ArrayLike


def measures(values: Mapping[str, float | str]) -> pd.Series:
    """A Series by metric. A text value is the reason why that measure is missing.

    Missing measures are NaN, and `.attrs["missing"]` holds their reasons.
    """
    numbers = {name: np.nan if isinstance(v, str) else float(v) for name, v in values.items()}
    series = pd.Series(numbers, dtype=float, name="value").rename_axis("metric")
    series.attrs["missing"] = {name: v for name, v in values.items() if isinstance(v, str)}
    return series


def percent_change(stressed: pd.Series, baseline: pd.Series) -> pd.Series:
    """Give each measure's change from baseline in percent, as the paper's Eq. 11 does.

    Args:
        stressed: Values under stress, as from `evaluate`.
        baseline: The same measures without it.

    Returns:
        100 (stressed - baseline) / |baseline|, which is NaN where the baseline is 0.

    Example:
        >>> sr.analysis.percent_change(pd.Series({"r_e": 1.5}), pd.Series({"r_e": 2.0})).to_dict()
        {'r_e': -25.0}
    """
    return 100 * (stressed - baseline) / baseline.abs().where(baseline != 0)


def quantile(values: ArrayLike, q: float) -> float:
    """A quantile that skips NaN and, unlike NumPy's, stays defined among infinite values."""
    array = np.asarray(values, float)
    array = array[~np.isnan(array)]
    if not len(array):
        return np.nan
    position = q * (len(array) - 1)
    around = [math.floor(position), math.ceil(position)]
    low, high = np.partition(array, around)[around].tolist()
    if np.isinf(low) or np.isinf(high):
        return low if np.isinf(low) else high
    return low + (high - low) * (position % 1)


def median(values: ArrayLike) -> float:
    return quantile(values, 0.5)


def interquartile_mean(values: ArrayLike) -> float:
    """The mean of the middle half. A quarter of the values may be infinite."""
    ordered = np.sort(np.asarray(values, float))
    quarter = len(ordered) // 4
    return _mean(ordered[quarter : len(ordered) - quarter])


def interaction(
    both: pd.Series, first: pd.Series, second: pd.Series, neither: pd.Series
) -> pd.Series:
    """Give what two changes do together, beyond the sum of what each does alone.

    Args:
        both: Values under both changes.
        first: Under the first alone.
        second: Under the second alone.
        neither: At baseline.

    Returns:
        both - first - second + neither.

    Example:
        >>> sr.analysis.interaction(*(pd.Series({"r_e": x}) for x in (4, 8, 7, 10))).to_dict()
        {'r_e': -1}
    """
    return both - first - second + neither


def learned(accuracy: Any, chance: Any) -> Any:
    """Whether a network is at least halfway from chance to perfect."""
    return accuracy >= (1 + chance) / 2


def both_known(first: pd.Series, second: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Two measures of the same networks, each missing wherever the other is."""
    first, second = first.align(second)
    known = first.notna() & second.notna()
    return first.where(known), second.where(known)


def describe(values: pd.Series) -> dict[str, float]:
    """Count, mean, SEM, median and quartiles. Values that are NaN are counted as `missing`."""
    every = np.asarray(values, float)
    known = every[~np.isnan(every)]
    spread = len(known) > 1 and np.isfinite(known).all()
    return {
        "n": len(known),
        "missing": len(every) - len(known),
        "mean": _mean(known),
        "sem": known.std(ddof=1) / np.sqrt(len(known)) if spread else np.nan,
        "median": median(known),
        "q25": quantile(known, 0.25),
        "q75": quantile(known, 0.75),
    }


def _mean(values: Float[np.ndarray, " network"]) -> float:
    with np.errstate(all="ignore"):  # infinite values of both signs
        return float(np.mean(values)) if np.size(values) else np.nan
