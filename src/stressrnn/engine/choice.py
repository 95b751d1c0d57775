"""Which engine runs a network."""

import functools
import warnings
from typing import TYPE_CHECKING

import jax
import numpy as np

from stressrnn.engine import library
from stressrnn.engine.interface import Engine
from stressrnn.engine.jax_engine import JaxEngine
from stressrnn.engine.native import NativeEngine
from stressrnn.errors import InputError, choose
from stressrnn.network import Network
from stressrnn.stress import Stress, WeightScaling

if TYPE_CHECKING:
    from jaxlib.xla_client import Device

_CACHED_UNITS, _PROBE_STEPS = 500, 20


def select(name: str, network: Network, stress: Stress | None) -> Engine:
    """`auto` is the compiled engine on a CPU, if it is built, covers the model and is faster."""
    name = choose(name, library.ENGINES, "engine")
    uncovered = library.uncovered(
        network.activation, network.biases, bool(stress and stress.epochs)
    )
    if name == "jax" or (name == "auto" and (uncovered or jax.default_backend() != "cpu")):
        return JaxEngine()
    if name == "auto" and _suits_dense_products(network, stress):
        return JaxEngine()
    if uncovered:
        raise InputError(f"the compiled engine does not cover {uncovered}. Use engine='auto'.")
    if library.load() is not None:
        return NativeEngine(library.instruction_set())
    if name == "native":
        raise InputError(library.MISSING)
    _warn_once()
    return JaxEngine()


def _suits_dense_products(network: Network, stress: Stress | None) -> bool:
    """Whether all trials share one matrix, too large for the cache, with most of its units active.

    The kernel would then read it from memory for each trial, where JAX reads it once for a batch.
    """
    terms = stress.terms if stress else ()
    if network.n_units <= _CACHED_UNITS or any(isinstance(t, WeightScaling) for t in terms):
        return False
    x, push, active = network.x0, 0.5 * network.w_in.sum(axis=1), 0.0
    with np.errstate(all="ignore"):
        for _ in range(_PROBE_STEPS):
            x = x + network.dt_ms / network.tau_ms * (network.w_rec @ np.maximum(x, 0) + push - x)
            active += (x > 0).mean() / _PROBE_STEPS
    return active > 0.6


def device(engine: Engine) -> "Device":
    return jax.local_devices(backend="cpu" if engine.name == "native" else None)[0]


def memory_budget(engine: Engine) -> int:
    """The bytes that one batch may take: half of a GPU, or a little of the CPU's memory."""
    card = device(engine).memory_stats() or {}
    return card.get("bytes_limit", 2**27) // 2


@functools.cache
def _warn_once() -> None:
    warnings.warn(library.MISSING, stacklevel=2)
