"""An experiment's results, and the strict selection of values from them."""

import dataclasses
import math
import re
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool

from stressrnn._util.errors import InputError, not_a, unknown
from stressrnn._util.settings import as_list
from stressrnn.analysis import metrics as tabled
from stressrnn.analysis import statistics
from stressrnn.analysis.statistics import Outcome
from stressrnn.analysis.values import both_known, percent_change
from stressrnn.experiments.design import NONE

Test = Callable[..., Outcome]
_REGIMES = ("short", "trained", "long", "untrained")
_UNSTRESSED = {"stress": NONE, "delta": 0}
_OF_COHORTS = ("trained_under", "train_delta", "n_units")
_NOT_LABELS = ("network", "metric", "value", "note", "engine")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Data:
    """One experiment's results.

    A label is a column of metrics.csv, such as `group`, `stress` or `delta`. Give a label one
    value, or a list of them. A label or a value that the experiment lacks is an error. Groups are
    pooled only if you list them.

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
    # The groups that hold several cohorts, as `resilient` does where there are several operators.
    of_several_cohorts: frozenset[str] = frozenset()
    # Until it is, a value that no row has may yet come, and so is no error.
    finished: bool = True
    # The names of the scores or measures that a user's own code gave.
    own_names: frozenset[str] = frozenset()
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
        chosen = self._rows(metric, mean_over, labels)
        self._refuse_pooled_cohorts(chosen, labels)
        return _by_network(chosen, metric)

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
        groups = as_list(labels.pop("group", self.groups))
        return {
            group: self.values(metric, mean_over=mean_over, group=group, **labels)
            for group in groups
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
        return self.values(metric, mean_over=mean_over, **labels | _UNSTRESSED)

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
        baseline = _by_network(self._rows(metric, mean_over, labels | _UNSTRESSED), metric)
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
        self._checked({label: ()})
        labels = self._checked(labels)
        return self.metrics.loc[_matching(self.metrics, labels), label].dropna().unique().tolist()

    def where(self, **labels: Any) -> Self:
        return self._part(self.metrics[_matching(self.metrics, self._checked(labels))])

    def without_cohort(self, cohort: str) -> Self:
        """Without one of the cohorts that failed to learn."""
        networks = [name for name, its in self.unlearned.items() if its == cohort]
        return self._part(self.metrics[~self.metrics["network"].isin(networks)])

    def has(self, metric: str) -> bool:
        return metric in self._by_metric

    def described(self, metric: str) -> tabled.Metric:
        """Its label and unit. A user's measure has its own name in words."""
        known = [
            *tabled.SCORES,
            *tabled.MEASURES,
            *tabled.of_populations(["e", "i", *self.cell_types]),
        ]
        if metric not in self.own_names:
            known += tabled.OF_OTHER_ANALYSES
        return {each.name: each for each in known}.get(metric) or tabled.of_a_user(metric)

    @property
    def cell_types(self) -> list[str]:
        """The named ones, such as pv, whose rates and drives were measured."""
        every = (self.whole or self)._by_metric
        rates = [name.removeprefix("r_") for name in every if name.startswith("r_")]
        return [name for name in rates if f"h_{name}_to_{name}" in every and name not in ("e", "i")]

    @property
    def scores(self) -> list[str]:
        """What the task scores, beside accuracy and confidence."""
        scored = {*self.own_names, *(each.name for each in tabled.SCORES)}
        return [m for m in self.levels("metric") if m in scored - {"accuracy", "confidence"}]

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

    def _rows(self, metric: str, mean_over: Any, labels: dict[str, Any]) -> pd.DataFrame:
        if not isinstance(metric, str):
            raise not_a("the name of one metric", metric)
        averaged = list(as_list(mean_over))
        self._checked(dict.fromkeys(averaged, ()) | {"metric": metric})
        labels = self._checked(labels)
        table = self._by_metric.get(metric, self.metrics[:0])
        chosen = table[_matching(table, labels)]
        if chosen.empty:
            self._refuse_an_impossible_condition(labels)
            self._refuse_an_impossible_cohort(labels)
        if not chosen["network"].is_unique:
            _refuse_forgotten_labels(chosen, averaged)
            _refuse_a_mean_with_the_baseline(chosen, labels)
        return chosen

    def _checked(self, labels: dict[str, Any]) -> dict[str, list[Any]]:
        """The labels, each with its values as they are stored."""
        whole, checked = self.whole or self, {}
        for label, wanted in labels.items():
            if label not in whole.metrics:
                columns = [column for column in whole.metrics if column not in _NOT_LABELS]
                raise unknown(label, columns, "label")
            may_yet_come = not self.finished and label not in ("group", "regime")
            checked[label] = as_stored(label, wanted, whole._possible(label), may_yet_come)
        return checked

    def _refuse_pooled_cohorts(self, chosen: pd.DataFrame, labels: dict[str, Any]) -> None:
        groups = chosen["group"].unique().tolist()
        if "group" not in labels and len(groups) > 1:
            raise InputError(
                f"these rows are of the groups {' and '.join(groups)}. Choose one, use by_group, "
                f"or list them to pool them: group={groups}."
            )
        if self.of_several_cohorts.isdisjoint(groups):
            return
        varying = [c for c in _OF_COHORTS if c not in labels and chosen[c].nunique() > 1]
        given = ["group", *(label for label in _OF_COHORTS if label in labels)]
        if varying and chosen.groupby(given, observed=True)[varying].nunique().max(axis=None) > 1:
            raise InputError(
                f"these rows are of several cohorts, which differ in {' and '.join(varying)}. "
                "Choose one value, or list those to pool."
            )

    def _refuse_an_impossible_condition(self, labels: dict[str, Any]) -> None:
        condition: dict[str, Any] = {
            label: labels[label] for label in ("stress", "delta") if label in labels
        }
        if self._never_together(condition):
            raise InputError(
                f"no condition has stress {condition['stress']} with delta {condition['delta']}. "
                "The baseline has stress 'none' and delta 0."
            )

    def _refuse_an_impossible_cohort(self, labels: dict[str, Any]) -> None:
        cohort = {label: labels[label] for label in ("group", *_OF_COHORTS) if label in labels}
        if self._never_together(cohort):
            asked = " with ".join(f"{label} {values}" for label, values in cohort.items())
            raise InputError(
                f"no cohort has {asked}. Naive networks have trained_under 'none' and "
                "train_delta 0, so list those too to take them beside others."
            )

    def _never_together(self, labels: dict[str, Any]) -> bool:
        """Whether these are several labels that no row of the finished experiment has at once."""
        whole = self.whole or self
        return self.finished and len(labels) > 1 and not _matching(whole.metrics, labels).any()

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


