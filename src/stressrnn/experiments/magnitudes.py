"""The comparisons that the paper's Table 3 makes of a measure, by group and magnitude."""

import itertools

import pandas as pd

from stressrnn.analysis import statistics
from stressrnn.experiments.data import Data
from stressrnn.experiments.outcomes import Analysis

ByMagnitude = dict[float, dict[str, pd.Series]]
"""A measure's values by network, for each magnitude in rising order, and each group."""


def at(delta: float) -> str:
    return f"at {delta:g}"


def between_groups(analysis: Analysis, data: Data, metric: str, values: ByMagnitude) -> None:
    for delta, by_group in values.items():
        analysis.test_groups(data, metric, by_group, at(delta), statistics.mann_whitney)


def within_groups(analysis: Analysis, data: Data, metric: str, values: ByMagnitude) -> None:
    """Each pair of magnitudes: the paper's unpaired test, and the paired one beside it."""
    for group in data.groups:
        for low, high in itertools.combinations(values, 2):
            a, b = values[low][group], values[high][group]
            comparison = f"{group}, {low:g} - {high:g}"
            analysis.test(comparison, metric, statistics.mann_whitney(a, b))
            analysis.test(f"{comparison}, paired", metric, statistics.wilcoxon(a - b))


def across_magnitudes(analysis: Analysis, data: Data, metric: str, values: ByMagnitude) -> None:
    """The first group at the smallest magnitude against each other at the largest."""
    low, high = min(values), max(values)
    if low == high:
        return
    for a, b in data.pairs:
        outcome = data.compare(statistics.mann_whitney, (a, b), values[low][a], values[high][b])
        analysis.test(f"{a} {at(low)} - {b} {at(high)}", metric, outcome)
