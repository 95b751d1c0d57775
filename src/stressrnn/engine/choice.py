"""Which engine runs a network."""

import functools
import warnings
from typing import TYPE_CHECKING

import jax

from stressrnn.engine import library
from stressrnn.engine.interface import Engine
from stressrnn.engine.jax_engine import JaxEngine
from stressrnn.engine.native import NativeEngine
from stressrnn.errors import InputError, choose
from stressrnn.network import Network
from stressrnn.stress import Stress

if TYPE_CHECKING:
    from jaxlib.xla_client import Device


def select(name: str, network: Network, stress: Stress | None) -> Engine:
    """`auto` is the compiled engine on a CPU, where it is built and covers the model."""
    name = choose(name, library.ENGINES, "engine")
    uncovered = library.uncovered(
        network.activation,
        biases=network.b_rec is not None or network.b_out is not None,
        epoch=stress.epoch if stress else None,
    )
    if name == "jax" or (name == "auto" and (uncovered or jax.default_backend() != "cpu")):
        return JaxEngine()
    if uncovered:
        raise InputError(f"the compiled engine does not cover {uncovered}. Use engine='auto'.")
    if library.load() is not None:
        return NativeEngine(library.instruction_set())
    if name == "native":
        raise InputError(library.MISSING)
    _warn_once()
    return JaxEngine()


def device(engine: Engine) -> "Device":
    return jax.local_devices(backend="cpu" if engine.name == "native" else None)[0]


def memory_budget(engine: Engine) -> int:
    """The bytes that one batch may take: half of a GPU, or a little of the CPU's memory."""
    card = device(engine).memory_stats() or {}
    return card.get("bytes_limit", 2**27) // 2


@functools.cache
def _warn_once() -> None:
    warnings.warn(library.MISSING, stacklevel=2)
