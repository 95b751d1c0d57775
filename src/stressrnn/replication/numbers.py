"""Our value beside each number that the paper reports."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stressrnn.analysis import statistics
from stressrnn.experiments.data import Data, rows
from stressrnn.experiments.paper import energy, mechanisms, tradeoff
from stressrnn.replication.statements import GROUPS


def reported() -> pd.DataFrame:
    return pd.read_csv(Path(__file__).with_name("reported.csv"))


def compare(experiments: Mapping[str, Data]) -> pd.DataFrame:
    """The rows of `reported` whose experiment has run, with `ours`.

    Where the paper gives no magnitude for a percent change, ours is at 0.5.
    """
    table, ours = reported(), _Ours(experiments)
    table["experiment"] = [_kind(row) for row in table.itertuples()]
    table = table[
        [kind in experiments and len(experiments[kind].metrics) > 0 for kind in table["experiment"]]
    ]
    values = [
        getattr(ours, row.experiment)(experiments[row.experiment], row)
        for row in table.itertuples()
    ]
    return table.assign(ours=np.array(values, float))


def _kind(row: Any) -> str:
    if row.figure == "table3" and row.metric.startswith(("energy", "cost")):
        return "energy"
    return {
        "fig1": "stress_response",
        "fig3": "mechanisms",
        "sec2.1": "mechanisms",
        "fig4": "tradeoff",
        "table2": "tradeoff",
        "fig6": "topology",
    }.get(row.figure, "geometry")


def _first(values: pd.Series) -> float:
    return values.iloc[0] if len(values) else np.nan


class _Ours:
    """One method for each kind of experiment, from a row of `reported` to our number."""

    def __init__(self, experiments: Mapping[str, Data]) -> None:
        self._experiments = experiments

    @functools.cached_property
    def _changes(self) -> pd.DataFrame:
        """The paper's accuracy here is a median over trials, like its other measures."""
        data = self._experiments["mechanisms"]
        metrics = data.metrics[data.metrics["metric"] != "accuracy"]
        names = metrics["metric"].astype(str).replace("accuracy_median", "accuracy")
        as_the_paper = dataclasses.replace(data, metrics=metrics.assign(metric=names), whole=None)
        return mechanisms.Mechanisms().test_changes(as_the_paper).tables["changes"]

    def stress_response(self, data: Data, row: Any) -> float:
        values = data.change if row.unit == "percent_change" else data.values
        return _first(values(row.metric, group=row.group, delta=row.delta))

    def mechanisms(self, data: Data, row: Any) -> float:
        metric = row.metric.removesuffix("_wilcoxon_q")
        delta = 0.5 if np.isnan(row.delta) else row.delta
        cell = rows(self._changes, group=row.group, stress=row.operator, delta=delta, metric=metric)
        return _first(cell["median" if metric == row.metric else "q"])

    def tradeoff(self, data: Data, row: Any) -> float:
        sweep = "n_units" if row.condition.startswith("size") else "train_delta"
        regime = "long" if row.condition.endswith("ood") else "trained"
        samples = tradeoff.Tradeoff().samples(data, sweep, regime=regime, delta=row.delta)
        pooled = dict(zip(GROUPS, tradeoff.pool(samples), strict=True))
        if row.metric == "accuracy_loss":
            unstressed = tradeoff.Tradeoff().samples(data, sweep, regime=regime, delta=0)
            return (tradeoff.pool(unstressed)[0] - pooled["naive"]).mean()
        if row.group in pooled:
            return pooled[row.group].mean()
        tests = tradeoff.pooled_tests(samples)
        return {
            "accuracy": tests["welch"].estimate,
            "welch_p": tests["welch"].p,
            "hc3_p": tests["main_effect"].p,
            "interaction_p": tests["interaction"].p,
            "interaction_beta": tests["interaction"].estimate,
        }[row.metric]

    def geometry(self, data: Data, row: Any) -> float:
        if row.metric == "top3_variance":
            return 100 * _first(data.values(row.metric, group=row.group))
        if row.metric == "k90":
            return data.values("k", group=row.group).mean()
        if row.metric == "displacement_reduction":
            stressed = data.where(delta=[delta for delta in data.levels("delta") if delta])
            naive, resilient = (
                stressed.values("displacement", mean_over="delta", group=group) for group in GROUPS
            )
            return 100 * (1 - resilient.mean() / naive.mean()) if naive.mean() else np.nan
        return _table3(
            row, lambda metric, group, delta: data.values(metric, group=group, delta=delta)
        )

    def energy(self, data: Data, row: Any) -> float:
        def values(metric: str, group: str, delta: float) -> pd.Series:
            if metric == "energy":
                return data.values(metric, group=group, delta=delta)
            if metric == "energy_deviation":
                return energy.relative_deviations(data, delta)[group]
            # The paper's U for this row ranks its Eq. 19, in which a fall is positive.
            sign = -1 if "mwu" in row.metric else 1
            return sign * data.change(metric, group=group, delta=delta)

        return _table3(row, values)

    def topology(self, data: Data, row: Any) -> float:
        return _table3(row, lambda metric, group, _: data.values(metric, group=group))


def _table3(row: Any, values: Callable[[str, str, float], pd.Series]) -> float:
    """A mean, an SD, a change between magnitudes, or a test between two samples."""
    metric, what = row.metric, "mean"
    for suffix in ("mwu_stat", "mwu_p", "sd_bf_stat", "sd_bf_p", "sd", "change"):
        if metric.endswith(f"_{suffix}"):
            metric, what = metric.removesuffix(f"_{suffix}"), suffix
            break
    if what in ("mean", "sd"):
        sample = values(metric, row.group, row.delta)
        return sample.mean() if what == "mean" else sample.std()
    a, b = (
        values(metric, group, delta)
        for group, delta in {
            "0.25_vs_0.5": ((row.group, 0.25), (row.group, 0.5)),
            "baseline_vs_stress": ((row.group, 0), (row.group, row.delta)),
            "resilient_0.5_vs_naive_0.25": (("naive", 0.25), ("resilient", 0.5)),
        }.get(row.condition, [(group, row.delta) for group in GROUPS])
    )
    if what == "change":
        return b.mean() - a.mean()
    outcome = statistics.brown_forsythe(a, b) if "bf" in what else statistics.mann_whitney(a, b)
    return outcome.p if what.endswith("_p") else outcome.statistic
