"""The JAX engine on an NVIDIA card, where the loop over a trial's steps can be one kernel."""

import dataclasses
from typing import TYPE_CHECKING, Any, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Float32

from stressrnn.engine import devices, jax_engine
from stressrnn.engine.interface import Rates
from stressrnn.engine.jax_engine import JaxEngine, Phase, Synapses
from stressrnn.model import equations
from stressrnn.model.equations import Array, Cells, State

if TYPE_CHECKING:
    from jaxlib.xla_client import Device

_FEW_CHANNELS = 4

Courses = Float32[Array, "trial moment unit"]
"""Before the first step, and after each."""


@dataclasses.dataclass(frozen=True)
class GpuEngine(JaxEngine):
    name: ClassVar[str] = "gpu"
    batch_bytes: ClassVar[int] = 2**33
    group_sizes: ClassVar[tuple[int, ...]] = (25, 10, 5, 2)

    def device(self) -> "Device":
        return devices.card()

    def channel_product(self, signals: Any, weights: Any) -> Any:
        """With few channels, plain sums are faster, since XLA fuses them with their neighbours."""
        n_from, n_to = weights.shape
        if n_from <= _FEW_CHANNELS:
            return sum(signals[..., k, None] * weights[k] for k in range(n_from))
        if n_to <= _FEW_CHANNELS:
            return jnp.stack([(signals * column).sum(axis=-1) for column in weights.T], axis=-1)
        return super().channel_product(signals, weights)

    def integrate(
        self,
        synapses: Synapses,
        first: State,
        afferent: Rates,
        cells: Cells,
        noise: Rates,
        phase: Phase,
    ) -> State:
        fits = phase is None and fits_the_kernel(cells, afferent.shape[2])
        if not (fits and devices.card_runs_the_kernel()):
            return super().integrate(synapses, first, afferent, cells, noise, phase)
        return State(_courses(synapses, first.x, afferent, cells, noise)[:, 1:])


def fits_the_kernel(cells: Cells, n_units: int) -> bool:
    from stressrnn.engine import gpu_kernel  # Pallas takes a third of a second to import

    return (
        n_units <= gpu_kernel.MOST_UNITS
        and cells.activation in gpu_kernel.ACTIVATIONS
        and cells.update_rule == "voltage"
        and cells.short_term is None
    )


def _matrices(synapses: Synapses, transposed: bool = False) -> Float32[Array, "*#trials unit unit"]:
    """All of each trial's weights. There is no trial axis where all trials share them."""
    [stressed], unstressed = synapses.stressed, synapses.unstressed
    rows = jnp.asarray(synapses.rows)
    if not len(rows):
        return unstressed.T if transposed else unstressed
    units = jnp.arange(len(unstressed))
    place = jnp.minimum((rows < units[:, None]).sum(axis=1), len(rows) - 1)
    is_stressed = rows[place] == units
    # Without the barriers, XLA would draw the stress again for each copy, or transpose every copy.
    if transposed:
        stressed, unstressed = jax.lax.optimization_barrier((stressed.mT, unstressed.T))
        return jnp.where(is_stressed, stressed[..., place], unstressed)
    stressed = jax.lax.optimization_barrier(stressed)
    return jnp.where(is_stressed[:, None], stressed[..., place, :], unstressed)


def _each_trial(kernel: Any, matrices: Any, *by_trial: Any) -> Courses:
    shared = matrices.ndim == 2
    return jax.vmap(kernel, (None if shared else 0, *[0] * len(by_trial)))(matrices, *by_trial)


def _senders(cells: Cells, synapses: Synapses) -> Cells:
    """Cells whose rates are what they send, after the gain."""
    return dataclasses.replace(cells, alive=cells.alive * synapses.gain)


def _by_trial(constants: Any, like: Rates) -> Any:
    trials, _, units = like.shape
    return jax.tree.map(lambda each: jnp.broadcast_to(each, (trials, 1, units))[:, 0], constants)


@jax.custom_vjp
def _courses(synapses: Synapses, x0: Any, afferent: Rates, cells: Cells, noise: Rates) -> Courses:
    from stressrnn.engine import gpu_kernel

    senders = _by_trial(_senders(cells, synapses), afferent)
    return _each_trial(gpu_kernel.forward, _matrices(synapses), x0[:, 0], afferent, noise, senders)


def _forward(
    synapses: Synapses, x0: Any, afferent: Rates, cells: Cells, noise: Rates
) -> tuple[Courses, tuple[Any, ...]]:
    courses = _courses(synapses, x0, afferent, cells, noise)
    return courses, (synapses, courses, cells)


def _backward(saved: tuple[Any, ...], direct: Courses) -> tuple[Any, ...]:
    from stressrnn.engine import gpu_kernel

    synapses, courses, cells = saved
    senders = _senders(cells, synapses)

    def sent(x: Any) -> Any:
        return equations.rates(State(x), senders)

    def stepped(x: float, received: float) -> Any:
        ones = jnp.ones(courses.shape[2])
        return equations.step(State(x * ones), cells, lambda _: 0, received * ones).x

    _, slope = jax.jvp(sent, (courses,), (jnp.ones_like(courses),))
    # A step is linear in the state and in the input.
    keeps, takes = _by_trial((stepped(1, 0), stepped(0, 1)), courses)
    transposed = _matrices(synapses, transposed=True)
    total = _each_trial(gpu_kernel.backward, transposed, direct, slope, keeps, takes)
    d_input = takes[:, None] * total[:, 1:]
    d_synapses = jax_engine.weight_gradient(synapses, State(courses[:, :-1]), cells, None, d_input)
    return d_synapses, total[:, :1], d_input, None, None


_courses.defvjp(_forward, _backward)
