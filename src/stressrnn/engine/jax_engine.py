"""The model's equations in JAX: the reference, the GPU path, and the engine for every variant."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float32, Int32

from stressrnn.engine import memory, philox
from stressrnn.engine.interface import (
    Array,
    Batch,
    Model,
    Objective,
    Observation,
    Outputs,
    PerStep,
    Rates,
    Weights,
)

ACTIVATIONS: dict[str, Callable[[Any], jax.Array]] = {
    "relu": jax.nn.relu,
    "softplus": jax.nn.softplus,
    "tanh": jnp.tanh,
    "sigmoid": jax.nn.sigmoid,
}

# Without this, recent GPUs multiply float32 with 10 bits of precision.
einsum = partial(jnp.einsum, precision="highest")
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
    stressed: tuple[Float32[Array, "*#trial row target"], ...]
    """Those rows in each phase. They have no trial axis where no term acts."""
    gain: Float32[Array, "trial phase #unit"]

    def transmit(self, rates: Rates, phase: Phase) -> Float32[Array, "trial time target"]:
        sent = rates * at_each_step(self.gain, phase)
        drive = matmul(sent[:, :, self.rows], self.stressed[0])
        for k, rows in enumerate(self.stressed[1:], 1):
            assert phase is not None
            drive = jnp.where(phase[:, :, None] == k, matmul(sent[:, :, self.rows], rows), drive)
        if len(self.rows) < len(self.unstressed):
            spared = jnp.ones(len(self.unstressed), sent.dtype).at[self.rows].set(0)
            drive += matmul(sent * spared, self.unstressed)
        return drive


def stressed_synapses(weights: Weights, model: Model, batch: Batch) -> Synapses:
    rows, n_units = model.stressed_sources, len(model.alpha)
    log_factors = []
    for k in range(len(model.log_sd)):
        normal = philox.normals(model.key, k + 1, batch.trial_id, rows, n_units)
        block = model.sources[k][rows, None] * model.targets[k]
        log_factors.append(block * (batch.log_mean[:, k, None, None] + model.log_sd[k] * normal))
    stressed = tuple(
        weights.rec[rows] * jnp.exp(sum(log_factors[k] for k in terms)) for terms in model.acting
    )
    return Synapses(weights.rec, rows, stressed, batch.gain)


def _state_noise(model: Model, batch: Batch) -> Rates:
    added = at_each_step(batch.added_variance, batch.phase)
    steps = np.arange(batch.inputs.shape[1])
    normal = philox.normals(model.key, philox.NOISE_STREAM, batch.trial_id, steps, len(model.alpha))
    return jnp.sqrt(2 * model.alpha * (model.noise**2 + added)) * normal


def _integrate(
    activation: str, synapses: Synapses, x0: Array, external: Rates, alpha: Array, phase: Phase
) -> Rates:
    """x <- x + alpha (W r - x) + external, where `external` holds the input and the noise."""
    rate = ACTIVATIONS[activation]

    def step(x: jax.Array, now: tuple[jax.Array, jax.Array | None]) -> tuple[jax.Array, jax.Array]:
        push, phase = now
        drive = synapses.transmit(rate(x)[:, None], None if phase is None else phase[:, None])
        x = x + alpha * (drive[:, 0] - x) + push
        return x, rate(x)

    by_step = jax.tree.map(lambda a: a.swapaxes(0, 1), (external, phase))
    return jax.lax.scan(step, jnp.broadcast_to(x0, external[:, 0].shape), by_step)[1].swapaxes(0, 1)


# Autodiff would add to each trial's weight gradient at every step. This rule sweeps back for
# the gradient of the drive alone, and forms the weight gradient once, as a matrix product.
_integrate_for_training = jax.custom_vjp(_integrate, nondiff_argnums=(0,))


def _forward(
    activation: str, synapses: Synapses, x0: Array, external: Rates, alpha: Array, phase: Phase
) -> tuple[Rates, tuple[Any, ...]]:
    rates, sweep_back = jax.vjp(
        lambda x0, external: _integrate(activation, synapses, x0, external, alpha, phase),
        x0,
        external,
    )
    return rates, (sweep_back, synapses, x0, rates, alpha, phase)


def _backward(activation: str, saved: tuple[Any, ...], d_rates: Rates) -> tuple[Any, ...]:
    sweep_back, synapses, x0, rates, alpha, phase = saved
    d_x0, d_external = sweep_back(d_rates)
    first = jnp.broadcast_to(ACTIVATIONS[activation](x0), rates[:, :1].shape)
    earlier = jnp.concatenate([first, rates[:, :-1]], axis=1)
    _, to_weights = jax.vjp(lambda synapses: synapses.transmit(earlier, phase), synapses)
    return *to_weights(alpha * d_external), d_x0, d_external, None, None


_integrate_for_training.defvjp(_forward, _backward)


def _rates(weights: Weights, model: Model, batch: Batch, synapses: Synapses) -> Rates:
    drive = einsum("bti,iu->btu", batch.inputs, weights.inp)
    if weights.b_rec is not None:
        drive += weights.b_rec
    external = model.alpha * drive + _state_noise(model, batch)
    return _integrate_for_training(
        model.activation, synapses, weights.x0, external, model.alpha, batch.phase
    )


def read_out(weights: Weights, batch: Batch, rates: Rates) -> Outputs:
    gain = at_each_step(batch.gain, batch.phase)
    outputs = einsum("btu,uo->bto", rates * gain, weights.out)
    return outputs if weights.b_out is None else outputs + weights.b_out


@dataclasses.dataclass(frozen=True)
class JaxEngine:
    name: str = "jax"

    def rollout(self, weights: Weights, model: Model, batch: Batch) -> tuple[Rates, Outputs]:
        rates = _rates(weights, model, batch, stressed_synapses(weights, model, batch))
        return rates, read_out(weights, batch, rates)

    def observe(
        self, weights: Weights, model: Model, batch: Batch, step_weight: PerStep, keep_rates: bool
    ) -> Observation:
        synapses = stressed_synapses(weights, model, batch)
        rates = _rates(weights, model, batch, synapses)
        member = jax.nn.one_hot(model.population, model.n_populations, dtype=jnp.float32)
        onto_populations = synapses._replace(
            unstressed=einsum("uv,vq->uq", synapses.unstressed, member),
            stressed=tuple(matmul(rows, member) for rows in synapses.stressed),
        )
        drives = [onto_populations.transmit(rates * source, batch.phase) for source in member.T]
        weight = step_weight[:, :, None]
        return Observation(
            rates if keep_rates else None,
            read_out(weights, batch, rates),
            jnp.stack(drives, axis=2),
            jnp.where(weight != 0, weight * rates, 0).sum(axis=1),
        )

    def loss_and_gradient(
        self, weights: Weights, model: Model, batch: Batch, objective: Objective
    ) -> tuple[Float32[Array, ""], Weights]:
        def loss(weights: Weights) -> jax.Array:
            rates, outputs = self.rollout(weights, model, batch)
            error = jnp.sum((outputs - objective.targets) ** 2, axis=2)
            activity = jnp.sum(rates**2, axis=2)
            return jnp.sum(objective.output_weight * error + objective.rate_weight * activity)

        return jax.value_and_grad(loss)(weights)

    def bytes_per_trial(self, model: Model, n_steps: int, keep_rates: bool) -> int:
        return memory.jax_trial(
            len(model.alpha), n_steps, len(model.acting) * len(model.stressed_sources)
        )
