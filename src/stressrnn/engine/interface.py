"""What an engine is given and what it returns. Matrices here are indexed [source, target]."""

import dataclasses
from typing import NamedTuple, Protocol

import jax
import numpy as np
from jaxtyping import Float32, Int32, UInt32

Array = jax.Array | np.ndarray
Rates = Float32[Array, "trial time unit"]
Outputs = Float32[Array, "trial time output"]
PerStep = Float32[Array, "trial time"]


class Weights(NamedTuple):
    """Everything that training changes."""

    rec: Float32[Array, "unit unit"]
    inp: Float32[Array, "input unit"]
    out: Float32[Array, "unit output"]
    x0: Float32[Array, " unit"]
    b_rec: Float32[Array, " unit"] | None
    b_out: Float32[Array, " output"] | None


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Model:
    """The constants of a network, its seed, and the blocks of weights that are stressed."""

    alpha: Float32[Array, " unit"]
    noise: Float32[Array, " unit"]
    population: Int32[Array, " unit"]
    key: UInt32[Array, " 2"]
    log_sd: Float32[Array, " term"]
    sources: Float32[Array, "term unit"]
    targets: Float32[Array, "term unit"]
    stressed_sources: Int32[Array, " row"]
    acting: tuple[tuple[int, ...], ...] = dataclasses.field(metadata={"static": True})
    """For each phase of a trial, the terms that act in it."""
    activation: str = dataclasses.field(metadata={"static": True})
    n_populations: int = dataclasses.field(metadata={"static": True})


class Batch(NamedTuple):
    """Trials to run. `trial_id` selects each one's noise and synaptic factors."""

    inputs: Float32[Array, "trial time input"]
    trial_id: UInt32[Array, " trial"]
    log_mean: Float32[Array, "trial term"]
    gain: Float32[Array, "trial phase #unit"]
    added_variance: Float32[Array, "trial phase #unit"]
    phase: Int32[Array, "trial time"] | None


class Objective(NamedTuple):
    """loss = sum of output_weight |y - targets|^2 + rate_weight |r|^2, over trials and steps."""

    targets: Outputs
    output_weight: PerStep
    rate_weight: PerStep


class Observation(NamedTuple):
    """Rates are before the gain. Outputs and drives are after it, with the stressed weights."""

    rates: Rates | None
    outputs: Outputs
    drives: Float32[Array, "trial time population population"]  # signed, [source, target]
    mean_rates: Float32[Array, "trial unit"]


class Engine(Protocol):
    """Each method can be traced by `jax.jit`."""

    @property
    def name(self) -> str: ...

    def rollout(self, weights: Weights, model: Model, batch: Batch) -> tuple[Rates, Outputs]:
        """Rates and outputs, differentiable in `weights`."""

    def observe(
        self, weights: Weights, model: Model, batch: Batch, step_weight: PerStep, keep_rates: bool
    ) -> Observation:
        """Everything that the measures need. `step_weight` weighs the steps of `mean_rates`."""

    def loss_and_gradient(
        self, weights: Weights, model: Model, batch: Batch, objective: Objective
    ) -> tuple[Float32[Array, ""], Weights]: ...

    def bytes_per_trial(self, model: Model, n_steps: int, keep_rates: bool) -> int:
        """An upper estimate of the memory that one more trial in a batch takes."""
