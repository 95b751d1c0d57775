"""A run folder read into tables, with each experiment's analysis."""

import dataclasses
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stressrnn.analysis.values import learned
from stressrnn.errors import choose
from stressrnn.experiments import health
from stressrnn.experiments.catalog import KINDS
from stressrnn.experiments.data import Analysis, Data
from stressrnn.experiments.design import NONE
from stressrnn.experiments.experiment import Experiment
from stressrnn.experiments.measurement import current_versions
from stressrnn.experiments.own import PerNetwork
from stressrnn.study import format_1
from stressrnn.study.folder import RunFolder
from stressrnn.study.status import needs

LEADING = ["experiment", "network", "group", "trained_under", "train_delta", "n_units"]
LEADING += ["stress", "delta", "delay_ms"]
TRAILING = ["metric", "value", "note", "engine"]
_FREE_SETTINGS = {"name", "n_trials", "realisations"}


@dataclasses.dataclass(frozen=True, eq=False)
class Section:
    """One experiment. A network is in its data only once all of its measurements are."""

    name: str
    experiment: Experiment
    differs: dict[str, Any]
    has_the_papers_settings: bool
    data: Data
    analysis: Analysis
    n_expected: int
    n_done: int
    outdated: bool
    """Whether its results come from an earlier version of some measurement."""


@dataclasses.dataclass(frozen=True, eq=False)
class Record:
    study: dict[str, Any]
    networks: pd.DataFrame
    """One row for each planned network, with its training health."""
    curves: dict[str, pd.DataFrame]
    sections: list[Section]
    versions: list[str]
    damaged: list[Path]
    failures: list[str]

    @property
    def metrics(self) -> pd.DataFrame:
        return _ordered(pd.concat([section.data.metrics for section in self.sections]))


class _Rows:
    """Gathers one experiment's stored results, network by network."""

    def __init__(self, plan: dict[str, Any], name: str, requests: list[dict[str, Any]]) -> None:
        self.name, self.needs, self.done = name, needs(plan, requests), 0
        self._metrics: list[dict[str, Any]] = []
        self._tables: dict[str, list[tuple[dict[str, Any], dict[str, Any]]]] = defaultdict(list)

    def add(self, network: dict[str, Any], results: dict[str, Any]) -> None:
        requests = self.needs.get(network["network"])
        if not requests or any(request["key"] not in results for request in requests):
            return
        self.done += 1
        for request in requests:
            result = results[request["key"]]
            engine = {"engine": result.get("engine", "not recorded")}
            who = {**network, "group": request["group"]}
            for reading in result["readings"]:
                labels = {"experiment": self.name, **who, "stress": NONE, "delta": 0.0}
                labels |= reading["labels"] | request["labels"] | engine
                format_1.respell(labels)
                self._metrics += [
                    labels | {"metric": metric, "value": value, "note": _note(reading, metric)}
                    for metric, value in reading["values"].items()
                    if _is_reported(metric, request)
                ]
            for name, columns in result["tables"].items():
                labels = {"network": who["network"], "group": who["group"], **request["labels"]}
                format_1.respell(columns)
                self._tables[name].append((labels, columns))

    def metrics(self) -> pd.DataFrame:
        table = _ordered(pd.DataFrame(self._metrics)).astype({"value": float})
        return table.astype(dict.fromkeys(("network", "group", "stress", "metric"), "category"))

    def tables(self) -> dict[str, pd.DataFrame]:
        found = {
            name: pd.DataFrame(
                labels | dict(zip(columns, row, strict=True))
                for labels, columns in parts
                for row in zip(*columns.values(), strict=True)
            )
            for name, parts in self._tables.items()
        }
        return {name: table for name, table in found.items() if len(table)}


def _is_reported(metric: str, request: dict[str, Any]) -> bool:
    if "pattern" in request:  # format 1
        return bool(re.fullmatch(request["pattern"], metric, re.DOTALL))
    return request["metrics"] is None or metric in request["metrics"]


