"""Gathering a run folder's stored results into the tables that a report is made from."""

import collections
import math
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stressrnn._util import files
from stressrnn._util.errors import choose
from stressrnn.analysis.values import learned
from stressrnn.experiments import health
from stressrnn.experiments.data import Data
from stressrnn.experiments.design import NONE
from stressrnn.experiments.experiment import Experiment
from stressrnn.experiments.measurement import current_versions
from stressrnn.experiments.per_network import PerNetwork
from stressrnn.plot.look import Look
from stressrnn.report.record import Record, Saved, Section, in_column_order
from stressrnn.study import format_1
from stressrnn.study.catalog import KINDS
from stressrnn.study.folder import RunFolder
from stressrnn.study.status import needs

_FREE_SETTINGS = {"name", "n_trials", "realisations", "groups", "signatures"}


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
        table = in_column_order(pd.DataFrame(self._metrics)).astype({"value": float})
        return table.astype(dict.fromkeys(("network", "group", "stress", "metric"), "category"))

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {
            name: pd.DataFrame(
                labels | dict(zip(columns, row, strict=True))
                for labels, columns in parts
                for row in zip(*columns.values(), strict=True)
            )
            for name, parts in self._tables.items()
        }
        return {name: table for name, table in tables.items() if len(table)}


def _is_reported(metric: str, request: dict[str, Any]) -> bool:
    if "pattern" in request:  # format 1
        return bool(re.fullmatch(request["pattern"], metric, re.DOTALL))
    return request["metrics"] is None or metric in request["metrics"]


def read(folder: RunFolder, plan: dict[str, Any], own: Mapping[str, Experiment]) -> Record:
    """`own` has the users' experiments that are at hand, by name."""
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
                "cohort": _name(plan, identity),
                "engine": stored.origin.get("engine", ""),
            }
            versions.update(stored.versions)
            damaged += stored.damaged
            for rows in (training, *gathered):
                rows.add(network, stored.results)
    table = _with_health(pd.DataFrame(networks.values()), training.metrics())
    unlearned = _in_unlearned_cohorts(table)
    look = Look(**plan["study"].get("figures", {}))
    sections = [
        _section(folder, described, rows, unlearned, own.get(rows.name), look)
        for described, rows in zip(plan["experiments"], gathered, strict=True)
    ]
    return Record(
        study=plan["study"],
        look=look,
        networks=table,
        curves=training.tables(),
        sections=sections,
        versions=sorted(versions),
        damaged=damaged,
        failures=list(folder.failures().values()),
    )


def _section(
    folder: RunFolder,
    described: dict[str, Any],
    rows: _Rows,
    unlearned: dict[str, str],
    own: Experiment | None,
    look: Look,
) -> Section:
    bases: dict[str, Any] = {base.kind: base for base in (PerNetwork, Experiment)}
    kind = choose(described["kind"], [*KINDS, *bases], "kind")
    experiment = own or (bases.get(kind) or KINDS[kind])(**described["settings"])
    groups = list(dict.fromkeys(request["group"] for request in described["requests"]))
    cohorts = {(request["group"], request["cohort"]) for request in described["requests"]}
    n_cohorts = collections.Counter(group for group, _ in cohorts)
    metrics = rows.metrics()
    data = Data(
        metrics=metrics,
        tables=rows.tables(),
        groups=groups,
        chance=described["chance"],
        memoryless=described["memoryless"],
        n_units=described["n_units"],
        twins=described["twins"],
        unlearned=unlearned,
        of_several_cohorts=frozenset(group for group in groups if n_cohorts[group] > 1),
        own_names=frozenset(metrics["metric"] if kind in bases else described.get("scores", ())),
        finished=rows.done == len(rows.needs),
    )
    has_the_papers_settings = (
        described["has_the_papers_setup"]
        and groups == ["naive", "resilient"]
        and experiment.changed().keys() <= _FREE_SETTINGS
    )
    presented_by_user = described.get("users", {}).get("presents", False)
    saved, cautions = None, []
    if presented_by_user and not own:
        saved = Saved.of(_saved_path(folder, rows.name), data)
        if saved is None and rows.done:
            cautions.append(
                f"{rows.name} lacks its own tests and figure, which its code has not made from "
                "these results. Run the study again for them."
            )
    if _is_outdated(described):
        cautions.append(
            f"Out of date: {rows.name} was measured by an earlier version of its analysis. Run the "
            "study again to measure it anew, which trains nothing."
        )
    return Section(
        name=rows.name,
        kind=kind,
        experiment=experiment,
        differs=described["differs"],
        has_the_papers_settings=has_the_papers_settings,
        data=data,
        n_expected=len(rows.needs),
        n_done=rows.done,
        cautions=cautions,
        saved=saved,
        look=look,
        to_save=presented_by_user and own is not None,
    )


def _is_outdated(described: dict[str, Any]) -> bool:
    current = current_versions()
    return described.get("outdated", False) or any(
        version < current.get(name, version)
        for request in described["requests"]
        for name, version in request["versions"].items()
    )


def _saved_path(folder: RunFolder, name: str) -> Path:
    return folder.path / "analyses" / f"{files.slug(name)}.json"


def save_own_presentations(folder: RunFolder, record: Record) -> None:
    """What users' code made of the results, for reports that are built without that code."""
    for section in record.sections:
        if section.to_save and section.n_done:
            name = _saved_path(folder, section.name).relative_to(folder.path)
            folder.write(str(name), Saved.to_bytes(section))


def memberships(plan: dict[str, Any]) -> pd.DataFrame:
    """A row for each network and each group of each experiment that it is in."""
    uses = {
        (experiment["name"], request["group"], request["cohort"]): None
        for experiment in plan["experiments"]
        for request in experiment["requests"]
    }
    return pd.DataFrame(
        network | {"experiment": experiment, "group": group, "cohort": _name(plan, identity)}
        for experiment, group, identity in uses
        for network in plan["cohorts"][identity]["networks"]
    )


def _name(plan: dict[str, Any], identity: str) -> str:
    return f"{plan['cohorts'][identity]['label']}-{identity}"


def _with_health(networks: pd.DataFrame, metrics: pd.DataFrame) -> pd.DataFrame:
    columns = ["accuracy", "chance", "skipped_steps", "diverged_trials"]
    columns += ["memory_units", "top_unit_cost"]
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
    if math.isfinite(value):
        return ""
    return reading["missing"].get(metric, "undefined" if math.isnan(value) else "diverged")
