"""The table of metrics: what each is called, its unit, and how its trials are summed up."""

import dataclasses
import itertools
from collections.abc import Iterable
from typing import Literal

import numpy as np
from jaxtyping import Shaped

from stressrnn._util.errors import InputError
from stressrnn._util.settings import as_list
from stressrnn.model import populations
from stressrnn.tasks.task import Task

VERSION = 1
"""Of what `evaluate` gives. Raise it when a row or its function is added or changed."""

Family = Literal["performance", "activity", "energy", "cost", "health", "structure", "dynamics"]
Reduction = Literal["mean", "median", "sum", "typical"]
"""`typical` is the median or the interquartile mean, as the task says."""


@dataclasses.dataclass(frozen=True)
class Metric:
    name: str
    label: str
    unit: str
    family: Family
    """Experiments report whole families, such as performance alone."""
    reduce: Reduction | None = None
    """How `evaluate` turns the values of single trials into one, for those that it gives."""
    undefined: str = "it is defined on no trial"
    """The reason given where it has no value."""

    @property
    def axis_label(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label


_NO_ANSWER, _NO_INHIBITION = "no trial has a right answer", "no step has any inhibition"

SCORES = (
    Metric("accuracy", "Accuracy", "share correct", "performance", "mean", _NO_ANSWER),
    Metric("confidence", "Confidence", "a.u.", "performance", "typical"),
    Metric("angular_error", "Angular error", "degrees", "performance", "median"),
    Metric("drift", "Drift", "degrees/s", "performance", "median"),
)
"""What the shipped tasks score."""

MEASURES = (
    Metric("accuracy_median", "Median accuracy", "share", "performance", "median", _NO_ANSWER),
    Metric("mse", "Mean squared error", "a.u.", "performance", "typical"),
    Metric("ei_ratio", "E/I drive ratio", "", "activity", "typical", _NO_INHIBITION),
    Metric("steps_without_inhibition", "Steps without inhibition", "", "activity", "sum"),
    Metric("energy", "Energy per step", "a.u.", "energy", "mean"),
    Metric("cost_r_e", "Cost of E rates", "a.u.", "cost", "mean"),
    Metric("cost_r_i", "Cost of I rates", "a.u.", "cost", "mean"),
    Metric("cost_e_to_e", "Cost of E to E synapses", "a.u.", "cost", "mean"),
    Metric("cost_e_to_i", "Cost of E to I synapses", "a.u.", "cost", "mean"),
    Metric("cost_i_to_e", "Cost of I to E synapses", "a.u.", "cost", "mean"),
    Metric("cost_i_to_i", "Cost of I to I synapses", "a.u.", "cost", "mean"),
    Metric("cost_onto_e", "Cost of all synapses onto E", "a.u.", "cost", "mean"),
    Metric("cost_onto_i", "Cost of all synapses onto I", "a.u.", "cost", "mean"),
    Metric("diverged_trials", "Trials that diverged", "", "health", "sum"),
)
"""What `evaluate` measures of every network, beside the rates and drives of its populations.

Their functions are in trial_measures.py.
"""

OF_OTHER_ANALYSES = (
    Metric("k", "Components of the subspace", "", "dynamics"),
    Metric("top3_variance", "Variance in three components", "share", "dynamics"),
    Metric("displacement", "Displacement", "rate units", "dynamics"),
    Metric("rho", "Variance in subspace", "share", "dynamics"),
    Metric("n_fixed", "Fixed points found", "", "dynamics"),
    Metric("n_stable", "Stable points found", "", "dynamics"),
    Metric("n_slow", "Slow points found", "", "dynamics"),
    Metric("leading_eigenvalue", "Leading eigenvalue", "1/s", "dynamics"),
    Metric("leading_eigenvalue_sd", "SD of the leading eigenvalue", "1/s", "dynamics"),
    Metric("r2", "Decoded variance", "R2", "dynamics"),
    Metric("slow_variable", "Slow variable", "", "dynamics"),
    Metric("accuracy_refit", "Accuracy with a refitted threshold", "share correct", "performance"),
    Metric("accuracy_lost", "Accuracy lost", "share correct", "performance"),
    Metric("accuracy_rebound", "Rebound of accuracy", "share correct", "performance"),
    Metric("trials_to_recover", "Time to recover", "trials", "performance"),
    Metric("r_e_rebound", "Rebound of the E rate", "%", "activity"),
    Metric("w_i_to_e", "Summed I to E weight", "a.u.", "structure"),
    Metric("density", "Density", "share of pairs", "structure"),
    Metric("reciprocity", "Reciprocity", "share of weight", "structure"),
    Metric("reciprocity_excess", "Reciprocity beyond its null", "share of weight", "structure"),
    Metric("reciprocity_pruned_at_random", "Reciprocity", "share of weight", "structure"),
    Metric("reciprocity_pruned_weakest", "Reciprocity", "share of weight", "structure"),
)

_OF_TRAINING = ("chance", "skipped_steps")  # a study stores these beside the metrics


def of_populations(names: Iterable[str]) -> list[Metric]:
    """The rate of each population, and the drive of each onto each."""
    names = list(names)
    rates = [Metric(f"r_{n}", f"{n.upper()} rate", "a.u.", "activity", "typical") for n in names]
    drives = [
        Metric(f"h_{a}_to_{b}", f"{a.upper()} to {b.upper()} drive", "a.u.", "activity", "typical")
        for a, b in itertools.product(names, names)
    ]
    return rates + drives


def table_for(cell_type: Shaped[np.ndarray, " some"], task: Task) -> dict[str, Metric]:
    """Every metric that `evaluate` gives for these cells on this task, by name."""
    built_in = {m.name: m for m in (*MEASURES, *of_populations(populations.names(cell_type)))}
    for name in task.scores:
        if name in built_in or name in _OF_TRAINING:
            raise InputError(
                f"{type(task).__name__}.score gives {name!r}, which is the name of a built-in "
                f"measure. Choose another, such as 'my_{name}'."
            )
    return {name: _score(name, task) for name in task.scores} | built_in


def axis_label(name: str) -> str:
    """A metric's label and unit. One that is not in the table, such as a user's, keeps its name."""
    known = {m.name: m for m in (*SCORES, *MEASURES, *OF_OTHER_ANALYSES, *of_populations("ei"))}
    return known[name].axis_label if name in known else name


def _score(name: str, task: Task) -> Metric:
    own = Metric(name, name, "", "performance", "mean", "the task gives it on no trial")
    shipped = {metric.name: metric for metric in SCORES}.get(name, own)
    if name in ("accuracy", "confidence"):
        return shipped
    return dataclasses.replace(
        shipped, reduce="median" if name in as_list(task.medians) else "mean"
    )
