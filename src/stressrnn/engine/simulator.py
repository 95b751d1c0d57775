"""A network set up to run: the step from NumPy objects to an engine's arrays, and back."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import jax
import numpy as np
from jaxtyping import Bool

from stressrnn._util.errors import InputError
from stressrnn._util.seeds import derive
from stressrnn.engine import choice
from stressrnn.engine.devices import cpu
from stressrnn.engine.interface import REPEATABLE, Batch, Engine, Model, Observation, Size, Weights
from stressrnn.engine.jax_engine import Synapses, stressed_synapses
from stressrnn.model.equations import State
from stressrnn.model.network import Network, check_channels
from stressrnn.stress import Stress, timing
from stressrnn.stress.combined import checked_stress
from stressrnn.stress.draws import Sampler
from stressrnn.stress.operator import PerTrial
from stressrnn.tasks.task import Task, check_task
from stressrnn.tasks.trials import Trials


class Simulator:
    """A network under a stress, with its random streams. Each trial that it runs is a new one."""

    def __init__(self, network: Network, stress: Stress | None, seed: int, engine: str) -> None:
        check_network(network)
        self.network, stress = network, checked_stress(stress)
        self._sampler = sampler = Sampler(stress, network, seed)
        self._timed, self._trials_run = stress.epochs, 0
        self.engine = choice.select(engine, network, stress)
        self.cell_types, population = np.unique(network.cell_type, return_inverse=True)
        matrices = network.w_rec, network.w_in, network.w_out
        rec, inp, out = (np.ascontiguousarray(w.T) for w in matrices)
        self.weights = Weights(rec, inp, out, network.x0, network.b_rec, network.b_out)
        self.model = Model(
            cells=network.cells,
            noise=network.noise,
            population=population.astype(np.int32),
            key=np.array(divmod(derive(seed, "engine"), 2**32), np.uint32),
            sources=sampler.sources,
            targets=sampler.targets,
            stressed_sources=np.flatnonzero(sampler.sources.any(axis=0)).astype(np.int32),
            lasting_draws=sampler.lasting_draws,
            lasting_blocks=sampler.lasting_blocks,
            steady_blocks=sampler.steady_blocks,
            blocks_by_phase=sampler.blocks_by_phase,
            n_populations=len(self.cell_types),
        )

    def size(self, n_steps: int) -> Size:
        stressed_rows = len(self.model.blocks_by_phase) * len(self.model.stressed_sources)
        variables = 1 if self.model.cells.short_term is None else len(State._fields)
        return Size(self.network.n_units, n_steps, len(self.cell_types), stressed_rows, variables)

    def batch(self, trials: Trials, strength: PerTrial | None = None) -> Batch:
        """Give these trials their numbers and their stress, as `Sampler.draw` does."""
        if trials.inputs.shape[2] != self.network.n_inputs:
            raise InputError(
                f"the network has {self.network.n_inputs} inputs, but the trials have shape "
                f"(trial, time, input) = {trials.inputs.shape}."
            )
        if trials.dt_ms not in (None, self.network.dt_ms):
            raise InputError(
                f"the network has steps of {self.network.dt_ms:g} ms, but the task of these "
                f"trials has steps of {trials.dt_ms:g} ms."
            )
        first, self._trials_run = self._trials_run, self._trials_run + len(trials)
        ids = np.arange(first, self._trials_run, dtype=np.uint32)
        shape, dt_ms = trials.mask.shape, self.network.dt_ms
        when = {name: timing.steps_of(name, trials.epochs, shape, dt_ms) for name in self._timed}
        return Batch(trials.inputs, ids, *self._sampler.draw(len(trials), when, strength))

    def synapses(self, batch: Batch) -> Synapses:
        """The recurrent weights that each of these trials has."""
        return _synapses(*jax.device_put((self.weights, self.model, batch), cpu()))

    def run(
        self, batch: Batch, valid: Bool[np.ndarray, "trial time"], keep_rates: bool = False
    ) -> Observation:
        choice.note_use(self.engine)
        placed = jax.device_put((self.weights, self.model, batch, valid), self.engine.device())
        seen = jax.device_get(_observe(self.engine, keep_rates, *placed))
        return seen._replace(batch=batch)

    def observe(
        self, trials: Trials, keep_rates: bool = False
    ) -> Iterator[tuple[Trials, Observation]]:
        """Run trials in as few chunks as memory allows."""
        n, n_steps = trials.mask.shape
        needed = n * self.engine.bytes_per_trial(self.size(n_steps), keep_rates)
        n_chunks = min(n, math.ceil(needed / self.engine.batch_bytes))
        size = math.ceil(n / n_chunks)
        for start in range(0, n, size):
            part = trials if n_chunks == 1 else trials[start : start + size]
            yield part, self.run(self.batch(part), part.valid, keep_rates)


def check_network(given: object) -> None:
    if isinstance(given, list | tuple):
        raise InputError("expected one Network, not several. Pick one, or use a _cohort function.")
    if not isinstance(given, Network):
        raise InputError(
            f"expected a Network, not {type(given).__name__}. "
            "The result of `train` holds its network as `.network`."
        )


def check_cohort(networks: Sequence[Network], seeds: Sequence[int]) -> None:
    if isinstance(networks, Network) or np.ndim(seeds) != 1:
        raise InputError("a cohort needs a list of networks, and a list with a seed for each.")
    if len(networks) != len(seeds) or not len(networks):
        raise InputError(f"{len(networks)} networks need as many seeds, not {len(seeds)}.")
    for network in networks:
        check_network(network)


def simulators_for(
    networks: Sequence[Network],
    task: Task,
    stress: Stress | None,
    seeds: Sequence[int],
    engine: str,
) -> list[Simulator]:
    """A simulator for each network and its seed. The networks must fit the task."""
    check_cohort(networks, seeds)
    check_task(task)
    simulators = [
        Simulator(net, stress, seed, engine) for net, seed in zip(networks, seeds, strict=True)
    ]
    for network in networks:
        check_channels(network, task)
    return simulators


_synapses = jax.jit(stressed_synapses)


@partial(jax.jit, static_argnums=(0, 1), compiler_options=REPEATABLE)
def _observe(
    engine: Engine,
    keep_rates: bool,
    weights: Weights,
    model: Model,
    batch: Batch,
    valid: Bool[jax.Array, "trial time"],
) -> Observation:
    counted = valid.astype(np.float32)
    step_weight = counted / counted.sum(axis=1, keepdims=True)
    return engine.observe(weights, model, batch, step_weight, keep_rates)
