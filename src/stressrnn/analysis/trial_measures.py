"""Performance, rates, drives and energy of single trials (the paper's 4.6, 4.8 and S1 Text)."""

import functools
import itertools
from collections.abc import Callable

import numpy as np
from jaxtyping import Bool, Float

from stressrnn.analysis import metrics
from stressrnn.engine.interface import Batch
from stressrnn.model import populations
from stressrnn.model.network import Network
from stressrnn.tasks.task import Task
from stressrnn.tasks.trials import MASK_EPSILON, Trials, time_average

PerTrial = Float[np.ndarray, " trial"]
PerStep = Float[np.ndarray, "trial time"]
SignedDrives = Float[np.ndarray, "trial time type type"]

RATE_COST, SYNAPSE_COST = 1 / 3, 2 / 3


class Populations:
    """A network's populations, `e`, `i` and its cell types, and how to sum over them."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.names = populations.names(network.cell_type)
        self.pathways = [f"{a}_to_{b}" for a, b in itertools.product(self.names, self.names)]
        self.members = np.array([network.units(name) for name in self.names])
        _, a_unit_of_each_type = np.unique(network.cell_type, return_index=True)
        holds_type = self.members[:, a_unit_of_each_type]
        self._pooling = np.kron(holds_type, holds_type).T.astype(np.float32)

    def drives(self, signed: SignedDrives) -> Float[np.ndarray, "trial time pathway"]:
        """Magnitudes, in the order of `pathways`."""
        flat = signed.reshape(-1, len(self._pooling))
        has_named_types = len(self.names) > 2
        pooled = flat @ self._pooling if has_named_types else flat
        return np.abs(pooled).reshape(*signed.shape[:2], -1)


class Recording:
    """What an engine saw of one network on some trials. Each measure is a function of this."""

    def __init__(
        self,
        populations: Populations,
        trials: Trials,
        outputs: Float[np.ndarray, "trial time output"],
        signed_drives: SignedDrives,
        unit_rates: Float[np.ndarray, "trial unit"],
        batch: Batch | None = None,
    ) -> None:
        self.populations, self.network, self.trials = populations, populations.network, trials
        self.outputs, self.batch = outputs, batch
        self.unit_rates = unit_rates
        """Each unit's mean rate in each trial."""
        self.drives = populations.drives(signed_drives)

    @functools.cached_property
    def mean_rates(self) -> dict[str, PerTrial]:
        """By population."""
        members = self.populations.members
        means = self.unit_rates @ (members / members.sum(axis=1, keepdims=True)).T
        return dict(zip(self.populations.names, means.T, strict=True))

    @functools.cached_property
    def mean_drives(self) -> dict[str, PerTrial]:
        """By pathway."""
        means = time_average(self.drives, self.trials.valid)
        return dict(zip(self.populations.pathways, means.T, strict=True))

    @functools.cached_property
    def input_costs(self) -> dict[str, PerTrial]:
        """Size of weight times input, summed over `e` or `i`, over the number of units."""
        weights = np.abs(self.network.w_in.astype(float))
        members, inputs = self.populations.members[:2], np.abs(self.trials.inputs)
        if self.batch is None or self.batch.input_gain.shape[2] == 1:
            per_input = members @ weights / self.network.n_units
            costs = time_average(inputs, self.trials.valid) @ per_input.T
        else:
            costs = np.zeros((len(inputs), 2))
            phase = np.zeros(inputs.shape[:2]) if self.batch.phase is None else self.batch.phase
            for k, gain in enumerate(np.asarray(self.batch.input_gain).swapaxes(0, 1)):
                mean_input = time_average(inputs * (phase == k)[:, :, None], self.trials.valid)
                costs += (mean_input @ weights.T * gain) @ members.T / self.network.n_units
        return dict(zip("ei", costs.T, strict=True))

    def drive(self, pathway: str) -> PerStep:
        return self.drives[..., self.populations.pathways.index(pathway)]

    @functools.cached_property
    def ei_ratios(self) -> PerStep:
        """Excitation over inhibition onto E units. NaN on steps with no inhibition."""
        ratios = self.drive("e_to_e") / self.drive("i_to_e")
        ratios[self.drive("i_to_e") == 0] = np.nan
        return ratios

    @functools.cached_property
    def inhibited(self) -> Bool[np.ndarray, "trial time"]:
        return self.trials.valid & ~np.isnan(self.ei_ratios)


