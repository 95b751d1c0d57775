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
from stressrnn.model.populations import as_written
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

    @property
    def in_words(self) -> str:
        """For the middle of a sentence. An initial such as PV keeps its capitals."""
        is_a_word = self.label[1:2].islower()
        return self.label[0].lower() + self.label[1:] if is_a_word else self.label


_NO_ANSWER, _NO_INHIBITION = "no trial has a right answer", "no step has any inhibition"

SCORES = (
    Metric("accuracy", "Accuracy", "share correct", "performance", "mean", _NO_ANSWER),
    Metric("confidence", "Confidence", "a.u.", "performance", "typical"),
    Metric("angular_error", "Angular error", "degrees", "performance", "median"),
    Metric("drift", "Drift", "degrees/s", "performance", "median"),
    Metric("reaction_ms", "Reaction time", "ms", "performance", "mean", "it never answers"),
    Metric("answered", "Trials answered", "share", "performance", "mean"),
)
"""What the shipped tasks score."""

MEASURES = (
    Metric("accuracy_median", "Median accuracy", "share", "performance", "median", _NO_ANSWER),
    Metric("mse", "Mean squared error", "a.u.", "performance", "typical"),
    Metric(
        "ei_ratio", "Ratio of excitation to inhibition", "", "activity", "typical", _NO_INHIBITION
    ),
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
    Metric("e_to_e_eigenvalue", "Gain of the E-to-E loop", "eigenvalue", "dynamics"),
    Metric("i_response", "Response of I cells to a current", "rate per unit", "dynamics"),
    Metric("activity_drift", "Drift of the activity", "1/s", "dynamics"),
    Metric("inhibitory_feedback", "Inhibitory feedback on the memory", "gain", "dynamics"),
    Metric("memory_decay", "Decay of the memory", "1/s", "dynamics"),
    Metric("memory_tau_ms", "Time constant of the memory", "ms", "dynamics"),
    Metric("memory_units", "E units that hold the memory", "count", "dynamics"),
    Metric("top_unit_cost", "Accuracy lost without the most active E unit", "share", "dynamics"),
    Metric("worst_unit_cost", "Accuracy lost without the most needed unit", "share", "dynamics"),
    Metric("needed_units", "Units that cost over 0.05", "count", "dynamics"),
    Metric("positive_choices", "Positive choices", "share", "performance"),
    Metric("lean", "Commoner choice", "share", "performance"),
    Metric("bias", "Bias", "input units", "performance"),
    Metric("threshold", "Threshold", "input units", "performance"),
    Metric("lapse_low", "Lapses at negative evidence", "share", "performance"),
    Metric("lapse_high", "Lapses at positive evidence", "share", "performance"),
    Metric("contraction", "Contraction bias", "share", "performance"),
    Metric("r2", "Variance decoded", "share", "dynamics"),
    Metric("slow_variable", "Slow variable", "", "dynamics"),
    Metric("accuracy_refit", "Accuracy with a refitted threshold", "share correct", "performance"),
    Metric("accuracy_lost", "Accuracy lost", "share correct", "performance"),
    Metric("accuracy_rebound", "Rebound of accuracy", "share correct", "performance"),
    Metric("trials_to_recover", "Time to recover", "trials", "performance"),
    Metric("r_e_rebound", "Rebound of the E rate", "%", "activity"),
    Metric("w_i_to_e", "Summed I-to-E weight", "a.u.", "structure"),
    Metric("density", "Density", "share of pairs", "structure"),
    Metric("reciprocity", "Reciprocity", "share of weight", "structure"),
    Metric("reciprocity_excess", "Reciprocity beyond its null", "share of weight", "structure"),
    Metric("reciprocity_pruned_at_random", "Reciprocity", "share of weight", "structure"),
    Metric("reciprocity_pruned_weakest", "Reciprocity", "share of weight", "structure"),
)

_UNITS_IN_NAMES = {"ms": "ms", "s": "s", "hz": "Hz", "deg": "degrees", "percent": "%"}
_OF_TRAINING = ("chance", "skipped_steps")  # a study stores these beside the metrics


def of_populations(names: Iterable[str]) -> list[Metric]:
    """The rate of each population, and the drive of each onto each."""
    names = list(names)
    labels = {f"r_{name}": f"Firing rate of {as_written(name)} cells" for name in names}
    for source, target in itertools.product(names, names):
        what = {"e": "Excitation", "i": "Inhibition"}.get(
            source, f"Input from {as_written(source)} cells"
        )
        labels[f"h_{source}_to_{target}"] = f"{what} onto {as_written(target)} cells"
    return [Metric(name, label, "a.u.", "activity", "typical") for name, label in labels.items()]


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


def of_a_user(name: str) -> Metric:
    """Its name in words. An ending such as that of `peak_ms` is its unit."""
    *words, last = name.replace("_", " ").split() or ["Value"]
    unit = _UNITS_IN_NAMES.get(last.lower(), "") if words else ""
    label = " ".join(words if unit else [*words, last])
    undefined = "the task gives it on no trial"
    return Metric(name, label[0].upper() + label[1:], unit, "performance", "mean", undefined)


def _score(name: str, task: Task) -> Metric:
    shipped = {metric.name: metric for metric in SCORES}.get(name, of_a_user(name))
    if name in ("accuracy", "confidence"):
        return shipped
    return dataclasses.replace(
        shipped, reduce="median" if name in as_list(task.medians) else "mean"
    )
