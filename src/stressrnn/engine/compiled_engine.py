"""The compiled engine, which study files call `native`: finding kernel/, and the calls into it."""

import ctypes
import dataclasses
import functools
import importlib.util
import itertools
import os
import sys
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float32

from stressrnn._util.errors import choose
from stressrnn.engine.devices import cpu
from stressrnn.engine.interface import (
    CPU_BATCH_BYTES,
    EVERY_EFFECT,
    EVERY_NETWORK_HAS,
    Batch,
    ByPhase,
    Model,
    Objective,
    Observation,
    Outputs,
    PerStep,
    Rates,
    Size,
    Weights,
)
from stressrnn.engine.jax_engine import read_out
from stressrnn.model.equations import Array

if TYPE_CHECKING:
    from jaxlib.xla_client import Device

_ACTIVATIONS = ("relu", "softplus", "tanh", "sigmoid")  # in the order of kernel.h
_REMEDY = (
    "The faster one cannot be built on Windows itself, but can in WSL."
    if sys.platform == "win32"
    else "To get the faster one, install a C++17 compiler (GCC 9 or Clang 10, or later) and "
    "reinstall stressrnn with `pip install --force-reinstall --no-deps --no-cache-dir PATH`."
)
NOT_BUILT = f"The compiled engine is not built, so stressrnn is on the slower JAX engine. {_REMEDY}"


@functools.cache
def kernel() -> ctypes.CDLL | None:
    """None where the package was installed without a compiler."""
    spec = importlib.util.find_spec("stressrnn._kernel")
    if spec is None or spec.origin is None:
        return None
    library = ctypes.CDLL(spec.origin)
    library.stressrnn_instruction_set.restype = ctypes.c_char_p
    return library


def instruction_sets() -> list[str]:
    """The builds that this CPU can run, fastest first."""
    library = kernel()
    if library is None:
        return []
    names = map(library.stressrnn_instruction_set, itertools.count())
    return [name.decode() for name in itertools.takewhile(bool, names)]


def chosen_instruction_set() -> str:
    """The fastest build, or the one that the variable STRESSRNN_ISA names."""
    runnable = instruction_sets()
    return choose(os.environ.get("STRESSRNN_ISA") or runnable[0], runnable, "STRESSRNN_ISA")


@functools.cache
def _registered(symbol: str) -> str:
    handler = jax.ffi.pycapsule(getattr(kernel(), symbol))
    jax.ffi.register_ffi_target(symbol, handler, platform="cpu")
    return symbol


@dataclasses.dataclass(frozen=True)
class CompiledEngine:
    instruction_set: str = dataclasses.field(default_factory=chosen_instruction_set)

    name: ClassVar[str] = "native"
    supports: ClassVar[frozenset[str]] = EVERY_NETWORK_HAS | {
        *(f"activation {name}" for name in _ACTIVATIONS),
        "update_rule voltage",
        "b_rec",
        "b_out",
        *EVERY_EFFECT,
    }
    batch_bytes: ClassVar[int] = CPU_BATCH_BYTES
    group_sizes: ClassVar[tuple[int, ...]] = (1,)

    def device(self) -> "Device":
        return cpu()

    def bytes_per_trial(self, size: Size, keep_rates: bool) -> int:
        per_step = size.populations**2 + (size.units if keep_rates else 0)
        effects = 8 * size.units  # each may have a value for every unit
        return 4 * (size.units + effects + size.steps * per_step)

    def rollout(self, weights: Weights, model: Model, batch: Batch) -> tuple[Rates, Outputs]:
        rates = _rates(self, weights, model, batch)
        return rates, read_out(weights, batch, rates)

    def observe(
        self, weights: Weights, model: Model, batch: Batch, step_weight: PerStep, keep_rates: bool
    ) -> Observation:
        trials, steps, _ = batch.inputs.shape
        units, outputs = weights.out.shape
        shapes = [
            (trials if keep_rates else 0, steps, units),
            (trials, steps, outputs),
            (trials, steps, model.n_populations, model.n_populations),
            (trials, units),
        ]
        extra = model.population, step_weight
        rates, read, *rest = self._call("stressrnn_observe", shapes, weights, model, batch, *extra)
        if weights.b_out is not None:
            read += weights.b_out
        return Observation(rates if keep_rates else None, read, *rest)

    def loss_and_gradient(
        self,
        weights: Weights,
        model: Model,
        batch: Batch,
        objective: Objective,
        d_rates: Rates | None = None,
    ) -> tuple[Float32[Array, ""], Weights]:
        trained = weights.rec, weights.inp, weights.out, weights.x0
        n_biases = 0 if weights.b_rec is None and weights.b_out is None else sum(weights.out.shape)
        shapes = [(), *(array.shape for array in trained), (n_biases,)]
        if weights.b_out is not None:
            objective = objective._replace(targets=objective.targets - weights.b_out)
        extra = *objective, np.zeros(0, np.float32) if d_rates is None else d_rates
        loss, rec, inp, out, x0, biases = self._call(
            "stressrnn_gradient", shapes, weights, model, batch, *extra
        )
        b_rec = None if weights.b_rec is None else biases[: model.n_units]
        b_out = None if weights.b_out is None else biases[model.n_units :]
        return loss, Weights(rec, inp, out, x0, b_rec, b_out)

    def _call(
        self,
        symbol: str,
        shapes: list[tuple[int, ...]],
        weights: Weights,
        model: Model,
        batch: Batch,
        *extra: Any,
    ) -> list[Any]:
        network = weights.rec, weights.inp, weights.out, weights.x0
        phase = np.zeros(0, np.int32) if batch.phase is None else batch.phase
        trials = batch.inputs, model.key, batch.trial_id, phase
        by_unit, blocks = _of_units(weights, model, batch), _of_blocks(model, batch)
        results = [jax.ShapeDtypeStruct(shape, jnp.float32) for shape in shapes]
        call = jax.ffi.ffi_call(_registered(symbol), results, vmap_method="sequential")
        build = np.int64(instruction_sets().index(self.instruction_set))
        activation = np.int64(_ACTIVATIONS.index(model.cells.activation))
        arrays = *network, *trials, *by_unit, *blocks, *extra
        return list(call(*arrays, isa=build, activation=activation))