def as_stored(
    label: str, wanted: Any, possible: list[Any], may_yet_come: bool = False
) -> list[Any]:
    """The values of a label that were asked for. 0.3 finds the 0.30000000000000004 of a grid."""
    stored = []
    for value in as_list(wanted):
        same = [value] if value in possible else [x for x in possible if _is_near(x, value)]
        if same or may_yet_come:
            stored += same or [value]
        elif possible and not isinstance(possible[0], str):
            valid = ", ".join(f"{number:g}" for number in possible)
            raise InputError(f"unknown {label} {value!r}. It is one of the numbers {valid}.")
        else:
            raise unknown(value, possible, label)
    return stored


def _is_near(a: object, b: object) -> bool:
    return isinstance(a, float) and isinstance(b, int | float) and math.isclose(a, b)


def rows(table: pd.DataFrame, **labels: Any) -> pd.DataFrame:
    """The rows of any table that have these labels. A table with no rows has none."""
    if table.empty:
        return table
    for label in labels.keys() - set(table):
        raise unknown(label, table, "label")
    return table[_matching(table, labels)]


def _by_network(chosen: pd.DataFrame, metric: str) -> pd.Series:
    """The mean of each network's rows."""
    networks, position = np.unique(np.asarray(chosen["network"].array), return_inverse=True)
    totals = np.bincount(position, chosen["value"].to_numpy(float))
    return pd.Series(totals / np.bincount(position), networks, dtype=float, name=metric)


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


def _refuse_a_mean_with_the_baseline(chosen: pd.DataFrame, labels: dict[str, Any]) -> None:
    unstressed = chosen["stress"] == NONE
    if unstressed.any() and not unstressed.all() and not labels.keys() & {"stress", "delta"}:
        raise InputError(
            "this mean would include the baseline. Name the stress, or list the deltas to average."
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
