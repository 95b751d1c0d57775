"""An experiment's results, and the strict selection of values from them."""

import dataclasses
import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool

from stressrnn._util.errors import InputError, unknown
from stressrnn._util.settings import as_list
from stressrnn.analysis import statistics
from stressrnn.analysis.statistics import Outcome
from stressrnn.analysis.values import both_known, percent_change
from stressrnn.experiments.design import NONE

Test = Callable[..., Outcome]
_REGIMES = ("short", "trained", "long", "untrained")
_NOT_LABELS = ("network", "metric", "value", "note", "engine")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Data:
    """One experiment's results.

    A label is a column of metrics.csv, such as `group`, `stress` or `delta`. Give a label one
    value, or a list of them. A label or a value that the experiment lacks is an error.

    Attributes:
        metrics: Its rows of metrics.csv.
        tables: The other tables that its networks sent back, by name.
        groups: The names of its groups, in order.
        chance: The accuracy of a constant answer on its task.
        memoryless: The accuracy that needs no memory, or None.
        n_units: The size of its own circuit.
        pairs: The first group with each of the others.

    Example:
        >>> data.groups
        ['naive', 'resilient']
    """

    metrics: pd.DataFrame
    tables: dict[str, pd.DataFrame]
    groups: list[str]
    chance: float
    memoryless: float | None
    n_units: int
    # For paired groups: a name for each network, which it shares with its twins in the others.
    twins: dict[str, dict[str, str]] = dataclasses.field(default_factory=dict)
    # The networks of cohorts that mostly failed to learn, each with its cohort.
    unlearned: dict[str, str] = dataclasses.field(default_factory=dict)
    # Until it is, a value that no row has may yet come, and so is no error.
    finished: bool = True
    # What this is a part of, if it came from `where`.
    whole: "Data | None" = None

    def __repr__(self) -> str:
        labels = [c for c in self.metrics if c not in _NOT_LABELS and self.metrics[c].nunique() > 1]
        return (
            f"Data({self.metrics['network'].nunique():,} networks; labels that vary: "
            f"{', '.join(labels) or 'none'}; metrics: {', '.join(self._by_metric)})"
        )

    def values(self, metric: str, *, mean_over: Any = (), **labels: Any) -> pd.Series:
        """Select one value for each network.

        Args:
            metric: Such as `accuracy`.
            mean_over: A label, or several, to average each network's values over. If a network
                has several values for any other reason, that is an error.
            **labels: Which rows to take.

        Returns:
            The values, by the network's name.

        Example:
            >>> len(data.values("accuracy", group="naive", delta=0.5))
            2
        """
        averaged = list(as_list(mean_over))
        self._check(dict.fromkeys(averaged, ()) | labels | {"metric": metric})
        table = self._by_metric.get(metric, self.metrics[:0])
        keep = _matching(table, labels)
        names = np.asarray(table["network"].array[keep])
        networks, position = np.unique(names, return_inverse=True)
        if len(networks) < len(names):
            _refuse_forgotten_labels(table[keep], averaged)
        totals = np.bincount(position, table["value"].to_numpy(float)[keep])
        return pd.Series(totals / np.bincount(position), networks, dtype=float, name=metric)

    def by_group(self, metric: str, *, mean_over: Any = (), **labels: Any) -> dict[str, pd.Series]:
        """Select the `values` of each group.

        Args:
            metric, mean_over, **labels: As for `values`.

        Returns:
            The values, by group.

        Example:
            >>> list(data.by_group("accuracy", delta=0.5))
            ['naive', 'resilient']
        """
        return {
            group: self.values(metric, mean_over=mean_over, group=group, **labels)
            for group in self.groups
        }

    def baseline(self, metric: str, *, mean_over: Any = (), **labels: Any) -> pd.Series:
        """Select the `values` without stress.

        Args:
            metric, mean_over, **labels: As for `values`. `stress` and `delta` are replaced.

        Returns:
            The values, by the network's name.

        Example:
            >>> len(data.baseline("r_e", group="naive"))
            2
        """
        return self.values(metric, mean_over=mean_over, **labels | {"stress": NONE, "delta": 0})

    def change(self, metric: str, *, mean_over: Any = (), **labels: Any) -> pd.Series:
        """Give each network's percent change from its own baseline (the paper's Eq. 11).

        Args:
            metric, mean_over, **labels: As for `values`.

        Returns:
            The changes, by the network's name.

        Example:
            >>> print((data.change("r_e", group="naive", delta=0.5) < 0).all())
            True
        """
        stressed = self.values(metric, mean_over=mean_over, **labels)
        baseline = self.baseline(metric, mean_over=mean_over, **labels)
        return percent_change(stressed, baseline.reindex(stressed.index))

    def levels(self, label: str, **labels: Any) -> list[Any]:
        """List the values that a label takes.

        Args:
            label: Such as `delta`, or `metric`.
            **labels: Which rows to look at.

        Returns:
            Its values, in the order in which they were asked for.

        Example:
            >>> data.levels("delta")
            [0.0, 0.5]
        """
        self._check({label: ()} | labels)
        return self.metrics.loc[_matching(self.metrics, labels), label].dropna().unique().tolist()

    def where(self, **labels: Any) -> Self:
        self._check(labels)
        return self._part(self.metrics[_matching(self.metrics, labels)])

    def without_cohort(self, cohort: str | None) -> Self:
        """Without one of the cohorts that failed to learn."""
        networks = [name for name, its in self.unlearned.items() if its == cohort]
        return self._part(self.metrics[~self.metrics["network"].isin(networks)])

    def has(self, metric: str) -> bool:
        return metric in self._by_metric

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return [(self.groups[0], other) for other in self.groups[1:]]

    def compare(self, test: Test, groups: tuple[str, str], a: pd.Series, b: pd.Series) -> Outcome:
        """`test` between two groups, or its paired form where the study pairs their networks."""
        first, second = (self.twins.get(group, {}) for group in groups)
        if set(first.values()) & set(second.values()):
            return _PAIRED[test](a.rename(first), b.rename(second))
        outcome = test(a, b)
        if shared := set(map(_content, a.index)) & set(map(_content, b.index)):
            note = f"{len(shared)} networks are in both groups"
            return Outcome(outcome.test, outcome.n, outcome.n_other, outcome.missing, note=note)
        return outcome

    def _part(self, metrics: pd.DataFrame) -> Self:
        return dataclasses.replace(self, metrics=metrics, whole=self.whole or self)

    def _check(self, labels: dict[str, Any]) -> None:
        whole = self.whole or self
        for label, wanted in labels.items():
            if label not in whole.metrics:
                columns = [column for column in whole.metrics if column not in _NOT_LABELS]
                raise unknown(label, columns, "label")
            if self.finished or label in ("group", "regime"):
                check_values(label, wanted, whole._possible(label))

    def _possible(self, label: str) -> list[Any]:
        if label not in self._known_values:
            self._known_values[label] = self.metrics[label].dropna().unique().tolist()
        return self._known_values[label]

    @cached_property
    def _known_values(self) -> dict[str, list[Any]]:
        return {"group": self.groups, "regime": list(_REGIMES)}

    @cached_property
    def _by_metric(self) -> dict[str, pd.DataFrame]:
        return dict(list(self.metrics.groupby("metric", observed=True, sort=False)))


