"""The model's equations. The JAX engine, its gradients and the fixed points all come from here.

With alpha = dt / tau, rates r = activation(x) and standard normal xi, one step is

    x <- x + alpha (excitability (W r + afferent) - x) + sqrt(2 alpha) noise xi

The compiled engine restates this in C++ for the models that it declares, and the tests hold the two
equal. Leading axes, such as trial and time, pass through every function.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, no_type_check

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

Array = jax.Array | np.ndarray
PerUnit = Float[Array, "*#leading unit"]
ForAllOrEach = Float[Array, "... #unit"]

ACTIVATIONS: dict[str, Callable[[Any], Any]] = {
    "relu": jax.nn.relu,
    "softplus": jax.nn.softplus,
    "tanh": jnp.tanh,
    "sigmoid": jax.nn.sigmoid,
}


def _one() -> Float[np.ndarray, " 1"]:
    return np.ones(1, np.float32)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
@no_type_check  # JAX makes it with other leaves too. Its axes are checked where it is used.
class Cells:
    """The constants of the units, which training does not change."""

    alpha: ForAllOrEach
    """The step over each unit's time constant."""
    activation: str = dataclasses.field(metadata={"static": True})
    excitability: ForAllOrEach = dataclasses.field(default_factory=_one)
    """Multiplies all that a unit receives. Only a stress changes it."""
    alive: ForAllOrEach = dataclasses.field(default_factory=_one)
    """0 for the units that a lesion has removed."""


class State(NamedTuple):
    """Everything that a network carries from one step to the next."""

    x: PerUnit


def initial_state(x0: PerUnit) -> State:
    return State(x=x0)


def rates(state: State, cells: Cells) -> PerUnit:
    """What an electrode would record."""
    return cells.alive * ACTIVATIONS[cells.activation](state.x)


def released(state: State, cells: Cells) -> PerUnit:
    """What the units pass to their recurrent synapses."""
    return rates(state, cells)


def step(
    state: State,
    cells: Cells,
    synapses: Callable[[Any], Any],
    afferent: PerUnit,
    noise: PerUnit | float = 0.0,
) -> State:
    """The state one step later.

    Args:
        state: The state now.
        cells: The units' constants.
        synapses: From what the units release to the recurrent input that each receives.
        afferent: Input from outside the network, with the bias and any current.
        noise: A normal number for each unit, with the SD that the network calls its `noise`.
    """
    synaptic_input = cells.excitability * (synapses(released(state, cells)) + afferent)
    drift = cells.alpha * (synaptic_input - state.x)
    return State(x=state.x + drift + jnp.sqrt(2 * cells.alpha) * noise)
