"""The engine for every model and for GPUs: `equations.step` in a loop, over batches of trials."""

import dataclasses
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float32, Int32

from stressrnn.engine import philox
from stressrnn.engine.interface import (
    EVERY_EFFECT,
    EVERY_NETWORK_HAS,
    Batch,
    Model,
    Objective,
    Observation,
    Outputs,
    PerStep,
    Rates,
    Size,
    Weights,
)
from stressrnn.model import equations
from stressrnn.model.equations import Array, Cells, State

if TYPE_CHECKING:
    from jaxlib.xla_client import Device

# Without this, recent GPUs multiply float32 with 10 bits of precision.
matmul = partial(jnp.matmul, precision="highest")

Phase = Int32[Array, "trial time"] | None


def at_each_step(
    by_phase: Float32[Array, "trial phase #unit"], phase: Phase
) -> Float32[Array, "trial #time #unit"]:
    return by_phase if phase is None else jnp.take_along_axis(by_phase, phase[:, :, None], axis=1)


class Synapses(NamedTuple):
    """The recurrent weights of each trial. Only stressed sources need rows of their own."""

    unstressed: Float32[Array, "unit target"]
    rows: Int32[Array, " row"]
    stressed: tuple[Float32[Array, "*#trials row target"], ...]
    """Those rows in each phase. They have no trial axis where no block is scaled."""
    gain: Float32[Array, "trial phase #unit"]

    def transmit(self, released: Rates, phase: Phase) -> Float32[Array, "trial time target"]:
        sent = released * at_each_step(self.gain, phase)
        drive = matmul(sent[:, :, self.rows], self.stressed[0])
        for k, rows in enumerate(self.stressed[1:], 1):
            assert phase is not None
            drive = jnp.where(phase[:, :, None] == k, matmul(sent[:, :, self.rows], rows), drive)
        if len(self.rows) < len(self.unstressed):
            spared = jnp.ones(len(self.unstressed), sent.dtype).at[self.rows].set(0)
            drive += matmul(sent * spared, self.unstressed)
        return drive


def stressed_synapses(weights: Weights, model: Model, batch: Batch) -> Synapses:
    rows, log_factors = model.stressed_sources, []
    for k in range(len(model.log_sd)):
        log_mean = batch.log_mean[:, k, None, None]
        if k in model.lasting_blocks:
            z: Any = model.lasting_draws[model.lasting_blocks.index(k)][rows]
            removed = z < batch.cutoff[:, k, None, None]
            log_factor = jnp.where(removed, -jnp.inf, log_mean + model.log_sd[k] * z)
        else:
            z = philox.normals(model.key, k + 1, batch.trial_id, rows, model.n_units)
            log_factor = log_mean + model.log_sd[k] * z
        block = model.sources[k][rows, None] * model.targets[k]
        log_factors.append(jnp.where(block > 0, log_factor, 0))
    stressed = tuple(
        weights.rec[rows] * jnp.exp(sum(log_factors[k] for k in blocks))
        for blocks in model.blocks_by_phase
    )
    return Synapses(weights.rec, rows, stressed, batch.gain)


def _stressed_cells(model: Model, batch: Batch) -> Cells:
    """Their constants in each phase of each trial."""
    return dataclasses.replace(
        model.cells,
        alpha=model.cells.alpha / batch.tau_factor,
        excitability=batch.excitability,
        alive=batch.alive[:, :1],
    )


def _cells_at(cells: Cells, phase: Phase) -> Cells:
    alpha, excitability = (at_each_step(each, phase) for each in (cells.alpha, cells.excitability))
    return dataclasses.replace(cells, alpha=alpha, excitability=excitability)


def _state_noise(model: Model, batch: Batch) -> Rates:
    variance = model.noise**2 + at_each_step(batch.added_variance, batch.phase)
    steps = np.arange(batch.inputs.shape[1])
    normal = philox.normals(model.key, philox.NOISE_STREAM, batch.trial_id, steps, model.n_units)
    return jnp.sqrt(variance) * normal


def _integrate(
    synapses: Synapses, first: State, afferent: Rates, cells: Cells, noise: Rates, phase: Phase
) -> State:
    """The state after each step, with axes (trial, time, unit)."""

    def advance(state: State, now: tuple[Any, Any, Any]) -> tuple[State, State]:
        afferent_now, noise_now, phase_now = now
        transmit = partial(synapses.transmit, phase=phase_now)
        state = equations.step(
            state, _cells_at(cells, phase_now), transmit, afferent_now, noise_now
        )
        return state, state

    # Each step keeps a time axis of length 1.
    by_step = jax.tree.map(lambda array: array.swapaxes(0, 1)[:, :, None], (afferent, noise, phase))
    _, states = jax.lax.scan(advance, first, by_step)
    return jax.tree.map(lambda array: array[:, :, 0].swapaxes(0, 1), states)


