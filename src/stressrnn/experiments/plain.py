"""The words of an experiment's plain answer: no code names, and no statistics but "clearly"."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from stressrnn.analysis.statistics import Outcome
from stressrnn.analysis.values import both_known
from stressrnn.experiments import prose
from stressrnn.experiments.data import Data
from stressrnn.experiments.design import NONE, Condition
from stressrnn.experiments.outcomes import Analysis
from stressrnn.stress.names import label

PERCENT = ".1%"


def under(condition: Condition) -> str:
    if condition.stress == NONE:
        return "without stress"
    return f"with {label(condition.stress)} (magnitude {condition.delta:g})"


def words(data: Data, metric: str) -> str:
    return data.described(metric).in_words


def clearly(outcome: Outcome, up: str, down: str, neither: str = "not a clear change") -> str:
    """Which way a test came out, at p < 0.05."""
    if _has_too_few(outcome):
        return "too few networks to tell"
    if np.isnan(outcome.p):
        return "untested"
    if outcome.p >= 0.05:
        return neither
    return up if outcome.effect_size > 0 else down


def _has_too_few(outcome: Outcome) -> bool:
    """A test of ranks cannot reach 0.05 unless there are over 40 ways to order the networks."""
    n, n_other = outcome.n, outcome.n_other or 0
    ways = {"Mann-Whitney": math.comb(n + n_other, n), "Wilcoxon": 2**n, "paired Wilcoxon": 2**n}
    return min(n, outcome.n_other or n) < 2 or ways.get(outcome.test, math.inf) <= 40


def in_each(values: Mapping[str, str]) -> str:
    """As in "93% in naive networks and 71% in resilient ones"."""
    nouns = ["networks", *["ones"] * len(values)]
    return prose.listing(
        f"{v} in {g} {noun}" for (g, v), noun in zip(values.items(), nouns, strict=False)
    )


def compared(
    analysis: Analysis,
    metric: str,
    by_group: Mapping[str, pd.Series],
    when: str,
    style: str = PERCENT,
) -> str:
    """Each group's mean, and how `test_groups` found each to stand to the first."""
    first, *others = by_group
    told = [f"{prose.mean(by_group[first], style)} in {first} networks"]
    for other in others:
        outcome = analysis.outcome(metric, when=when, other=other)
        standing = clearly(outcome, "clearly lower", "clearly higher", "not clearly different")
        told.append(f"{prose.mean(by_group[other], style)} in {other} ones ({standing})")
    return prose.listing(told)


def from_and_to(before: pd.Series, after: pd.Series, style: str = PERCENT) -> str:
    before, after = both_known(before, after)
    if not before.count():
        return "unmeasured"
    some = f", in the {before.count()} of {len(before)} with both values" * bool(
        before.isna().any()
    )
    return f"from {prose.mean(before, style)} to {prose.mean(after, style)}{some}"
