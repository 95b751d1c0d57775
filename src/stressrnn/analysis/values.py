"""Named measures, some of which may be missing for a stated reason."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd


def measures(values: Mapping[str, float | str]) -> pd.Series:
    """A Series by metric. A text value is the reason why that measure is missing.

    Missing measures are NaN, and `.attrs["missing"]` holds their reasons.
    """
    numbers = {name: np.nan if isinstance(v, str) else float(v) for name, v in values.items()}
    series = pd.Series(numbers, dtype=float, name="value").rename_axis("metric")
    series.attrs["missing"] = {name: v for name, v in values.items() if isinstance(v, str)}
    return series


def percent_change(stressed: pd.Series, baseline: pd.Series) -> pd.Series:
    """100 (stressed - baseline) / |baseline|, the paper's Eq. 11. NaN where baseline is 0."""
    return 100 * (stressed - baseline) / baseline.abs().where(baseline != 0)


def quantile(values: np.ndarray | pd.Series, q: float) -> float:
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


def median(values: np.ndarray | pd.Series) -> float:
    return quantile(values, 0.5)


def interaction(
    both: pd.Series, first: pd.Series, second: pd.Series, neither: pd.Series
) -> pd.Series:
    """What two changes do together, beyond the sum of what each does alone."""
    return both - first - second + neither


def learned(accuracy: Any, chance: Any) -> Any:
    """Whether a network is at least halfway from chance to perfect."""
    return accuracy >= (1 + chance) / 2


def both_known(first: pd.Series, second: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Two measures of the same networks, each missing wherever the other is."""
    first, second = first.align(second)
    known = first.notna() & second.notna()
    return first.where(known), second.where(known)
