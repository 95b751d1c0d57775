"""An experiment's stored results, and what its analysis makes of them."""

import dataclasses
import re
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from stressrnn.analysis import statistics
from stressrnn.analysis.statistics import Outcome, benjamini_hochberg
from stressrnn.analysis.values import both_known, median, percent_change, quantile
from stressrnn.experiments.design import NONE


@dataclasses.dataclass(frozen=True, eq=False)
class Data:
    """Rows of metrics.csv, and the other tables that the networks sent back."""

    metrics: pd.DataFrame
    tables: dict[str, pd.DataFrame]
    groups: list[str]
    chance: float
    memoryless: float | None
    n_units: int
    """Of the experiment's own circuit."""
    twins: dict[str, dict[str, str]] = dataclasses.field(default_factory=dict)
    """For paired groups: a name for each network, which it shares with its twins in the others."""
    unlearned: dict[str, str] = dataclasses.field(default_factory=dict)
    """The networks of cohorts that mostly failed to learn, each with its cohort."""

    def where(self, **labels: Any) -> Self:
        return dataclasses.replace(self, metrics=rows(self.metrics, **labels))

    def without_cohort(self, cohort: str | None) -> Self:
        """Without one of the cohorts that failed to learn."""
        networks = [name for name, its in self.unlearned.items() if its == cohort]
        kept = self.metrics[~self.metrics["network"].isin(networks)]
        return dataclasses.replace(self, metrics=kept)

    def levels(self, column: str, **labels: Any) -> list[Any]:
        """The values that a column takes, in the order in which they were asked for."""
        chosen = rows(self.metrics, **labels)
        return chosen[column].dropna().unique().tolist() if column in chosen else []

    def has(self, metric: str) -> bool:
        return metric in self._by_metric

    def values(self, metric: str, **labels: Any) -> pd.Series:
        """One value per network: the mean of its rows that have these labels."""
        table = self._by_metric[metric] if self.has(metric) else self.metrics[:0]
        keep = _matching(table, labels)
        networks, position = np.unique(
            np.asarray(table["network"].array[keep]), return_inverse=True
        )
        means = np.bincount(position, table["value"].to_numpy(float)[keep]) / np.bincount(position)
        return pd.Series(means, networks, dtype=float)

    def by_group(self, metric: str, **labels: Any) -> dict[str, pd.Series]:
        return {group: self.values(metric, group=group, **labels) for group in self.groups}

    def baseline(self, metric: str, **labels: Any) -> pd.Series:
        return self.values(metric, **labels | {"stress": NONE, "delta": 0})

    def change(self, metric: str, **labels: Any) -> pd.Series:
        """Each network's percent change from its own baseline (the paper's Eq. 11)."""
        stressed = self.values(metric, **labels)
        return percent_change(stressed, self.baseline(metric, **labels).reindex(stressed.index))

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """The first group with each of the others."""
        return [(self.groups[0], other) for other in self.groups[1:]]

    def compare(
        self, test: Callable[..., Outcome], groups: tuple[str, str], a: pd.Series, b: pd.Series
    ) -> Outcome:
        """`test` between two groups, or its paired form where the study pairs their networks."""
        first, second = (self.twins.get(group, {}) for group in groups)
        if set(first.values()) & set(second.values()):
            return _PAIRED[test](a.rename(first), b.rename(second))
        outcome = test(a, b)
        if shared := set(map(_content, a.index)) & set(map(_content, b.index)):
            note = f"{len(shared)} networks are in both groups"
            return Outcome(outcome.test, outcome.n, outcome.n_other, outcome.missing, note=note)
        return outcome

    @cached_property
    def _by_metric(self) -> dict[str, pd.DataFrame]:
        return dict(list(self.metrics.groupby("metric", observed=True)))


def _content(network: str) -> str:
    """A network from a folder is named by its file and then its hash. Copies share the hash."""
    return re.sub(r".*-([0-9a-f]{16})$", r"\1", network)


def _paired_t(a: pd.Series, b: pd.Series) -> Outcome:
    return statistics.t_test(a - b).but(test="paired t", estimate_of="mean difference")


def _paired_ranks(a: pd.Series, b: pd.Series) -> Outcome:
    return statistics.wilcoxon(a - b).but(test="paired Wilcoxon", estimate_of="median difference")


def _paired_spreads(a: pd.Series, b: pd.Series) -> Outcome:
    distances = [(values - values.median()).abs() for values in both_known(a, b)]
    return _paired_t(*distances).but(estimate_of="difference of spreads")


_PAIRED: dict[Callable[..., Outcome], Callable[[pd.Series, pd.Series], Outcome]] = {
    statistics.welch: _paired_t,
    statistics.mann_whitney: _paired_ranks,
    statistics.brown_forsythe: _paired_spreads,
}


def rows(table: pd.DataFrame, **labels: Any) -> pd.DataFrame:
    """The rows with these labels. A list allows several, and None allows any."""
    return table[_matching(table, labels)]


def _matching(table: pd.DataFrame, labels: dict[str, Any]) -> np.ndarray:
    keep = np.ones(len(table), bool)
    for column, wanted in labels.items():
        if wanted is not None:
            if column not in table:
                return keep & False
            values = table[column].array
            keep &= np.asarray(
                values.isin(wanted) if isinstance(wanted, list) else values == wanted
            )
    return keep


def describe(values: pd.Series) -> dict[str, float]:
    """Count, mean, SEM, median and quartiles. Values that are NaN are counted as `missing`."""
    every = values.to_numpy(float)
    known = every[~np.isnan(every)]
    spread = len(known) > 1 and np.isfinite(known).all()
    return {
        "n": len(known),
        "missing": len(every) - len(known),
        "mean": known.mean() if len(known) else np.nan,
        "sem": known.std(ddof=1) / np.sqrt(len(known)) if spread else np.nan,
        "median": median(known),
        "q25": quantile(known, 0.25),
        "q75": quantile(known, 0.75),
    }


@dataclasses.dataclass
class Analysis:
    """Findings in plain sentences, the tests behind them, and tables."""

    findings: list[str] = dataclasses.field(default_factory=list)
    tables: dict[str, pd.DataFrame] = dataclasses.field(default_factory=dict)
    _tests: list[dict[str, Any]] = dataclasses.field(default_factory=list)

    def test(
        self, comparison: str, metric: str, outcome: Outcome, family: str = "all", **labels: Any
    ) -> Outcome:
        """Record a test. q values are corrected within each `family` of the experiment."""
        described = {"comparison": comparison, "metric": metric, **labels}
        self._tests.append(described | dataclasses.asdict(outcome) | {"family": family})
        return outcome

    @property
    def tests(self) -> pd.DataFrame:
        table = pd.DataFrame(self._tests)
        if len(table):
            table["q"] = table.groupby("family")["p"].transform(benjamini_hochberg)
        return table
