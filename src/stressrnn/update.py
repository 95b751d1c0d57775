"""Steps of gradient descent under Dale's law, as one compiled loop."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Bool, Float32, Int32

from stressrnn.engine.interface import (
    Array,
    Batch,
    Engine,
    Model,
    Objective,
    Outputs,
    PerStep,
    Rates,
    Weights,
)
from stressrnn.engine.rig import for_each_network
from stressrnn.network import Network
from stressrnn.tasks.trials import MASK_EPSILON

_SHRINK = np.float32(2.0**-80)


class Goal(NamedTuple):
    """What a loss may know of its trials. `valid` is false on padding."""

    targets: Outputs
    mask: PerStep
    valid: Bool[Array, "trial time"]


Loss = Callable[[Rates, Outputs, Goal], Float32[Array, ""]]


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


class Rule(NamedTuple):
    """The parts of an update that shape its program. The rest are numbers, in `Knobs`."""

    engine: Engine
    dale: str
    loss: Loss | None


class Knobs(NamedTuple):
    learning_rate: Float32[Array, " step"]
    clip_norm: Float32[Array, ""]
    rate_penalty: Float32[Array, ""]


class State(NamedTuple):
    magnitudes: Weights
    adam: Any
    skipped: Int32[Array, ""]


_ADAM = optax.scale_by_adam()


@jax.jit
def initial_state(weights: Weights, signs: Signs) -> State:
    def one(weights: Weights, signs: Signs) -> State:
        magnitudes = signs.apply(jnp.multiply, weights)
        return State(magnitudes, _ADAM.init(magnitudes), jnp.zeros((), jnp.int32))

    return for_each_network(one, weights, signs)


@partial(jax.jit, static_argnums=2)
def effective(magnitudes: Weights, signs: Signs, dale: str) -> Weights:
    # Under "clip", magnitudes are never negative, and one at zero keeps its gradient.
    rectify = jax.nn.relu if dale == "rectify" else lambda magnitude: magnitude
    return signs.apply(lambda sign, magnitude: sign * rectify(magnitude), magnitudes)


def objective(goal: Goal, n_units: int, rate_penalty: Array | float) -> Objective:
    """The paper's Eq. 4 for each trial, averaged over the batch."""
    n, valid = len(goal.mask), goal.valid.astype(jnp.float32)
    return Objective(
        goal.targets,
        goal.mask / (goal.mask.sum(axis=1, keepdims=True) + MASK_EPSILON) / n,
        rate_penalty * valid / (valid.sum(axis=1, keepdims=True) * n_units * n),
    )


def _tamed(gradient: Weights, limit: Array) -> Weights:
    """A finite gradient whose norm overflows float32, scaled down to a norm of `limit`.

    One early update can make a network explode that far. Skipping its steps from then on would
    leave it exploded for good.
    """

    def scaled_down() -> Weights:
        small = optax.tree.scale(_SHRINK, gradient)
        return jax.tree.map(lambda g: g / optax.tree.norm(small) * limit, small)

    return jax.lax.cond(jnp.isinf(optax.tree.norm(gradient)), scaled_down, lambda: gradient)


def _update(
    rule: Rule,
    knobs: Knobs,
    state: State,
    signs: Signs,
    model: Model,
    batch: Batch,
    goal: Goal,
) -> tuple[State, jax.Array]:
    weights, to_magnitudes = jax.vjp(lambda m: effective(m, signs, rule.dale), state.magnitudes)
    if (own := rule.loss) is None:
        wanted = objective(goal, len(model.alpha), knobs.rate_penalty)
        loss, gradient = rule.engine.loss_and_gradient(weights, model, batch, wanted)
    else:
        loss, gradient = jax.value_and_grad(
            lambda weights: own(*rule.engine.rollout(weights, model, batch), goal)
        )(weights)
    (gradient,) = to_magnitudes(gradient)

    gradient = _tamed(gradient, knobs.clip_norm)
    norm = optax.tree.norm(gradient)
    clipped = optax.tree.scale(jnp.minimum(1, knobs.clip_norm / norm), gradient)
    direction, adam = _ADAM.update(clipped, state.adam)
    magnitudes = optax.tree.add_scale(state.magnitudes, -knobs.learning_rate, direction)
    if rule.dale == "clip":
        magnitudes = signs.apply(lambda _, magnitude: jnp.maximum(magnitude, 0), magnitudes)
    finite = jnp.isfinite(norm) & jnp.isfinite(loss)
    moved, stayed = (
        State(magnitudes, adam, state.skipped),
        state._replace(skipped=state.skipped + 1),
    )
    return optax.tree.where(finite, moved, stayed), jnp.asarray(loss, jnp.float32)


@partial(jax.jit, static_argnums=0, donate_argnums=2)
def advance(
    rule: Rule,
    knobs: Knobs,
    state: State,
    signs: Signs,
    model: Model,
    block: tuple[Batch, Goal],
    first: int,
    stop: int,
) -> tuple[State, Float32[Array, "network step"]]:
    """Make steps `first` to `stop` of a block, whose trial axis holds one batch after another.

    Everything but `knobs` has a leading axis of networks. Returns the loss of each step too.
    """
    n_steps = len(knobs.learning_rate)

    def train(state: State, signs: Signs, model: Model, block: Any) -> tuple[State, jax.Array]:
        batches = jax.tree.map(lambda a: a.reshape(n_steps, len(a) // n_steps, *a.shape[1:]), block)

        def step(k: jax.Array, carry: tuple[State, jax.Array]) -> tuple[State, jax.Array]:
            now = knobs._replace(learning_rate=knobs.learning_rate[k])
            batch, goal = jax.tree.map(lambda array: array[k], batches)
            state, loss = _update(rule, now, carry[0], signs, model, batch, goal)
            return state, carry[1].at[k].set(loss)

        return jax.lax.fori_loop(first, stop, step, (state, jnp.zeros(n_steps, jnp.float32)))

    return for_each_network(train, state, signs, model, block)