def _of_units(weights: Weights, model: Model, batch: Batch) -> list[Any]:
    """The kernel's `ByUnit` arrays. What no operator changes is given once, for all trials."""

    def compact(effect: ByPhase, unchanged: float = 1) -> Any:
        return effect if effect.shape[2] > 1 else np.full((1, 1, model.n_units), unchanged, "f4")

    def if_any(effect: ByPhase) -> Any:
        return effect if effect.shape[2] > 1 else np.zeros((0, 0, 0), "f4")

    alpha = model.cells.alpha / compact(batch.tau_factor)
    noise_sd = jnp.sqrt(2 * alpha * (model.noise**2 + compact(batch.added_variance, 0)))
    current = batch.current if weights.b_rec is None else compact(batch.current, 0) + weights.b_rec
    optional = map(if_any, (batch.gain, batch.input_gain, current))
    return [alpha, noise_sd, compact(batch.excitability), *optional, compact(batch.alive)]


def _of_blocks(model: Model, batch: Batch) -> list[Any]:
    blocks, lasting = range(len(model.sources)), model.lasting_blocks
    acts = np.array([[k in acting for k in blocks] for acting in model.blocks_by_phase], np.int32)
    which_draws = np.array([lasting.index(k) if k in lasting else -1 for k in blocks], np.int32)
    steady = np.array([k in model.steady_blocks for k in blocks], np.int32)
    constants = model.sources, model.targets, acts, which_draws, steady
    return [batch.log_mean, batch.cutoff, batch.log_sd, *constants, model.lasting_draws]


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _rates(engine: CompiledEngine, weights: Weights, model: Model, batch: Batch) -> Any:
    no_steps = jnp.zeros(batch.inputs.shape[:2], jnp.float32)
    return engine.observe(weights, model, batch, no_steps, keep_rates=True).rates


def _forward(engine: CompiledEngine, *arguments: Any) -> tuple[Rates, tuple[Any, ...]]:
    return _rates(engine, *arguments), arguments


def _backward(engine: CompiledEngine, saved: tuple[Any, ...], d_rates: Rates) -> tuple[Any, ...]:
    # The kernel runs each trial again, which leaves its stressed matrix in the cache.
    weights, model, batch = saved
    zero = jnp.zeros(d_rates.shape[:2], jnp.float32)
    nothing = Objective(jnp.zeros((*zero.shape, weights.out.shape[1]), jnp.float32), zero, zero)
    return engine.loss_and_gradient(weights, model, batch, nothing, d_rates)[1], None, None


_rates.defvjp(_forward, _backward)
