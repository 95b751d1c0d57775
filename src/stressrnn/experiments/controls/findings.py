"""A finding as a difference between two networks, which the experiment `recipes` can check."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Self

import pandas as pd
from pydantic import BeforeValidator, model_validator

from stressrnn._util.errors import InputError, place, unknown
from stressrnn._util.settings import Name, Settings, Text, as_list, one_of
from stressrnn.analysis.metrics import table_for
from stressrnn.experiments.data import Data
from stressrnn.experiments.measurement import Evaluation, Request
from stressrnn.experiments.paper.delay import Delay
from stressrnn.experiments.paper.energy import Energy
from stressrnn.experiments.paper.geometry import PopulationGeometry
from stressrnn.experiments.paper.stress_response import StressResponse
from stressrnn.experiments.paper.topology import Topology


class Finding(Settings):
    """One of the `findings` of `recipes`: that one group's value is above another's, or above 0."""

    name: Text
    """What it says."""
    experiment: Text
    """The name of the study's experiment that shows it."""
    metric: Text
    """Such as accuracy."""
    where: dict[Text, Any] = {}
    """Which of its rows of metrics.csv, such as { delta = 0.5 }."""
    mean_over: Annotated[tuple[Name, ...], BeforeValidator(as_list)] = ()
    """Labels to average over, such as "delay_ms"."""
    compare: Annotated[str, one_of(("value", "change", "size of change"), "thing")] = "value"
    """value, change (in percent of the network's baseline), or size of change."""
    higher: Text | None = None
    """The group that has more. Left out, it stands for 0."""
    lower: Text | None = None
    """The group that has less. Left out, it stands for 0."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.higher == self.lower:
            raise InputError("higher and lower must name two groups, or one to compare with 0.")
        if "group" in self.where:
            raise InputError("the groups go in higher and lower, and not in `where`.")
        if self.compare == "size of change" and len(self.groups) < 2:
            raise InputError("every size is above 0, so name both groups.")
        if self.compare != "value" and self.where.get("delta") == 0:
            raise InputError("nothing changes at delta 0. Compare the value, or another delta.")
        return self

    @property
    def groups(self) -> list[str]:
        return [group for group in (self.higher, self.lower) if group]

    def gaps(self, data: Data) -> pd.Series:
        """By recipe, for those whose networks are measured. It holds where this is above 0."""
        with place(f"finding {self.name!r}"):
            sides = {group: self._by_recipe(data, group) for group in self.groups}
        both = pd.concat(sides, axis=1, join="inner")
        return both.get(self.higher, 0) - both.get(self.lower, 0)

    def _by_recipe(self, data: Data, group: str) -> pd.Series:
        ours = data.where(part=self.experiment, group=group)
        if not (ours.has(self.metric) or ours.metrics.empty):
            raise unknown(self.metric, ours.levels("metric"), "metric")
        select = ours.values if self.compare == "value" else ours.change
        values = select(self.metric, mean_over=self.mean_over, **_pooled(ours) | self.where)
        recipes = ours.metrics.groupby("network", observed=True)["recipe"].first()
        values = values.set_axis(recipes[values.index].to_numpy())
        if not values.index.is_unique:
            raise InputError(
                f"a recipe has several {group} networks. Choose one in `where`, by trained_under, "
                "train_delta or n_units."
            )
        return values.abs() if self.compare == "size of change" else values


def _pooled(data: Data) -> dict[str, Any]:
    """Recipes may differ in size, and `Data` pools sizes only when they are listed."""
    return {"n_units": data.levels("n_units")}


def needed(requests: Sequence[Request], findings: Sequence[Finding]) -> Iterator[Request]:
    """Those of an experiment's requests that are of the findings' groups."""
    groups = {request.group for request in requests}
    for finding in findings:
        for group in set(finding.groups) - groups:
            with place(f"finding {finding.name!r}"):
                raise unknown(group, groups, f"group of {finding.experiment}")
    for request in requests:
        if request.first_only or not any(request.group in each.groups for each in findings):
            continue
        if request.cohort.files:
            raise InputError(f"the networks of {request.group} are trained already.")
        yield request


def rehearse(requests: Sequence[Request], findings: Sequence[Finding]) -> None:
    """Refuse mistakes before any training. Only an evaluation's rows are known that early."""
    rows = []
    for request in requests:
        if not isinstance(request.measurement, Evaluation):
            return
        cohort, reported = request.cohort, request.metrics
        labels = {"network": cohort.name(0), "group": request.group, **cohort.labels(0)}
        labels |= request.measurement.condition.labels() | request.labels
        for metric in table_for(cohort.cell_types[0], request.task.build()).values():
            if reported is None or metric.name in reported or metric.family in reported:
                rows.append(labels | {"metric": metric.name, "value": 1.0})
    groups = list(dict.fromkeys(request.group for request in requests))
    for finding in findings:
        finding.gaps(Data(pd.DataFrame(rows), {}, groups, 0.5, None, 0))


