"""The engine for every model: `equations.step` in a loop, over batches of trials."""

import dataclasses
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float32, Int32

from stressrnn.engine import philox
from stressrnn.engine.devices import cpu
from stressrnn.engine.interface import (
    CPU_BATCH_BYTES,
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

# Rows are listed in order, once each. A GPU that is not told so sorts them at every step.
_IN_ORDER: Any = {"indices_are_sorted": True, "unique_indices": True}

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
    """Those rows in each phase. They have no trial axis where all trials share them."""
    gain: Float32[Array, "trial phase #unit"]

    def transmit(self, released: Rates, phase: Phase) -> Float32[Array, "trial time target"]:
        sent = released * at_each_step(self.gain, phase)
        if self.stressed[0].ndim == 2 and len(self.stressed) == 1:  # one matrix serves all
            return matmul(
                sent, jnp.asarray(self.unstressed).at[self.rows].set(self.stressed[0], **_IN_ORDER)
            )
        of_rows = jnp.asarray(sent).at[:, :, self.rows].get(**_IN_ORDER)
        drive = matmul(of_rows, self.stressed[0])
        for k, rows in enumerate(self.stressed[1:], 1):
            assert phase is not None
            drive = jnp.where(phase[:, :, None] == k, matmul(of_rows, rows), drive)
        if len(self.rows) < len(self.unstressed):
            spared = jnp.ones(len(self.unstressed), sent.dtype).at[self.rows].set(0, **_IN_ORDER)
            drive += matmul(sent * spared, self.unstressed)
        return drive


def stressed_synapses(weights: Weights, model: Model, batch: Batch) -> Synapses:
    rows, log_factors = model.stressed_sources, []
    for k in range(len(model.sources)):
        of_block = (0, k) if k in model.steady_blocks else np.s_[:, k, None, None]
        log_mean, log_sd = batch.log_mean[of_block], batch.log_sd[of_block]
        if k in model.lasting_blocks:
            z: Any = model.lasting_draws[model.lasting_blocks.index(k)][rows]
            removed = z < batch.cutoff[of_block]
            log_factor = jnp.where(removed, -jnp.inf, log_mean + log_sd * z)
        else:
            z = philox.normals(model.key, k + 1, batch.trial_id, rows, model.n_units)
            log_factor = log_mean + log_sd * z
        block = model.sources[k][rows, None] * model.targets[k]
        log_factors.append(jnp.where(block > 0, log_factor, 0))
    unstressed_rows = jnp.asarray(weights.rec).at[rows].get(**_IN_ORDER)
    stressed = tuple(
        unstressed_rows * jnp.exp(sum(log_factors[k] for k in blocks))
        for blocks in model.blocks_by_phase
    )
    return Synapses(weights.rec, rows, stressed, batch.gain)


def _stressed_cells(model: Model, batch: Batch) -> Cells:
    """Their constants in each phase of each trial."""
    if (short_term := model.cells.short_term) is not None:
        release = jnp.minimum(short_term.release * batch.release_factor, 1)
        short_term = short_term._replace(release=release)
    return dataclasses.replace(
        model.cells,
        short_term=short_term,
        alpha=model.cells.alpha / batch.tau_factor,
        excitability=batch.excitability,
        alive=batch.alive[:, :1],
    )


def _cells_at(cells: Cells, phase: Phase) -> Cells:
    alpha, excitability = (at_each_step(each, phase) for each in (cells.alpha, cells.excitability))
    if (short_term := cells.short_term) is not None:
        short_term = short_term._replace(release=at_each_step(short_term.release, phase))
    return dataclasses.replace(cells, alpha=alpha, excitability=excitability, short_term=short_term)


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
    d_synapses = weight_gradient(synapses, before, cells, phase, d_input)
    return d_synapses, d_first, d_input, None, None, None


def weight_gradient(
    synapses: Synapses, before: State, cells: Cells, phase: Phase, d_input: Rates
) -> Any:
    """Shaped as `synapses`, from the state before each step and the gradient of its input."""
    released = equations.released(before, _cells_at(cells, phase))
    _, to_weights = jax.vjp(lambda synapses: synapses.transmit(released, phase), synapses)
    return to_weights(d_input)[0]


_integrate_for_training.defvjp(_forward, _backward)


def read_out(weights: Weights, batch: Batch, rates: Rates, product: Any = matmul) -> Outputs:
    outputs = product(rates * at_each_step(batch.gain, batch.phase), weights.out)
    return outputs if weights.b_out is None else outputs + weights.b_out


@dataclasses.dataclass(frozen=True)
class JaxEngine:
    name: ClassVar[str] = "jax"
    supports: ClassVar[frozenset[str]] = EVERY_NETWORK_HAS | {
        *(f"activation {name}" for name in equations.ACTIVATIONS),
        *(f"update_rule {name}" for name in equations.UPDATE_RULES),
        *("release", "facilitation_ms", "depression_ms", "stress on release_factor"),
        "b_rec",
        "b_out",
        *EVERY_EFFECT,
    }
    batch_bytes: ClassVar[int] = CPU_BATCH_BYTES
    group_sizes: ClassVar[tuple[int, ...]] = (1,)

    def device(self) -> "Device":
        return cpu()

    def bytes_per_trial(self, size: Size, keep_rates: bool) -> int:
        return 4 * size.units * (8 * size.variables * size.steps + 5 * size.stressed_rows)

    def rollout(self, weights: Weights, model: Model, batch: Batch) -> tuple[Rates, Outputs]:
        states = self._states(weights, model, batch, stressed_synapses(weights, model, batch))
        rates = equations.rates(states, _cells_at(_stressed_cells(model, batch), batch.phase))
        return rates, read_out(weights, batch, rates, self.channel_product)

    def observe(
        self, weights: Weights, model: Model, batch: Batch, step_weight: PerStep, keep_rates: bool
    ) -> Observation:
        synapses = stressed_synapses(weights, model, batch)
        states = self._states(weights, model, batch, synapses)
        cells = _cells_at(_stressed_cells(model, batch), batch.phase)
        rates, released = equations.rates(states, cells), equations.released(states, cells)
        member = jax.nn.one_hot(model.population, model.n_populations, dtype=jnp.float32)

        def by_pathway(rows: Any, sources: Any) -> Any:
            """One column for each pathway, with each source's summed weights in it."""
            columns = member[sources][:, :, None] * matmul(rows, member)[..., None, :]
            return columns.reshape(*columns.shape[:-2], model.n_populations**2)

        pathways = synapses._replace(
            unstressed=by_pathway(synapses.unstressed, slice(None)),
            stressed=tuple(by_pathway(rows, synapses.rows) for rows in synapses.stressed),
        )
        drives = pathways.transmit(released, batch.phase)
        counted = jnp.where(step_weight[:, :, None] != 0, rates, 0)
        return Observation(
            rates=rates if keep_rates else None,
            outputs=read_out(weights, batch, rates, self.channel_product),
            drives=drives.reshape(*step_weight.shape, model.n_populations, model.n_populations),
            mean_rates=matmul(step_weight[:, None], counted)[:, 0],
        )

    def loss_and_gradient(
        self, weights: Weights, model: Model, batch: Batch, objective: Objective
    ) -> tuple[Float32[Array, ""], Weights]:
        def loss(weights: Weights) -> Float32[Array, ""]:
            return objective.loss(*self.rollout(weights, model, batch))

        return jax.value_and_grad(loss)(weights)

    def channel_product(self, signals: Any, weights: Any) -> Any:
        """From inputs to units, or from units to outputs."""
        return matmul(signals, weights)

    def integrate(
        self,
        synapses: Synapses,
        first: State,
        afferent: Rates,
        cells: Cells,
        noise: Rates,
        phase: Phase,
    ) -> State:
        """The state after each step, with axes (trial, time, unit)."""
        return _integrate_for_training(synapses, first, afferent, cells, noise, phase)

    def _states(self, weights: Weights, model: Model, batch: Batch, synapses: Synapses) -> State:
        afferent = self.channel_product(batch.inputs, weights.inp)
        afferent *= at_each_step(batch.input_gain, batch.phase)
        afferent += at_each_step(batch.current, batch.phase)
        if weights.b_rec is not None:
            afferent += weights.b_rec
        cells, noise = _stressed_cells(model, batch), _state_noise(model, batch)
        at_first = _cells_at(cells, None if batch.phase is None else batch.phase[:, :1])
        first = equations.initial_state(
            jnp.broadcast_to(weights.x0, afferent[:, :1].shape), at_first
        )
        return self.integrate(synapses, first, afferent, cells, noise, batch.phase)
