"""Performance, rates, drives and energy of single trials (the paper's 4.6, 4.8 and S1 Text)."""

import itertools

import numpy as np
from jaxtyping import Float

from stressrnn import populations
from stressrnn.analysis import metrics
from stressrnn.network import Network
from stressrnn.tasks.task import Task
from stressrnn.tasks.trials import MASK_EPSILON, Trials, time_average

PerTrial = dict[str, Float[np.ndarray, " trial"]]

RATE_COST, SYNAPSE_COST = 1 / 3, 2 / 3


class TrialMeasures:
    """Turns what an engine saw of one network into named values for each trial."""

    def __init__(self, network: Network, task: Task) -> None:
        self.network, self.task = network, task
        names = populations.names(network.cell_type)
        units = np.array([network.units(name) for name in names])
        types = np.unique(network.cell_type, return_index=True)[1]  # a unit of each, in order
        member = units[:, types]
        self.names = names
        self.table = metrics.table_for(network.cell_type, task)
        self.pathways = _pathways(names)
        self._pooling = np.kron(member, member).T.astype(np.float32)
        self._averaging = (units / units.sum(axis=1, keepdims=True)).T
        self._input_cost = units[:2] @ np.abs(network.w_in.astype(float)) / network.n_units

    def __call__(
        self,
        trials: Trials,
        outputs: Float[np.ndarray, "trial time output"],
        signed_drives: Float[np.ndarray, "trial time type type"],
        unit_rates: Float[np.ndarray, "trial unit"],
    ) -> PerTrial:
        """A trial that diverged is wrong, and infinite in every other measure."""
        valid = trials.valid
        with np.errstate(all="ignore"):
            drives = self.drives(signed_drives)
            mean_drives = time_average(drives, valid)
            mean_rates = unit_rates @ self._averaging
            ratio = self.ei_ratio(drives)
            inhibited = valid & ~np.isnan(ratio)
            values = self.task.credit(trials, outputs)
            values["mse"] = _squared_error(trials, outputs)
            values |= {f"r_{name}": r for name, r in zip(self.names, mean_rates.T, strict=True)}
            values |= {f"h_{name}": h for name, h in zip(self.pathways, mean_drives.T, strict=True)}
            values["ei_ratio"] = time_average(ratio, inhibited)
            values |= self._costs(trials, values)
            diverged = ~np.isfinite(values["energy"] + values["mse"])
        if diverged.any():
            wrong = values["accuracy"] * ~diverged
            values = {name: np.where(diverged, np.inf, v) for name, v in values.items()}
            values["accuracy"] = wrong
        skipped = np.bincount(np.nonzero(valid & ~inhibited)[0], minlength=len(valid)) * ~diverged
        return values | {"diverged_trials": diverged, "steps_without_inhibition": skipped}

    def drives(
        self, signed: Float[np.ndarray, "trial time type type"]
    ) -> Float[np.ndarray, "trial time pathway"]:
        """Magnitudes, in the order of `pathways`."""
        flat = signed.reshape(-1, len(self._pooling))
        plain = len(self.names) == 2  # the types are e and i themselves
        return np.abs(flat if plain else flat @ self._pooling).reshape(*signed.shape[:2], -1)

    def ei_ratio(
        self, drives: Float[np.ndarray, "trial time pathway"]
    ) -> Float[np.ndarray, "trial time"]:
        """Excitation over inhibition onto E units. NaN on steps with no inhibition."""
        excitation, inhibition = (drives[..., self.pathways.index(p)] for p in ("e_to_e", "i_to_e"))
        ratio = excitation / inhibition
        ratio[inhibition == 0] = np.nan
        return ratio

    def _costs(self, trials: Trials, values: PerTrial) -> PerTrial:
        n = self.network.n_units
        external = time_average(np.abs(trials.inputs), trials.valid) @ self._input_cost.T
        costs = {f"cost_{a}_to_{b}": values[f"h_{a}_to_{b}"] / n for a in "ei" for b in "ei"}
        for target, from_inputs in zip("ei", external.T, strict=True):
            costs[f"cost_r_{target}"] = values[f"r_{target}"] * self.network.units(target).mean()
            recurrent = costs[f"cost_e_to_{target}"] + costs[f"cost_i_to_{target}"]
            costs[f"cost_onto_{target}"] = recurrent + from_inputs
        energy = RATE_COST * (costs["cost_r_e"] + costs["cost_r_i"])
        energy += SYNAPSE_COST * (costs["cost_onto_e"] + costs["cost_onto_i"])
        return {"energy": energy, **costs}


def _pathways(names: list[str]) -> list[str]:
    return [f"{source}_to_{target}" for source, target in itertools.product(names, names)]


def _squared_error(
    trials: Trials, outputs: Float[np.ndarray, "trial time output"]
) -> Float[np.ndarray, " trial"]:
    error = np.subtract(outputs, trials.targets, dtype=float)
    if not trials.valid.all():
        error[~trials.valid] = 0
    weighted = trials.mask[:, None, :] @ np.square(error, out=error)
    return weighted.sum(axis=(1, 2)) / (trials.mask.sum(axis=1, dtype=float) + MASK_EPSILON)