def check_values(label: str, wanted: Any, possible: Iterable[Any]) -> None:
    for value in as_list(wanted):
        if value not in possible:
            raise unknown(value, map(str, possible), label)


def rows(table: pd.DataFrame, **labels: Any) -> pd.DataFrame:
    """The rows of any table that have these labels. A table with no rows has none."""
    if table.empty:
        return table
    for label in labels.keys() - set(table):
        raise unknown(label, table, "label")
    return table[_matching(table, labels)]


def _matching(table: pd.DataFrame, labels: dict[str, Any]) -> Bool[np.ndarray, " row"]:
    keep = np.ones(len(table), bool)
    for label, wanted in labels.items():
        column, values = table[label].array, as_list(wanted)
        keep &= np.asarray(column == values[0] if len(values) == 1 else column.isin(values))
    return keep


def _refuse_forgotten_labels(chosen: pd.DataFrame, averaged: list[str]) -> None:
    if not chosen.duplicated(["network", *averaged]).any():
        return
    labels = [column for column in chosen if column not in (*_NOT_LABELS, *averaged)]
    by_network = chosen.groupby(["network", *averaged], observed=True, dropna=False)[labels]
    varying = by_network.nunique(dropna=False).max()
    raise InputError(
        f"a network has several values of {chosen['metric'].iloc[0]}, which differ in "
        f"{' and '.join(varying.index[varying > 1])}. Choose among them, or name what to average "
        "in mean_over."
    )


def _content(network: str) -> str:
    """A network from a folder is named by its file and then its hash. Copies share the hash."""
    return re.sub(r".*-([0-9a-f]{16})$", r"\1", network)


def _paired_t(a: pd.Series, b: pd.Series) -> Outcome:
    return statistics.t_test(a - b).but(test="paired t", estimate_of="mean difference")


def _paired_ranks(a: pd.Series, b: pd.Series) -> Outcome:
    outcome = statistics.wilcoxon(a - b)
    note = outcome.note.replace("every value", "every difference")
    return outcome.but(test="paired Wilcoxon", estimate_of="median difference", note=note)


def _paired_spreads(a: pd.Series, b: pd.Series) -> Outcome:
    distances = [(values - values.median()).abs() for values in both_known(a, b)]
    return _paired_t(*distances).but(estimate_of="difference of spreads")


_PAIRED: dict[Test, Callable[[pd.Series, pd.Series], Outcome]] = {
    statistics.welch: _paired_t,
    statistics.mann_whitney: _paired_ranks,
    statistics.brown_forsythe: _paired_spreads,
}
