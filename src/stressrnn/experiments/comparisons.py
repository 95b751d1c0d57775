"""Tests between the groups of an experiment, and the sentences that report them."""

from typing import Any

from stressrnn.analysis import statistics
from stressrnn.experiments import prose
from stressrnn.experiments.data import Analysis, Data


def compare_groups(found: Analysis, data: Data, metric: str, when: str, **labels: Any) -> str:
    """Welch's test of the first group against each of the others. Returns it in words."""
    values = data.by_group(metric, **labels)
    told = f"{prose.levels(values)}."
    for a, b in data.pairs:
        outcome = data.compare(statistics.welch, (a, b), values[a], values[b])
        found.test(f"{a} - {b}, {when}", metric, outcome)
        told += f" The difference, {a} minus {b}, is {prose.interval(outcome)}."
    return told


def group_finding(found: Analysis, data: Data, metric: str, when: str, **labels: Any) -> None:
    """Test and describe the groups' means under one condition."""
    told = compare_groups(found, data, metric, when, **labels)
    found.findings.append(prose.capitalised(f"{when}, {metric} is {told}"))
