"""The model's equations. The JAX engine, its gradients and the fixed points all come from here.

With alpha = dt / tau and standard normal xi, a unit receives and is kicked by

    h = excitability (W released + afferent),    kick = sqrt(2 alpha) noise xi

and one step follows one of three rules, with the activation f:

    voltage      x <- x + alpha (h - x) + kick        rate = f(x)
    rate         x <- x + alpha (f(h + kick) - x)     rate = x
    rectified    x <- f(x + alpha (h - x) + kick)     rate = x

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
    "relu": lambda x: jnp.where(x <= 0, 0, x),  # the GPU's kernel cannot take `jax.nn.relu`
    "softplus": jax.nn.softplus,
    "tanh": jnp.tanh,
    "sigmoid": jax.nn.sigmoid,
}
UPDATE_RULES = ("voltage", "rate", "rectified")


class ShortTerm(NamedTuple):
    """The constants of short-term plasticity (Tsodyks et al., 1998), by presynaptic unit."""

    release: ForAllOrEach
    """The release probability at rest, U."""
    facilitation_decay: ForAllOrEach
    """The step over the time in which facilitation fades. 0 where there is none."""
    depression_decay: ForAllOrEach
    """Likewise for depression."""
    dt_s: Any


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
    update_rule: str = dataclasses.field(default="voltage", metadata={"static": True})
    short_term: ShortTerm | None = None
    excitability: ForAllOrEach = dataclasses.field(default_factory=_one)
    """Multiplies all that a unit receives. Only a stress changes it."""
    alive: ForAllOrEach = dataclasses.field(default_factory=_one)
    """0 for the units that a lesion has removed."""


class State(NamedTuple):
    """Everything that a network carries from one step to the next."""

    x: PerUnit
    release: PerUnit | None = None
    """With short-term plasticity: the release probability of each unit's synapses."""
    resources: PerUnit | None = None
    """With short-term plasticity: the share of their transmitter that is ready."""


def initial_state(x0: PerUnit, cells: Cells) -> State:
    state = State(x=x0)
    if cells.short_term is None:
        return state
    ones = jnp.ones_like(x0)
    return state._replace(release=cells.short_term.release * ones, resources=ones)


def rates(state: State, cells: Cells) -> PerUnit:
    """What an electrode would record."""
    if cells.update_rule == "voltage":
        return cells.alive * ACTIVATIONS[cells.activation](state.x)
    return cells.alive * state.x


def after_spikes(state: State, cells: Cells) -> State:
    """The synapses after one step at the present rates, which count as spikes a second."""
    if cells.short_term is None or state.release is None or state.resources is None:
        return state
    at_rest, facilitation_decay, depression_decay, dt_s = cells.short_term
    p, q, spikes = state.release, state.resources, dt_s * rates(state, cells)
    facilitated = p + facilitation_decay * (at_rest - p) + at_rest * (1 - p) * spikes
    depressed = q + depression_decay * (1 - q) - p * q * spikes
    return state._replace(
        release=jnp.where(facilitation_decay > 0, _a_share(facilitated), at_rest),
        resources=jnp.where(depression_decay > 0, _a_share(depressed), 1),
    )


def steady_synapses(rates: PerUnit, short_term: ShortTerm) -> tuple[PerUnit, PerUnit]:
    """The release probability and the resources at which constant rates would leave them."""
    at_rest, facilitation_decay, depression_decay, dt_s = short_term
    spikes = dt_s * jnp.maximum(rates, 0)
    p = at_rest * (facilitation_decay + spikes) / (facilitation_decay + at_rest * spikes)
    p = jnp.where(facilitation_decay > 0, p, at_rest)
    return p, jnp.where(depression_decay > 0, depression_decay / (depression_decay + p * spikes), 1)


def _a_share(value: PerUnit) -> PerUnit:
    """From 0 to 1. Unlike `jnp.clip`, it keeps its whole slope at 1, where a silent unit rests."""
    return jnp.where(value > 1, 1, jnp.where(value < 0, 0, value))


def released(state: State, cells: Cells) -> PerUnit:
    """What the units pass to their recurrent synapses."""
    synapses = after_spikes(state, cells)
    if synapses.release is None or synapses.resources is None:
        return rates(state, cells)
    return synapses.release * synapses.resources * rates(state, cells)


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
    f, alpha, x = ACTIVATIONS[cells.activation], cells.alpha, state.x
    received = cells.excitability * (synapses(released(state, cells)) + afferent)
    kick = jnp.sqrt(2 * alpha) * noise
    if cells.update_rule == "rate":
        x = x + alpha * (f(received + kick) - x)
    else:
        x = x + alpha * (received - x) + kick
    if cells.update_rule == "rectified":
        x = f(x)
    return after_spikes(state, cells)._replace(x=x)
