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
    REPEATABLE,
    Batch,
    Engine,
    Model,
    Objective,
    Outputs,
    PerStep,
    Rates,
    Weights,
)
from stressrnn.model.equations import Array
from stressrnn.tasks.trials import MASK_EPSILON
from stressrnn.training.constraints import Constraints
from stressrnn.training.group import Stacked, for_each_network

Scalar = Float32[Array, ""]
_SHRINK = np.float32(2.0**-80)


class Goal(NamedTuple):
    """What a loss may know of its trials. `valid` is false on padding."""

    targets: Outputs
    mask: PerStep
    valid: Bool[Array, "trial time"]


Loss = Callable[[Rates, Outputs, Goal], Scalar]


class UpdateRule(NamedTuple):
    """The parts of an update that shape its program. The rest are numbers, in `Hyperparameters`."""

    engine: Engine
    dale: str
    loss: Loss | None
    optimiser: Any = None
    """One of Optax's, in place of Adam."""


class Hyperparameters(NamedTuple):
    learning_rate: Float32[Array, "*step"]
    clip_norm: Scalar
    rate_penalty: Scalar


class OptimiserState(NamedTuple):
    magnitudes: Weights
    memory: Any
    """What the optimiser keeps from step to step."""
    skipped: Int32[Array, ""]


Carry = tuple[OptimiserState, Float32[Array, "*network step"]]
"""The state, and the loss of each step of a block."""
_ADAM = optax.scale_by_adam()


@partial(jax.jit, static_argnums=0)
def initial_state(
    rule: UpdateRule, weights: Stacked[Weights], constraints: Stacked[Constraints]
) -> Stacked[OptimiserState]:
    def one(weights: Weights, constraints: Constraints) -> OptimiserState:
        magnitudes = constraints.with_signs(jnp.multiply, weights)
        memory = (rule.optimiser or _ADAM).init(magnitudes)
        return OptimiserState(magnitudes, memory, jnp.zeros((), jnp.int32))

    return for_each_network(one, weights, constraints)


@partial(jax.jit, static_argnums=2)
def weights_of(
    state: Stacked[OptimiserState], constraints: Stacked[Constraints], dale: str
) -> Stacked[Weights]:
    return for_each_network(partial(effective, dale=dale), state.magnitudes, constraints)


def effective(magnitudes: Weights, constraints: Constraints, dale: str) -> Weights:
    # Under "clip", magnitudes are never negative, and one at zero keeps its gradient.
    rectify = jax.nn.relu if dale == "rectify" else lambda magnitude: magnitude
    return constraints.with_signs(lambda sign, magnitude: sign * rectify(magnitude), magnitudes)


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
    constraints: Constraints,
    model: Model,
    batch: Batch,
    goal: Goal,
) -> tuple[OptimiserState, Scalar]:
    as_weights = partial(effective, constraints=constraints, dale=rule.dale)

    def loss_at(magnitudes: Weights) -> Scalar:
        rates, outputs = rule.engine.rollout(as_weights(magnitudes), model, batch)
        return rule.loss(rates, outputs, goal) if rule.loss else wanted.loss(rates, outputs)

    wanted = objective(goal, model.n_units, hyperparameters.rate_penalty)
    if rule.loss:
        loss, gradient = jax.value_and_grad(loss_at)(state.magnitudes)
    else:
        weights, to_magnitudes = jax.vjp(as_weights, state.magnitudes)
        loss, gradient = rule.engine.loss_and_gradient(weights, model, batch, wanted)
        (gradient,) = to_magnitudes(gradient)

    gradient = _tamed(constraints.where_free(gradient), hyperparameters.clip_norm)
    norm = optax.tree.norm(gradient)
    clipped = optax.tree.scale(jnp.minimum(1, hyperparameters.clip_norm / norm), gradient)
    if rule.optimiser is None:
        direction, memory = _ADAM.update(clipped, state.memory)
        update = optax.tree.scale(-hyperparameters.learning_rate, direction)
    else:
        for_line_searches = {"value": loss, "grad": gradient, "value_fn": loss_at}
        update, memory = optax.with_extra_args_support(rule.optimiser).update(
            clipped, state.memory, state.magnitudes, **for_line_searches
        )
    magnitudes = optax.tree.add(state.magnitudes, constraints.where_free(update))
    if rule.dale == "clip":
        magnitudes = constraints.with_signs(lambda _, size: jnp.maximum(size, 0), magnitudes)
    if constraints.lowest_x0 is not None:
        magnitudes = magnitudes._replace(x0=jnp.maximum(magnitudes.x0, constraints.lowest_x0))
    finite = jnp.isfinite(norm) & jnp.isfinite(loss)
    moved = OptimiserState(magnitudes, memory, state.skipped)
    stayed = state._replace(skipped=state.skipped + 1)
    return optax.tree.where(finite, moved, stayed), jnp.asarray(loss, jnp.float32)


def advance(
    rule: UpdateRule,
    hyperparameters: Hyperparameters,
    state: Stacked[OptimiserState],
    constraints: Stacked[Constraints],
    model: Stacked[Model],
    block: Stacked[tuple[Batch, Goal]],
    first: int,
    stop: int,
) -> Stacked[Carry]:
    """Make steps `first` to `stop` of a block, whose trial axis holds one batch after another."""
    device = rule.engine.device()
    losses = np.zeros((len(state.skipped), len(hyperparameters.learning_rate)), np.float32)
    hyperparameters, losses = jax.device_put((hyperparameters, losses), device)
    given, carry = (hyperparameters, constraints, model, block), (state, losses)
    if device.platform == "cpu":
        return make_steps(rule, carry, *given, first, stop)
    # A GPU would wait for the host to test such a loop's end. Single steps just queue up.
    for k in range(first, stop):
        carry = make_steps(rule, carry, *given, k, None)
    return carry


@partial(jax.jit, static_argnums=0, donate_argnums=1, compiler_options=REPEATABLE)
def make_steps(
    rule: UpdateRule,
    carry: Stacked[Carry],
    hyperparameters: Hyperparameters,
    constraints: Stacked[Constraints],
    model: Stacked[Model],
    block: Stacked[tuple[Batch, Goal]],
    first: int,
    stop: int | None,
) -> Stacked[Carry]:
    """With no `stop`, the step `first` alone."""
    n_steps = len(hyperparameters.learning_rate)

    def train(carry: Carry, constraints: Constraints, model: Model, block: Any) -> Carry:
        batches = jax.tree.map(lambda a: a.reshape(n_steps, len(a) // n_steps, *a.shape[1:]), block)

        def step(k: Any, carry: Carry) -> Carry:
            state, losses = carry
            now = hyperparameters._replace(learning_rate=hyperparameters.learning_rate[k])
            batch, goal = jax.tree.map(lambda array: array[k], batches)
            state, loss = _update(rule, now, state, constraints, model, batch, goal)
            return state, jnp.asarray(losses).at[k].set(loss)

        return step(first, carry) if stop is None else jax.lax.fori_loop(first, stop, step, carry)

    return for_each_network(train, carry, constraints, model, block)
