"""What each candidate does to one network, in the terms of a recording."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from stressrnn import stress
from stressrnn.engine.interface import Batch
from stressrnn.engine.simulator import Simulator
from stressrnn.model import populations
from stressrnn.model.network import Network
from stressrnn.screening import circuits, measures
from stressrnn.stress.intrinsic import Current
from stressrnn.stress.names import parse
from stressrnn.tasks.task import Task
from stressrnn.tasks.trials import Trials, time_average

Values = dict[str, Float[np.ndarray, " magnitude"]]
TRIALS_AT_EACH_DELAY = 128


class Probe:
    """A network with its test trials. Every condition gets the same trials and the same noise."""

    def __init__(self, network: Network, task: Task | None, seed: int) -> None:
        """Without a task, the network is held in a steady state."""
        self.network, self.seed = network, seed
        self.tests = _at_two_delays(task, seed) if task else [(None, circuits.steady_input())]
        present = populations.names(network.cell_type)
        self.types = {name: network.units(name) for name in measures.CELL_TYPES if name in present}
        mean_input = np.mean([t.inputs[t.valid].mean(axis=0) for _, t in self.tests], axis=0)
        self.afferent = np.maximum(network.w_in, 0) @ np.abs(mean_input)
        self.baseline = self._activity(Simulator(network, None, seed, "auto"), np.zeros(1))

    def ratios(self, name: str, deltas: Sequence[float]) -> Float[np.ndarray, "magnitude measure"]:
        """Of each of `measures.OF_A_REFERENCE` to its baseline. NaN where it has none."""
        largest = max(deltas)
        operator = stress.named(name, (0, largest * self.unit_of(name)), dispersion=0)
        simulator, strength = (
            Simulator(self.network, operator, self.seed, "auto"),
            np.divide(deltas, largest),
        )
        with np.errstate(all="ignore"):
            values = self._activity(simulator, strength)
            ratios = {key: values[key] / self.baseline[key] for key in values}
            ratios = {key: np.where(np.isnan(r), np.inf, r) for key, r in ratios.items()}
            ratios = {key: r for key, r in ratios.items() if self.baseline[key][0] > 0}
            ratios |= self._miniatures(simulator, strength)
        missing = np.full(len(deltas), np.nan)
        return np.stack([ratios.get(key, missing) for key in measures.OF_A_REFERENCE], axis=1)

    def unit_of(self, name: str) -> float:
        """A current is a share of the excitatory input to its cells, since models have no units."""
        part, *others = parse(name)
        if others or part.fixed is not None or part.shipped is not Current:
            return 1
        population = part.words.get("population", "e")
        return float(self.baseline.get(f"epsc_{population}", self.baseline["epsc_e"])[0])

    def _batch(self, simulator: Simulator, trials: Trials, strength: Any) -> tuple[Trials, Batch]:
        """The trials at each of these magnitudes in turn."""
        each = np.arange(len(trials))
        repeated = trials[np.tile(each, len(strength))] if len(strength) > 1 else trials
        batch = simulator.batch(repeated, np.repeat(strength, len(trials))[:, None])
        return repeated, batch._replace(trial_id=np.tile(each, len(strength)).astype(np.uint32))

    def _activity(self, simulator: Simulator, strength: Float[np.ndarray, " magnitude"]) -> Values:
        by_test = []
        for task, trials in self.tests:
            parts = [strength] if len(trials) == 1 else strength[:, None]
            seen = [self._seen(simulator, task, trials, part) for part in parts]
            by_test.append({key: np.concatenate([each[key] for each in seen]) for key in seen[0]})
        values = {key: np.mean([test[key] for test in by_test], axis=0) for key in by_test[0]}
        if values.pop("accuracy", None) is not None:
            ends = by_test[0]["accuracy"], by_test[-1]["accuracy"]
            values |= dict(zip(measures.ACCURACIES, ends, strict=True))
        return values

    def _seen(
        self, simulator: Simulator, task: Task | None, trials: Trials, strength: Any
    ) -> Values:
        """Means over trials, for one surviving cell of each type."""
        repeated, batch = self._batch(simulator, trials, strength)
        seen = simulator.run(batch, repeated.valid)
        drives = np.abs(time_average(np.asarray(seen.drives), repeated.valid))
        alive = np.broadcast_to(batch.alive[:, 0], seen.mean_rates.shape)
        afferent = self.afferent * batch.input_gain[:, 0]

        def types_in(population: str) -> Any:
            return np.isin(simulator.cell_types, self.network.cell_type[self.types[population]])

        by_trial = {}
        for name, cells in self.types.items():
            n_cells = alive[:, cells].sum(axis=1)
            from_e, from_i = (
                drives[:, types_in(source)][:, :, types_in(name)].sum(axis=(1, 2)) / n_cells
                for source in "ei"
            )
            by_trial[f"rate_{name}"] = seen.mean_rates[:, cells].sum(axis=1) / n_cells
            by_trial[f"epsc_{name}"] = from_e + afferent[:, cells].sum(axis=1) / n_cells
            by_trial[f"ipsc_{name}"] = by_trial[f"h_i_to_{name}"] = from_i
            by_trial[f"h_e_to_{name}"] = from_e
        values = {key: v.reshape(len(strength), -1).mean(axis=1) for key, v in by_trial.items()}
        if task:
            correct = task.credit(repeated, np.asarray(seen.outputs))["accuracy"].reshape(
                len(strength), -1
            )
            values["accuracy"] = np.nanmean(correct, axis=1) - task.chance
        return values

    def _miniatures(
        self, simulator: Simulator, strength: Float[np.ndarray, " magnitude"]
    ) -> Values:
        """The number of synapses on a cell and their mean size, relative to baseline.

        Afferents have the same share of the excitatory synapses as of the excitatory input.
        """
        _, batch = self._batch(simulator, self.tests[0][1][:1], strength)
        before = np.abs(self.network.w_rec.T)
        after = np.repeat(before[None], len(strength), axis=0)
        if len(rows := simulator.model.stressed_sources):
            stressed = simulator.synapses(batch).stressed[0]
            after[:, rows] = np.abs(stressed)
        alive = np.broadcast_to(batch.alive[:, 0], after.shape[:2])
        after *= alive[:, :, None]
        input_gain = np.broadcast_to(batch.input_gain[:, 0], alive.shape)

        ratios = {}
        for name, cells in self.types.items():
            survivors = alive[:, cells].mean(axis=1)
            afferent_share = 1 - self.baseline[f"h_e_to_{name}"] / self.baseline[f"epsc_{name}"]
            for kind, source, share in (("mepsc", "e", afferent_share), ("mipsc", "i", 0)):
                block = np.outer(self.types[source], cells)
                number = (after[:, block] > 0).sum(axis=1) / (before[block] > 0).sum() / survivors
                size = after[:, block].sum(axis=1) / before[block].sum() / survivors
                number = (1 - share) * number + share
                size = (1 - share) * size + share * input_gain[:, cells].mean(axis=1) / survivors
                ratios[f"{kind}_frequency_{name}"] = number
                ratios[f"{kind}_amplitude_{name}"] = size / number
        return ratios


def _at_two_delays(task: Task, seed: int) -> list[tuple[Task | None, Trials]]:
    """The ends of the task's range of delays. One fixed delay is also tried at twice its length."""
    if "delay_ms" not in type(task).model_fields:
        return [(task, task.sample(2 * TRIALS_AT_EACH_DELAY, seed))]
    short, long = np.broadcast_to(dict(task)["delay_ms"], 2).tolist()
    versions = [
        task.replace(delay_ms=delay) for delay in (short, long if long > short else 2 * long)
    ]
    return [(version, version.sample(TRIALS_AT_EACH_DELAY, seed)) for version in versions]
