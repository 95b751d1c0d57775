"""Steps of gradient descent under Dale's law, as one compiled loop."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Bool, Float32, Int32, Integer

from stressrnn.engine.interface import (
    Batch,
    Engine,
    Model,
    Objective,
    Outputs,
    PerStep,
    Rates,
    Weights,
)
from stressrnn.engine.simulator import Stacked, for_each_network
from stressrnn.model.equations import Array
from stressrnn.model.network import Network
from stressrnn.tasks.trials import MASK_EPSILON

Scalar = Float32[Array, ""]
_SHRINK = np.float32(2.0**-80)


class Goal(NamedTuple):
    """What a loss may know of its trials. `valid` is false on padding."""

    targets: Outputs
    mask: PerStep
    valid: Bool[Array, "trial time"]


Loss = Callable[[Rates, Outputs, Goal], Scalar]


class Signs(NamedTuple):
    """The sign that each weight keeps: +1, -1, or 0 where there is no synapse."""

    rec: Float32[Array, "unit unit"]
    inp: Float32[Array, "input unit"]
    out: Float32[Array, "unit output"]

    @classmethod
    def of(cls, net: Network) -> "Signs":
        """Inputs excite and E units are read out, unless the network's own weights differ."""
        rec = net.mask * net.sign
        inp = np.where(net.w_in < 0, -1, 1)
        out = np.where(net.w_out == 0, net.sign > 0, np.sign(net.w_out))
        return cls(*(np.ascontiguousarray(sign.T, np.float32) for sign in (rec, inp, out)))

    def apply(self, function: Callable[[Any, Any], Any], weights: Weights) -> Weights:
        """`function(sign, array)` for the three matrices."""
        return weights._replace(
            rec=function(self.rec, weights.rec),
            inp=function(self.inp, weights.inp),
            out=function(self.out, weights.out),
        )


class UpdateRule(NamedTuple):
    """The parts of an update that shape its program. The rest are numbers, in `Hyperparameters`."""

    engine: Engine
    dale: str
    loss: Loss | None


class Hyperparameters(NamedTuple):
    learning_rate: Float32[Array, "*step"]
    clip_norm: Scalar
    rate_penalty: Scalar


class OptimiserState(NamedTuple):
    magnitudes: Weights
    adam: Any
    skipped: Int32[Array, ""]


Carry = tuple[OptimiserState, Float32[jax.Array, " step"]]
"""The state, and the loss of each step of a block."""
_ADAM = optax.scale_by_adam()


@jax.jit
def initial_state(weights: Stacked[Weights], signs: Stacked[Signs]) -> Stacked[OptimiserState]:
    def one(weights: Weights, signs: Signs) -> OptimiserState:
        magnitudes = signs.apply(jnp.multiply, weights)
        return OptimiserState(magnitudes, _ADAM.init(magnitudes), jnp.zeros((), jnp.int32))

    return for_each_network(one, weights, signs)


@partial(jax.jit, static_argnums=2)
def weights_of(
    state: Stacked[OptimiserState], signs: Stacked[Signs], dale: str
) -> Stacked[Weights]:
    return for_each_network(partial(effective, dale=dale), state.magnitudes, signs)


def effective(magnitudes: Weights, signs: Signs, dale: str) -> Weights:
    # Under "clip", magnitudes are never negative, and one at zero keeps its gradient.
    rectify = jax.nn.relu if dale == "rectify" else lambda magnitude: magnitude
    return signs.apply(lambda sign, magnitude: sign * rectify(magnitude), magnitudes)


def objective(goal: Goal, n_units: int, rate_penalty: Scalar | float) -> Objective:
    """The paper's Eq. 4 for each trial, averaged over the batch."""
    n, valid = len(goal.mask), goal.valid.astype(jnp.float32)
    return Objective(
        goal.targets,
        goal.mask / (goal.mask.sum(axis=1, keepdims=True) + MASK_EPSILON) / n,
        rate_penalty * valid / (valid.sum(axis=1, keepdims=True) * n_units * n),
    )


def _tamed(gradient: Weights, limit: Scalar) -> Weights:
    """A finite gradient whose norm overflows float32, scaled down to a norm of `limit`.

    One early update can make a network explode that far. Skipping its steps from then on would
    leave it exploded for good.
    """

    def scaled_down() -> Weights:
        small = optax.tree.scale(_SHRINK, gradient)
        return jax.tree.map(lambda g: g / optax.tree.norm(small) * limit, small)

    return jax.lax.cond(jnp.isinf(optax.tree.norm(gradient)), scaled_down, lambda: gradient)


def _update(
    rule: UpdateRule,
    hyperparameters: Hyperparameters,
    state: OptimiserState,
    signs: Signs,
    model: Model,
    batch: Batch,
    goal: Goal,
) -> tuple[OptimiserState, Scalar]:
    weights, to_magnitudes = jax.vjp(lambda m: effective(m, signs, rule.dale), state.magnitudes)
    if (own := rule.loss) is None:
        wanted = objective(goal, model.n_units, hyperparameters.rate_penalty)
        loss, gradient = rule.engine.loss_and_gradient(weights, model, batch, wanted)
    else:
        loss, gradient = jax.value_and_grad(
            lambda weights: own(*rule.engine.rollout(weights, model, batch), goal)
        )(weights)
    (gradient,) = to_magnitudes(gradient)

    gradient = _tamed(gradient, hyperparameters.clip_norm)
    norm = optax.tree.norm(gradient)
    clipped = optax.tree.scale(jnp.minimum(1, hyperparameters.clip_norm / norm), gradient)
    direction, adam = _ADAM.update(clipped, state.adam)
    magnitudes = optax.tree.add_scale(state.magnitudes, -hyperparameters.learning_rate, direction)
    if rule.dale == "clip":
        magnitudes = signs.apply(lambda _, magnitude: jnp.maximum(magnitude, 0), magnitudes)
    finite = jnp.isfinite(norm) & jnp.isfinite(loss)
    moved = OptimiserState(magnitudes, adam, state.skipped)
    stayed = state._replace(skipped=state.skipped + 1)
    return optax.tree.where(finite, moved, stayed), jnp.asarray(loss, jnp.float32)


@partial(jax.jit, static_argnums=0, donate_argnums=2)
def advance(
    rule: UpdateRule,
    hyperparameters: Hyperparameters,
    state: Stacked[OptimiserState],
    signs: Stacked[Signs],
    model: Stacked[Model],
    block: Stacked[tuple[Batch, Goal]],
    first: int,
    stop: int,
) -> tuple[Stacked[OptimiserState], Float32[Array, "network step"]]:
    """Make steps `first` to `stop` of a block, whose trial axis holds one batch after another.

    Returns the loss of each step too.
    """
    n_steps = len(hyperparameters.learning_rate)

    def train(state: OptimiserState, signs: Signs, model: Model, block: Any) -> Carry:
        batches = jax.tree.map(lambda a: a.reshape(n_steps, len(a) // n_steps, *a.shape[1:]), block)

        def step(k: Integer[Array, ""], carry: Carry) -> Carry:
            now = hyperparameters._replace(learning_rate=hyperparameters.learning_rate[k])
            batch, goal = jax.tree.map(lambda array: array[k], batches)
            state, loss = _update(rule, now, carry[0], signs, model, batch, goal)
            return state, carry[1].at[k].set(loss)

        return jax.lax.fori_loop(first, stop, step, (state, jnp.zeros(n_steps, jnp.float32)))

    return for_each_network(train, state, signs, model, block)