# Autodiff would add to each trial's weight gradient at every step. But recurrent and afferent input
# are summed, so they have the same gradient. This rule sweeps back for that alone, and then forms
# the weight gradient once, as a matrix product.
_integrate_for_training = jax.custom_vjp(_integrate)


def _forward(
    synapses: Synapses, first: State, afferent: Rates, cells: Cells, noise: Rates, phase: Phase
) -> tuple[State, tuple[Any, ...]]:
    integrate = partial(_integrate, synapses, cells=cells, noise=noise, phase=phase)
    states, sweep_back = jax.vjp(integrate, first, afferent)
    return states, (sweep_back, synapses, first, states, cells, phase)


def _backward(saved: tuple[Any, ...], d_states: State) -> tuple[Any, ...]:
    sweep_back, synapses, first, states, cells, phase = saved
    d_first, d_input = sweep_back(d_states)
    before = jax.tree.map(lambda a, b: jnp.concatenate([a, b[:, :-1]], axis=1), first, states)
    released = equations.released(before, _cells_at(cells, phase))
    _, to_weights = jax.vjp(lambda synapses: synapses.transmit(released, phase), synapses)
    (d_synapses,) = to_weights(d_input)
    return d_synapses, d_first, d_input, None, None, None


_integrate_for_training.defvjp(_forward, _backward)


def _states(weights: Weights, model: Model, batch: Batch, synapses: Synapses) -> State:
    afferent = matmul(batch.inputs, weights.inp) * at_each_step(batch.input_gain, batch.phase)
    afferent += at_each_step(batch.current, batch.phase)
    if weights.b_rec is not None:
        afferent += weights.b_rec
    first = equations.initial_state(jnp.broadcast_to(weights.x0, afferent[:, :1].shape))
    cells, noise = _stressed_cells(model, batch), _state_noise(model, batch)
    return _integrate_for_training(synapses, first, afferent, cells, noise, batch.phase)


def read_out(weights: Weights, batch: Batch, rates: Rates) -> Outputs:
    outputs = matmul(rates * at_each_step(batch.gain, batch.phase), weights.out)
    return outputs if weights.b_out is None else outputs + weights.b_out


@dataclasses.dataclass(frozen=True)
class JaxEngine:
    name: ClassVar[str] = "jax"
    supports: ClassVar[frozenset[str]] = EVERY_NETWORK_HAS | {
        *(f"activation {name}" for name in equations.ACTIVATIONS),
        "b_rec",
        "b_out",
        *EVERY_EFFECT,
    }
    trains_networks_together: ClassVar[bool] = True

    def device(self) -> "Device":
        return jax.local_devices()[0]

    def bytes_per_trial(self, size: Size, keep_rates: bool) -> int:
        return 4 * size.units * (8 * size.steps + 5 * size.stressed_rows)

    def rollout(self, weights: Weights, model: Model, batch: Batch) -> tuple[Rates, Outputs]:
        states = _states(weights, model, batch, stressed_synapses(weights, model, batch))
        rates = equations.rates(states, _cells_at(_stressed_cells(model, batch), batch.phase))
        return rates, read_out(weights, batch, rates)

    def observe(
        self, weights: Weights, model: Model, batch: Batch, step_weight: PerStep, keep_rates: bool
    ) -> Observation:
        synapses = stressed_synapses(weights, model, batch)
        states = _states(weights, model, batch, synapses)
        cells = _cells_at(_stressed_cells(model, batch), batch.phase)
        rates, released = equations.rates(states, cells), equations.released(states, cells)
        member = jax.nn.one_hot(model.population, model.n_populations, dtype=jnp.float32)
        onto_populations = synapses._replace(
            unstressed=matmul(synapses.unstressed, member),
            stressed=tuple(matmul(rows, member) for rows in synapses.stressed),
        )
        drives = [onto_populations.transmit(released * source, batch.phase) for source in member.T]
        weight = step_weight[:, :, None]
        return Observation(
            rates=rates if keep_rates else None,
            outputs=read_out(weights, batch, rates),
            drives=jnp.stack(drives, axis=2),
            mean_rates=jnp.where(weight != 0, weight * rates, 0).sum(axis=1),
        )

    def loss_and_gradient(
        self, weights: Weights, model: Model, batch: Batch, objective: Objective
    ) -> tuple[Float32[Array, ""], Weights]:
        def loss(weights: Weights) -> Float32[Array, ""]:
            rates, outputs = self.rollout(weights, model, batch)
            error = jnp.sum((outputs - objective.targets) ** 2, axis=2)
            activity = jnp.sum(rates**2, axis=2)
            return jnp.sum(objective.output_weight * error + objective.rate_weight * activity)

        return jax.value_and_grad(loss)(weights)