def mse(seen: Recording) -> PerTrial:
    trials = seen.trials
    error = np.subtract(seen.outputs, trials.targets, dtype=float)
    if not trials.valid.all():
        error[~trials.valid] = 0
    weighted = trials.mask[:, None, :] @ np.square(error, out=error)
    return weighted.sum(axis=(1, 2)) / (trials.mask.sum(axis=1, dtype=float) + MASK_EPSILON)


def ei_ratio(seen: Recording) -> PerTrial:
    return time_average(seen.ei_ratios, seen.inhibited)


def steps_without_inhibition(seen: Recording) -> PerTrial:
    trial, _ = np.nonzero(seen.trials.valid & ~seen.inhibited)
    return np.bincount(trial, minlength=len(seen.trials)).astype(float)


def energy(seen: Recording) -> PerTrial:
    of_rates = rate_cost(seen, "e") + rate_cost(seen, "i")
    of_synapses = cost_onto(seen, "e") + cost_onto(seen, "i")
    return RATE_COST * of_rates + SYNAPSE_COST * of_synapses


def rate_cost(seen: Recording, population: str) -> PerTrial:
    share = seen.populations.members[seen.populations.names.index(population)].mean()
    return seen.mean_rates[population] * share


def pathway_cost(seen: Recording, pathway: str) -> PerTrial:
    return seen.mean_drives[pathway] / seen.network.n_units


def cost_onto(seen: Recording, population: str) -> PerTrial:
    from_e, from_i = (pathway_cost(seen, f"{source}_to_{population}") for source in "ei")
    return from_e + from_i + seen.input_costs[population]


FUNCTIONS: dict[str, Callable[[Recording], PerTrial]] = {
    "mse": mse,
    "ei_ratio": ei_ratio,
    "energy": energy,
    "cost_e_to_e": functools.partial(pathway_cost, pathway="e_to_e"),
    "cost_e_to_i": functools.partial(pathway_cost, pathway="e_to_i"),
    "cost_i_to_e": functools.partial(pathway_cost, pathway="i_to_e"),
    "cost_i_to_i": functools.partial(pathway_cost, pathway="i_to_i"),
    "cost_r_e": functools.partial(rate_cost, population="e"),
    "cost_onto_e": functools.partial(cost_onto, population="e"),
    "cost_r_i": functools.partial(rate_cost, population="i"),
    "cost_onto_i": functools.partial(cost_onto, population="i"),
    "steps_without_inhibition": steps_without_inhibition,
}
"""By the name of their row in `metrics.MEASURES`."""


def measure_trials(
    seen: Recording, task: Task, table: dict[str, metrics.Metric]
) -> dict[str, PerTrial]:
    """Every metric of each trial. One that diverged is wrong, and infinite in other measures."""
    values = task.credit(seen.trials, seen.outputs)
    values |= {f"r_{name}": rate for name, rate in seen.mean_rates.items()}
    values |= {f"h_{name}": drive for name, drive in seen.mean_drives.items()}
    values |= {name: function(seen) for name, function in FUNCTIONS.items()}
    diverged = ~np.isfinite(values["energy"] + values["mse"])
    if diverged.any():
        for name, value in values.items():
            counts_as_zero = name == "accuracy" or table[name].reduce == "sum"
            values[name] = (
                value * ~diverged if counts_as_zero else np.where(diverged, np.inf, value)
            )
    return values | {"diverged_trials": diverged.astype(float)}
