"""Numbers as they appear in sentences. One that is missing is said to be so."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from stressrnn.analysis.statistics import Outcome
from stressrnn.analysis.values import median
from stressrnn.experiments.outcomes import Analysis, RecordedTest

UNDEFINED = "undefined"


def number(value: float, style: str = ".3g") -> str:
    if np.isnan(value):
        return UNDEFINED
    if np.isinf(value):
        return "infinite"
    huge_and_signed = "+" in style and abs(value) >= 1e5
    return format(value, "+.2g" if huge_and_signed else style)


def percent(value: float) -> str:
    text = number(value, "+.0f" if abs(value) >= 10 else "+.1f")
    return f"{text}%" if np.isfinite(value) else text


def mean(values: pd.Series, style: str = ".3f") -> str:
    return number(values.mean(), style)


def median_change(changes: pd.Series) -> str:
    return percent(median(changes))


def count(values: pd.Series) -> str:
    missing = int(values.isna().sum())
    return f"n = {len(values) - missing}" + (f", and {missing} undefined" if missing else "")


def evidence(outcome: Outcome) -> str:
    """A test's p, or why there is none."""
    if np.isnan(outcome.p):
        return f"no test: {outcome.note}"
    return f"{outcome.test} p " + (f"= {outcome.p:.2g}" if outcome.p else "< 1e-300")


def interval(outcome: Outcome, style: str = "+.3f") -> str:
    """An estimate with its 95% interval and p."""
    ends = f"{number(outcome.low, style)} to {number(outcome.high, style)}"
    known = "" if np.isnan(outcome.low) else f"95% interval {ends}; "
    return f"{number(outcome.estimate, style)} ({known}{evidence(outcome)})"


def listing(items: Iterable[object], last: str = "and") -> str:
    *most, final = [f"{x:g}" if isinstance(x, float) else str(x) for x in items] or ["none"]
    return f"{', '.join(most)} {last} {final}" if most else final


def capitalised(text: str) -> str:
    """For text that starts with our own words, not with a name."""
    return text[0].upper() + text[1:]


def sentence(text: str) -> str:
    return f"{capitalised(text)}."


def means(
    by_group: Mapping[str, pd.Series], style: str = ".3f", tests: Mapping[str, Outcome] = {}
) -> str:
    """Each group's mean and n, and its test if it has one."""
    tested = {group: f"; {evidence(outcome)}" for group, outcome in tests.items()}
    return listing(
        f"{mean(values, style)} in {group} networks ({count(values)}{tested.get(group, '')})"
        for group, values in by_group.items()
    )


def means_with_p(
    analysis: Analysis, metric: str, by_group: Mapping[str, pd.Series], when: str, style: str
) -> str:
    """Each group's mean, with the p that `test_groups` recorded for it."""
    _, *others = by_group
    tests = {other: analysis.outcome(metric, when=when, other=other) for other in others}
    return means(by_group, style, tests)


def means_and_differences(
    analysis: Analysis, metric: str, by_group: Mapping[str, pd.Series], when: str
) -> str:
    """Each group's mean, and then a sentence for each test that `test_groups` recorded."""
    first, *others = by_group
    told = f"{means(by_group)}."
    for other in others:
        outcome = analysis.outcome(metric, when=when, other=other)
        told += f" The difference, {first} minus {other}, is {interval(outcome)}."
    return told


def groups_compared(
    analysis: Analysis, metric: str, by_group: Mapping[str, pd.Series], when: str
) -> str:
    told = means_and_differences(analysis, metric, by_group, when)
    return capitalised(f"{when}, {metric} is {told}")


def any_test(test: RecordedTest) -> str:
    """For a test that has no sentence of its own."""
    estimate = f"the {test.outcome.estimate_of} is {interval(test.outcome, '.3g')}"
    return f"For {test.metric} ({test.comparison}), {estimate}."