def read(folder: RunFolder, plan: dict[str, Any]) -> Record:
    training = _Rows(plan, health.NAME, plan["health"])
    gathered = [_Rows(plan, each["name"], each["requests"]) for each in plan["experiments"]]
    networks: dict[str, dict[str, Any]] = {}
    versions, damaged = set(), []
    for identity, cohort in plan["cohorts"].items():
        for network in cohort["networks"]:
            if (name := network["network"]) in networks:
                continue
            stored = folder.stored(name)
            networks[name] = network | {
                "group": cohort["group"],
                "cohort": f"{cohort['label']}-{identity}",
                "engine": stored.origin.get("engine", ""),
            }
            versions.update(stored.versions)
            damaged += stored.damaged
            for rows in (training, *gathered):
                rows.add(network, stored.results)
    table = _with_health(pd.DataFrame(networks.values()), training.metrics())
    unlearned = _in_unlearned_cohorts(table)
    return Record(
        plan["study"],
        table,
        training.tables(),
        [_section(*pair, unlearned) for pair in zip(plan["experiments"], gathered, strict=True)],
        sorted(versions),
        damaged,
        list(folder.failures().values()),
    )


def _section(described: dict[str, Any], rows: _Rows, unlearned: dict[str, str]) -> Section:
    kinds = KINDS | {PerNetwork.kind: PerNetwork}
    experiment = kinds[choose(described["kind"], kinds, "kind")](**described["settings"])
    groups = list(dict.fromkeys(request["group"] for request in described["requests"]))
    facts = {key: described[key] for key in ("chance", "memoryless", "n_units", "twins")}
    data = Data(rows.metrics(), rows.tables(), groups, **facts, unlearned=unlearned)
    with np.errstate(all="ignore"):  # runaway networks bring infinite values
        analysis = experiment.analyse(data) if rows.done else Analysis()
    papers = described["has_the_papers_setup"] and groups == ["naive", "resilient"]
    papers &= not experiment.changed().keys() - _FREE_SETTINGS - {"groups"}
    current = current_versions()
    outdated = described.get("outdated", False) or any(
        version < current[name]
        for request in described["requests"]
        for name, version in request["versions"].items()
    )
    counts = len(rows.needs), rows.done, outdated
    return Section(rows.name, experiment, described["differs"], papers, data, analysis, *counts)


def _with_health(networks: pd.DataFrame, metrics: pd.DataFrame) -> pd.DataFrame:
    columns = ["accuracy", "chance", "skipped_steps", "diverged_trials"]
    rows = metrics.astype({"network": str, "metric": str}).drop_duplicates(["network", "metric"])
    wide = rows.pivot(index="network", columns="metric", values="value").reindex(columns=columns)
    table = networks.join(wide, on="network")
    status = np.where(learned(table["accuracy"], table["chance"]), "learned", "failed to learn")
    status = np.where(table["accuracy"].isna(), "unscored", status)
    table["status"] = np.where(table["chance"].isna(), "not measured", status)
    table["engine"] = table.pop("engine")  # to the end
    return table


def _in_unlearned_cohorts(networks: pd.DataFrame) -> dict[str, str]:
    """The networks of the cohorts in which most failed to learn, each with its cohort."""
    scored = networks[networks["accuracy"].notna()]
    failed = (scored["status"] == "failed to learn").groupby(scored["cohort"]).mean()
    theirs = networks[networks["cohort"].isin(failed.index[failed > 0.5])]
    return dict(zip(theirs["network"], theirs["cohort"], strict=True))


def _note(reading: dict[str, Any], metric: str) -> str:
    value = reading["values"][metric]
    usual = "diverged" if value in (np.inf, -np.inf) else "undefined" if value != value else ""
    return reading["missing"].get(metric, usual)


def _ordered(table: pd.DataFrame) -> pd.DataFrame:
    further = [column for column in table if column not in LEADING + TRAILING]
    return table.reindex(columns=LEADING + further + TRAILING)
