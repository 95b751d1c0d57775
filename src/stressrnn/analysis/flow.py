"""A network's noiseless dynamics in float64, and their linearisation at a point."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
import scipy.linalg
from jax.flatten_util import ravel_pytree
from jaxtyping import Float, Inexact

from stressrnn.engine.devices import cpu
from stressrnn.model import equations
from stressrnn.model.equations import Cells, State
from stressrnn.model.network import Network

Position = Float[np.ndarray, " variable"]
"""All the variables of a network's state, one after another."""

FIXED_SPEED = 1e-6


@dataclasses.dataclass(frozen=True, eq=False)
class Point:
    """A state of the noiseless network, with its dynamics linearised there.

    Attributes:
        state: Each unit's x.
        rates: Each unit's rate.
        tau_ms: Each unit's time constant, under any stress.
        speed: How fast the state moves, per second.
        jacobian: How each variable's rate of change depends on each other, per second. With
            short-term plasticity, the units' release probabilities and resources follow their x.
        eigenvalues: Of the Jacobian, per second, with the largest real part first.
        eigenvectors: Column k is the pattern that grows or fades at the rate `eigenvalues[k]`.
        left_eigenvectors: Column k is the direction of input that most excites that pattern.
        time_constants_ms: The time in which each pattern fades. Infinite where it does not.
        stable: Whether every small deviation shrinks under the network's discrete update.
        fixed: Whether its speed is below 1e-6.

    Example:
        >>> slowest = sr.analysis.fixed_points(net, task, n_starts=4)[0]
        >>> slowest.eigenvalues.shape
        (200,)
    """

    state: Float[np.ndarray, " unit"]
    rates: Float[np.ndarray, " unit"]
    tau_ms: Float[np.ndarray, " unit"]
    speed: float
    jacobian: Float[np.ndarray, "variable variable"]
    eigenvalues: Inexact[np.ndarray, " variable"]
    stable: bool

    @property
    def fixed(self) -> bool:
        return self.speed <= FIXED_SPEED

    @property
    def time_constants_ms(self) -> Float[np.ndarray, " variable"]:
        with np.errstate(divide="ignore"):
            return np.where(self.eigenvalues.real < 0, -1000 / self.eigenvalues.real, np.inf)

    @property
    def eigenvectors(self) -> Inexact[np.ndarray, "variable variable"]:
        return self._left_and_right[1]

    @property
    def left_eigenvectors(self) -> Inexact[np.ndarray, "variable variable"]:
        return self._left_and_right[0]

    @functools.cached_property
    def _left_and_right(self) -> tuple[Any, Any]:
        values, left, right = scipy.linalg.eig(self.jacobian, left=True)
        order = np.argsort(values)[::-1]
        return left[:, order], right[:, order]


@jax.jit
def _velocity(state: State, cells: Cells, w_rec: Any, afferent: Any, dt_s: float) -> Any:
    """How fast each variable of the noiseless network changes, per second."""
    after = equations.step(state, cells, w_rec.dot, afferent)
    return (ravel_pytree(after)[0] - ravel_pytree(state)[0]) / dt_s


@jax.jit
def _jacobian(state: State, *constants: Any) -> Any:
    position, as_state = ravel_pytree(state)
    return jax.jacfwd(lambda moved: _velocity(as_state(moved), *constants))(position)


@contextlib.contextmanager
def in_float64() -> Iterator[None]:
    with jax.enable_x64(True), jax.default_device(cpu()):
        yield


class Flow:
    """A network's noiseless dynamics under a constant input. Use it `in_float64`."""

    def __init__(self, network: Network, inputs: Float[np.ndarray, " input"]) -> None:
        alpha = network.dt_ms / network.tau_ms.astype(float)
        self._cells = dataclasses.replace(network.cells, alpha=alpha)
        self._dt_s, self._network = network.dt_ms / 1000, network
        self.typical_rate = alpha.mean() / self._dt_s
        arrays = self._cells, network.w_rec.astype(float), afferent_of(network, inputs)
        self._constants = *jax.device_put(arrays), self._dt_s
        self._shape: Any = jax.tree.structure(equations.initial_state(network.x0, self._cells))

    def position_of(self, x: Float[np.ndarray, " unit"]) -> Position:
        state = equations.initial_state(x, self._cells)
        if (short_term := self._cells.short_term) is not None:
            steady = equations.steady_synapses(equations.rates(state, self._cells), short_term)
            state = state._replace(release=steady[0], resources=steady[1])
        return np.concatenate(jax.tree.leaves(state))

    def state_at(self, position: Position) -> State:
        return self._shape.unflatten(position.reshape(self._shape.num_leaves, -1))

    def velocity(self, position: Position) -> Position:
        return np.asarray(_velocity(self.state_at(position), *self._constants))

    def after(self, position: Position, inputs: Float[np.ndarray, " input"]) -> Position:
        """One step later, under other inputs than those that it holds."""
        cells, w_rec, _, dt_s = self._constants
        afferent = afferent_of(self._network, inputs)
        change = _velocity(self.state_at(position), cells, w_rec, afferent, dt_s)
        return position + dt_s * np.asarray(change)

    def at_rest(self) -> Position:
        """Where each trial starts."""
        state = equations.initial_state(self._network.x0.astype(float), self._cells)
        return np.concatenate(jax.tree.leaves(state))

    def jacobian(self, position: Position) -> Float[np.ndarray, "variable variable"]:
        return np.asarray(_jacobian(self.state_at(position), *self._constants))

    def point(self, position: Position) -> Point:
        state, jacobian = self.state_at(position), self.jacobian(position)
        eigenvalues = np.sort_complex(np.linalg.eigvals(jacobian))[::-1]
        return Point(
            state=np.asarray(state.x),
            rates=np.asarray(equations.rates(state, self._cells)),
            tau_ms=self._network.tau_ms,
            speed=float(np.linalg.norm(self.velocity(position))),
            jacobian=jacobian,
            eigenvalues=eigenvalues,
            stable=bool(np.abs(1 + eigenvalues * self._dt_s).max() < 1),
        )


def afferent_of(
    network: Network, inputs: Float[np.ndarray, " input"]
) -> Float[np.ndarray, " unit"]:
    bias = 0 if network.b_rec is None else network.b_rec
    return network.w_in @ inputs.astype(float) + bias
