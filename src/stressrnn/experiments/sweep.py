"""Which of the paper's findings hold when one setting changes."""

import dataclasses
from collections.abc import Iterator
from typing import Annotated, Any

import pandas as pd
from pydantic import AfterValidator, BeforeValidator, Field

from stressrnn.analysis import statistics
from stressrnn.errors import InputError, choose, place
from stressrnn.experiments import prose
from stressrnn.experiments.data import Analysis, Data, describe
from stressrnn.experiments.delay import Delay
from stressrnn.experiments.design import Overrides, Setup
from stressrnn.experiments.energy import Energy
from stressrnn.experiments.experiment import Experiment, TrialCount
from stressrnn.experiments.geometry import Geometry
from stressrnn.experiments.measurement import Request
from stressrnn.experiments.mechanisms import Mechanisms
from stressrnn.experiments.paper import statements
from stressrnn.experiments.stress_response import StressResponse
from stressrnn.experiments.topology import Topology
from stressrnn.operator_names import TARGETED
from stressrnn.settings import as_list

JUDGED = (1, 2, 3, 4, 5, 6, 10, 11, 14, 15, 16, 17, 18)
"""The statements that need no cohorts but the main two."""


def _table_and_key(setting: str) -> str:
    table, found, key = setting.partition(".")
    if not found:
        raise InputError(
            f"name a table and its key, as in training.learning_rate, not {setting!r}."
        )
    return f"{choose(table, Overrides.model_fields, 'table')}.{key.strip().lower()}"


class Sweep(Experiment):
    kind = "sweep"
    heading = "Which findings hold as a setting changes"

    setting: Annotated[str, AfterValidator(_table_and_key)]
    """A key of `task`, `network` or `training`, such as "training.learning_rate"."""
    values: Annotated[
        tuple[Any, ...], BeforeValidator(as_list), Field(min_length=1, max_length=100)
    ]
    """Its values. The study's own value always runs too."""
    n_trials: TrialCount | None = None
    """Test trials for each network and condition. By default, those of the paper's experiments."""

    def requests(self, setup: Setup) -> Iterator[Request]:
        table, key = self.setting.split(".", 1)
        variants = {}
        for changes in ({}, *({table: {key: value}} for value in self.values)):
            with place("values"):
                varied = setup.changed_by(Overrides(**changes))
            settings = {
                "task": varied.task.build(),
                "network": varied.circuit,
                "training": varied.recipe,
            }
            dumped = settings[table].model_dump(mode="json")
            variants[str(dumped[choose(key, dumped, f"key of {table}")])] = varied
        for value, varied in variants.items():
            for part in self._parts():
                for request in part.requests(varied):
                    if not request.first_only:
                        labels = request.labels | {"variant": value, "part": part.kind}
                        yield dataclasses.replace(request, labels=labels)

    def _parts(self) -> list[Experiment]:
        size: dict[str, Any] = {"n_trials": self.n_trials} if self.n_trials else {}
        once = size | {"deltas": 0.5} | ({"realisations": 1} if size else {})
        both: dict[str, Any] = {"groups": statements.GROUPS}
        return [
            *(kind(**both, **size) for kind in (StressResponse, Delay, Geometry, Energy)),
            Topology(**both),
            Mechanisms(stress=TARGETED, groups=("naive",), **once),
            Mechanisms(stress=(statements.MAIN,), groups=("resilient",), **once),
        ]

    def quantities(self, data: Data, value: str, group: str) -> dict[str, pd.Series]:
        """The main quantities of one cohort, by network."""
        at: dict[str, Any] = {"variant": value, "group": group}
        return {
            "accuracy, unstressed": data.values("accuracy", regime="trained", delta=0, **at),
            "accuracy at 0.25": data.values("accuracy", regime="trained", delta=0.25, **at),
            "accuracy on long delays": data.values("accuracy", regime="long", delta=0, **at),
            "h_i_to_e at 0.5 (% change)": data.change(
                "h_i_to_e", part="stress_response", delta=0.5, **at
            ),
            "density": data.values("density", **at),
        }

    def analyse(self, data: Data) -> Analysis:
        found, verdicts, summaries = Analysis(), [], []
        for value in data.levels("variant"):
            parts = {kind: data.where(variant=value, part=kind) for kind in data.levels("part")}
            judged = statements.judge(parts, JUDGED)[0]
            verdicts.append(judged.assign(variant=value))
            by_verdict = judged.groupby("verdict")["number"].agg(prose.listing)
            told = "; ".join(
                f"{verdict}: {numbers}" for verdict, numbers in by_verdict[::-1].items()
            )
            sizes = data.where(variant=value).metrics["network"].nunique()
            found.findings.append(
                f"With {self.setting} = {value} ({sizes} networks), the statements are {told}."
            )
            for group in data.groups:
                usual = self.quantities(data, data.levels("variant")[0], group)
                for name, values in self.quantities(data, value, group).items():
                    summaries.append(
                        {"variant": value, "group": group, "quantity": name} | describe(values)
                    )
                    if not values.index.equals(usual[name].index):
                        said = f"{group}, {value} - {data.levels('variant')[0]}"
                        found.test(said, name, statistics.welch(values, usual[name]))
        found.tables = {"verdicts": pd.concat(verdicts), "quantities": pd.DataFrame(summaries)}
        return found

    def method(self) -> str:
        return (
            f"Naive and resilient cohorts were trained with {self.setting} at the study's value "
            f"and at {prose.listing(self.values)}. Each pair went through the paper's experiments, "
            f"and statements {prose.listing(JUDGED)} were judged for each."
        )
