"""The compiled CPU engine: the calls into kernel/ffi.cc.

It covers ReLU networks without biases, under stress that lasts the whole trial.
"""

import dataclasses
import functools
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float32

from stressrnn.engine import library, memory
from stressrnn.engine.interface import (
    Array,
    Batch,
    Model,
    Objective,
    Observation,
    Outputs,
    PerStep,
    Rates,
    Weights,
)
from stressrnn.engine.jax_engine import read_out


@functools.cache
def _registered(symbol: str) -> str:
    handler = jax.ffi.pycapsule(getattr(library.load(), symbol))
    jax.ffi.register_ffi_target(symbol, handler, platform="cpu")
    return symbol


@dataclasses.dataclass(frozen=True)
class NativeEngine:
    instruction_set: str
    name: str = "native"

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
        rates, *rest = self._call("stressrnn_observe", shapes, weights, model, batch, *extra)
        return Observation(rates if keep_rates else None, *rest)

    def loss_and_gradient(
        self,
        weights: Weights,
        model: Model,
        batch: Batch,
        objective: Objective,
        d_rates: Rates | None = None,
    ) -> tuple[Float32[Array, ""], Weights]:
        trained = weights.rec, weights.inp, weights.out, weights.x0
        shapes = [(), *(array.shape for array in trained)]
        extra = *objective, np.zeros(0, np.float32) if d_rates is None else d_rates
        loss, rec, inp, out, x0 = self._call(
            "stressrnn_gradient", shapes, weights, model, batch, *extra
        )
        return loss, Weights(rec, inp, out, x0, None, None)

    def bytes_per_trial(self, model: Model, n_steps: int, keep_rates: bool) -> int:
        return memory.native_trial(len(model.alpha), n_steps, model.n_populations, keep_rates)

    def _call(
        self,
        symbol: str,
        shapes: list[tuple[int, ...]],
        weights: Weights,
        model: Model,
        batch: Batch,
        *extra: Array,
    ) -> list[jax.Array]:
        per_unit = len(batch.inputs), len(model.alpha)
        noise_sd = jnp.sqrt(2 * model.alpha * (model.noise**2 + batch.added_variance[:, 0]))
        results = [jax.ShapeDtypeStruct(shape, jnp.float32) for shape in shapes]
        call = jax.ffi.ffi_call(_registered(symbol), results, vmap_method="sequential")
        return list(
            call(
                *(weights.rec, weights.inp, weights.out, weights.x0, model.alpha, batch.inputs),
                *(
                    model.key,
                    batch.trial_id,
                    jnp.broadcast_to(batch.gain[:, 0], per_unit),
                    noise_sd,
                ),
                *(batch.log_mean, model.log_sd, model.sources, model.targets, *extra),
                isa=np.int64(library.instruction_sets().index(self.instruction_set)),
            )
        )


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _rates(engine: NativeEngine, weights: Weights, model: Model, batch: Batch) -> Any:
    no_steps = jnp.zeros(batch.inputs.shape[:2], jnp.float32)
    return engine.observe(weights, model, batch, no_steps, keep_rates=True).rates


def _forward(engine: NativeEngine, *arguments: Any) -> tuple[Rates, tuple[Any, ...]]:
    return _rates(engine, *arguments), arguments


def _backward(engine: NativeEngine, saved: tuple[Any, ...], d_rates: Rates) -> tuple[Any, ...]:
    # The kernel runs each trial again, which leaves its stressed matrix in the cache.
    weights, model, batch = saved
    zero = jnp.zeros(d_rates.shape[:2], jnp.float32)
    nothing = Objective(jnp.zeros((*zero.shape, weights.out.shape[1]), jnp.float32), zero, zero)
    return engine.loss_and_gradient(weights, model, batch, nothing, d_rates)[1], None, None


_rates.defvjp(_forward, _backward)
