"""Which engine runs a network, and how much memory it may take."""

import contextlib
import contextvars
import functools
import warnings
from collections.abc import Iterator

import jax
import numpy as np

from stressrnn._util import limits
from stressrnn._util.errors import InputError, choose
from stressrnn.engine.compiled_engine import NOT_BUILT, CompiledEngine, kernel
from stressrnn.engine.devices import cpu
from stressrnn.engine.gpu_engine import GpuEngine
from stressrnn.engine.interface import Engine, Size, features
from stressrnn.engine.jax_engine import JaxEngine
from stressrnn.model import equations
from stressrnn.model.network import Network
from stressrnn.stress import Stress

_KINDS: dict[str, type[Engine]] = {
    kind.name: kind for kind in (CompiledEngine, JaxEngine, GpuEngine)
}
ENGINES = ("auto", *_KINDS)

_CACHED_UNITS = 1000
_PROBE_STEPS = 20
_in_use: contextvars.ContextVar[set[str]] = contextvars.ContextVar("engines in use")


def select(name: str, network: Network, stress: Stress) -> Engine:
    """`auto` is the compiled engine, if it is built, supports the model and is faster."""
    name = choose(name, ENGINES, "engine")
    if name == "auto" and _suits_dense_products(network, stress):
        name = JaxEngine.name
    if name == "auto" and kernel() is None:
        _warn_once()
    return able_to_run(name, features(network, stress))


def able_to_run(name: str, needed: set[str]) -> Engine:
    """The engine of this name or, for `auto`, the first that supports what is needed."""
    if name == "auto":
        compiled = kernel() is not None and needed <= CompiledEngine.supports
        name = CompiledEngine.name if compiled else JaxEngine.name
    kind = _KINDS[name]
    if lacking := sorted(needed - kind.supports):
        advice = ' Use engine = "auto".' if needed <= JaxEngine.supports else ""
        raise InputError(f"the engine {name} does not support {', '.join(lacking)}.{advice}")
    if kind is CompiledEngine and kernel() is None:
        raise InputError(NOT_BUILT)
    return kind()


def for_measuring(name: str) -> str:
    """While a GPU trains, the cores measure."""
    return "auto" if name == GpuEngine.name else name


def most_together(name: str) -> int:
    """Networks that this engine can train as one program."""
    return 1 if name == "auto" else _KINDS[name].group_sizes[0]


def _suits_dense_products(network: Network, stress: Stress) -> bool:
    """Whether all trials share one matrix, too large for the cache, with most of its units active.

    The kernel then reads it from memory every four trials, where JAX reads it once for a batch.
    """
    if network.n_units <= _CACHED_UNITS or "stress on synapses" in stress.features():
        return False
    if network.activation != "relu":
        return True
    cells, afferent = network.cells, 0.5 * network.w_in.sum(axis=1)
    with np.errstate(all="ignore"), jax.default_device(cpu()):
        state, active = equations.initial_state(network.x0, cells), []
        for _ in range(_PROBE_STEPS):
            state = equations.step(state, cells, network.w_rec.dot, afferent)
            active.append(np.mean(np.asarray(equations.rates(state, cells)) > 0))
    return bool(np.mean(active) > 0.6)


@functools.cache
def _warn_once() -> None:
    warnings.warn(NOT_BUILT, stacklevel=2)


def bytes_to_train(engine: Engine, size: Size, batch_size: int, keep_rates: bool) -> int:
    """For one network. Refuses more than this machine allows."""
    batches = 2 * batch_size * engine.bytes_per_trial(size, keep_rates)
    needed = batches + 8 * size.units * (size.steps + 10 * size.units)
    limits.check_memory(needed, "training one network", "Lower batch_size or n_units.")
    return needed


@contextlib.contextmanager
def engines_used() -> Iterator[set[str]]:
    """Collects the name of each engine that simulates something in this block."""
    names: set[str] = set()
    token = _in_use.set(names)
    try:
        yield names
    finally:
        _in_use.reset(token)


def note_use(engine: Engine) -> None:
    _in_use.get(set()).add(engine.name)