_BOTH: dict[str, Any] = {"groups": ("naive", "resilient")}
_TRIALS: dict[str, Any] = _BOTH | {"n_trials": 2000}
THE_PAPERS_EXPERIMENTS = {
    experiment.kind: experiment
    for experiment in (
        *(kind(**_TRIALS) for kind in (StressResponse, Delay, PopulationGeometry, Energy)),
        Topology(**_BOTH),
    )
}
_RESILIENT_MORE: dict[str, Any] = {"higher": "resilient", "lower": "naive"}
_RESILIENT_LESS: dict[str, Any] = {"higher": "naive", "lower": "resilient"}
_CHANGE: dict[str, Any] = {"compare": "change", "where": {"delta": 0.5}}
_STRESSED: dict[str, Any] = {"where": {"delta": 0.5}}


def _finding(name: str, experiment: str, metric: str, **settings: Any) -> Finding:
    return Finding(name=name, experiment=experiment, metric=metric, **settings)


def _on_delays(name: str, regime: str, delta: float, **groups: Any) -> Finding:
    where = {"regime": regime, "delta": delta}
    return _finding(name, "delay", "accuracy", where=where, mean_over="delay_ms", **groups)


OF_THE_PAPER = (
    _on_delays("Resilient: more accurate under stress", "trained", 0.25, **_RESILIENT_MORE),
    _finding(
        "Resilient: loses less confidence",
        "stress_response",
        "confidence",
        **_CHANGE,
        **_RESILIENT_MORE,
    ),
    _finding(
        "Naive: stress lowers inhibition onto E",
        "stress_response",
        "h_i_to_e",
        **_CHANGE,
        lower="naive",
    ),
    _finding(
        "Resilient: stress raises inhibition onto E",
        "stress_response",
        "h_i_to_e",
        **_CHANGE,
        higher="resilient",
    ),
    _on_delays("Resilient: worse on long delays", "long", 0, **_RESILIENT_LESS),
    _finding(
        "Resilient: activity is displaced less",
        "geometry",
        "displacement",
        **_STRESSED,
        **_RESILIENT_LESS,
    ),
    _finding("Resilient: keeps to its subspace", "geometry", "rho", **_STRESSED, **_RESILIENT_MORE),
    _finding(
        "Resilient: uses less energy", "energy", "energy", where={"delta": 0}, **_RESILIENT_LESS
    ),
    _finding(
        "Resilient: stress moves energy less",
        "energy",
        "energy",
        compare="size of change",
        **_STRESSED,
        **_RESILIENT_LESS,
    ),
    _finding(
        "Naive: stress lowers the cost of inhibition",
        "energy",
        "cost_i_to_e",
        **_CHANGE,
        lower="naive",
    ),
    _finding(
        "Resilient: stress raises the cost of inhibition",
        "energy",
        "cost_i_to_e",
        **_CHANGE,
        higher="resilient",
    ),
    _finding("Resilient: sparser", "topology", "density", **_RESILIENT_LESS),
    _finding("Resilient: less reciprocal", "topology", "reciprocity", **_RESILIENT_LESS),
)
