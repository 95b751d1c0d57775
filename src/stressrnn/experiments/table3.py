"""The comparisons that the paper's Table 3 makes of a measure under stress."""

import itertools
from collections.abc import Callable

import pandas as pd

from stressrnn.analysis import statistics
from stressrnn.experiments import prose
from stressrnn.experiments.data import Analysis, Data

Values = Callable[[str, float], pd.Series]
"""A measure's values by network, for a group and a magnitude."""


def between_groups(
    found: Analysis, data: Data, metric: str, values: Values, deltas: list[float]
) -> dict[tuple[str, float], statistics.Outcome]:
    """Mann-Whitney tests of the first group against each other, by that group and magnitude."""
    return {
        (b, delta): found.test(
            f"{a} - {b} at {delta:g}",
            metric,
            data.compare(statistics.mann_whitney, (a, b), values(a, delta), values(b, delta)),
        )
        for a, b in data.pairs
        for delta in deltas
    }


def within_groups(
    found: Analysis, data: Data, metric: str, values: Values, deltas: list[float]
) -> None:
    """Each pair of magnitudes: the paper's unpaired test, and the paired one beside it."""
    for group in data.groups:
        for low, high in itertools.combinations(deltas, 2):
            a, b, said = values(group, low), values(group, high), f"{group}, {low:g} - {high:g}"
            found.test(said, metric, statistics.mann_whitney(a, b))
            found.test(f"{said}, paired", metric, statistics.wilcoxon(a - b))


def across_magnitudes(
    found: Analysis, data: Data, metric: str, values: Values, deltas: list[float]
) -> None:
    """The first group at the smallest magnitude against each other at the largest."""
    low, high = deltas[0], deltas[-1]
    for a, b in data.pairs if low < high else ():
        outcome = data.compare(statistics.mann_whitney, (a, b), values(a, low), values(b, high))
        found.test(f"{a} at {low:g} - {b} at {high:g}", metric, outcome)


def finding(
    data: Data,
    measure: str,
    values: Values,
    gaps: dict[tuple[str, float], statistics.Outcome],
    stress: str,
    delta: float,
) -> str:
    tests = {group: gap for (group, at), gap in gaps.items() if at == delta}
    levels = prose.levels({group: values(group, delta) for group in data.groups}, ".3g", tests)
    return prose.sentence(f"{prose.under(stress, delta)}, the {measure} is {levels}")
