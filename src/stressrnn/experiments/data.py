"""An experiment's stored results, and what its analysis makes of them."""

import dataclasses
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from stressrnn.analysis.statistics import Outcome, benjamini_hochberg
from stressrnn.analysis.values import median, percent_change, quantile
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

    def where(self, **labels: Any) -> Self:
        return dataclasses.replace(self, metrics=rows(self.metrics, **labels))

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

    @cached_property
    def _by_metric(self) -> dict[str, pd.DataFrame]:
        return dict(list(self.metrics.groupby("metric", observed=True)))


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
