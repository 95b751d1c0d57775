"""What an engine is given and what it returns. Matrices here are indexed [source, target]."""

import dataclasses
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Protocol, no_type_check

import jax
import numpy as np
from jaxtyping import Float32, Int32, UInt32

from stressrnn.model.equations import Array, Cells
from stressrnn.model.network import Network
from stressrnn.stress import Stress

if TYPE_CHECKING:
    from jaxlib.xla_client import Device

Rates = Float32[Array, "trial time unit"]
Outputs = Float32[Array, "trial time output"]
PerStep = Float32[Array, "trial time"]
ByPhase = Float32[Array, "trial phase #unit"]

CPU_BATCH_BYTES = 2**25  # small enough for the allocator to use the same pages again
REPEATABLE = {"xla_gpu_deterministic_ops": True, "xla_gpu_enable_triton_gemm": False}
"""For `jax.jit`. A GPU then sums in one order, and does not pick its routines by timing them."""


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
@no_type_check  # JAX makes it with other leaves too. Its axes are checked where it is used.
class Model:
    """The constants of a network, its seed, and the blocks of synapses that are stressed."""

    cells: Cells
    noise: Float32[Array, " unit"]
    population: Int32[Array, " unit"]
    key: UInt32[Array, " 2"]
    sources: Float32[Array, "block unit"]
    targets: Float32[Array, "block unit"]
    stressed_sources: Int32[Array, " row"]
    lasting_draws: Float32[Array, "lasting unit unit"]
    lasting_blocks: tuple[int, ...] = dataclasses.field(metadata={"static": True})
    """The blocks that have those draws, in their order. The others draw anew for each trial."""
    steady_blocks: tuple[int, ...] = dataclasses.field(metadata={"static": True})
    """The lasting blocks that have one magnitude and no timing, so that all trials share them."""
    blocks_by_phase: tuple[tuple[int, ...], ...] = dataclasses.field(metadata={"static": True})
    n_populations: int = dataclasses.field(metadata={"static": True})

    @property
    def n_units(self) -> int:
        return len(self.noise)


class Batch(NamedTuple):
    """Trials to run, with their `Factors`. `trial_id` selects each one's random numbers."""

    inputs: Float32[Array, "trial time input"]
    trial_id: UInt32[Array, " trial"]
    log_mean: Float32[Array, "trial block"]
    cutoff: Float32[Array, "trial block"]
    log_sd: Float32[Array, "trial block"]
    gain: ByPhase
    added_variance: ByPhase
    current: ByPhase
    input_gain: ByPhase
    excitability: ByPhase
    tau_factor: ByPhase
    release_factor: ByPhase
    alive: ByPhase
    phase: Int32[Array, "trial time"] | None


class Objective(NamedTuple):
    """loss = sum of output_weight |y - targets|^2 + rate_weight |r|^2, over trials and steps."""

    targets: Outputs
    output_weight: PerStep
    rate_weight: PerStep

    def loss(self, rates: Rates, outputs: Outputs) -> Float32[Array, ""]:
        error = ((outputs - self.targets) ** 2).sum(axis=2)
        activity = (rates**2).sum(axis=2)
        return (self.output_weight * error + self.rate_weight * activity).sum()


class Observation(NamedTuple):
    """Rates are before the gain. Outputs and drives are after it, with the stressed weights."""

    rates: Rates | None
    outputs: Outputs
    drives: Float32[Array, "trial time population population"]  # signed, [source, target]
    mean_rates: Float32[Array, "trial unit"]
    batch: Batch | None = None
    """What was run. Engines leave it out, and the simulator adds it."""


class Size(NamedTuple):
    """What the memory of a simulation depends on."""

    units: int
    steps: int
    populations: int
    stressed_rows: int
    variables: int = 1
    """Of each unit's state."""


class Engine(Protocol):
    """`rollout`, `observe` and `loss_and_gradient` can be traced by `jax.jit`."""

    name: ClassVar[str]
    supports: ClassVar[frozenset[str]]
    """The `features` that it computes. It is given no model that has any other."""
    batch_bytes: ClassVar[int]
    """The memory that the trials of one call may take."""
    group_sizes: ClassVar[tuple[int, ...]]
    """The numbers of networks that it can train as one program, largest first."""

    def device(self) -> "Device": ...

    def bytes_per_trial(self, size: Size, keep_rates: bool) -> int:
        """An upper estimate of the memory that one more trial in a batch takes."""

    def rollout(self, weights: Weights, model: Model, batch: Batch) -> tuple[Rates, Outputs]:
        """Rates and outputs, differentiable in `weights`."""

    def observe(
        self, weights: Weights, model: Model, batch: Batch, step_weight: PerStep, keep_rates: bool
    ) -> Observation:
        """Everything that the measures need. `step_weight` weighs the steps of `mean_rates`."""

    def loss_and_gradient(
        self, weights: Weights, model: Model, batch: Batch, objective: Objective
    ) -> tuple[Float32[Array, ""], Weights]: ...


EVERY_NETWORK_HAS = frozenset(
    {"w_rec", "w_in", "w_out", "x0", "sign", "cell_type", "mask", "tau_ms", "noise", "dt_ms"}
)
ONLY_TRAINING_USES = frozenset({"mask_in", "mask_out"})

EVERY_EFFECT = frozenset(
    f"stress on {name}"
    for name in (
        *("synapses", "gain", "added_variance", "current", "input_gain"),
        *("excitability", "tau_factor", "alive", "timing"),
    )
)
"""Those that both engines apply. A new part of `Effect` is in neither until it is listed."""


def features(network: Network, stress: Stress) -> set[str]:
    """What an engine must support to run this.

    They are read off the network's attributes and the stress's effects. So a new one counts as a
    feature as soon as it is used, and no engine can overlook it.
    """
    needed = stress.features()
    for field in dataclasses.fields(network):
        value = getattr(network, field.name)
        if field.name == "meta" or value is None:
            continue
        if isinstance(value, str):
            needed.add(f"{field.name} {value}")
        elif not (np.isscalar(value) and value == field.default):
            needed.add(field.name)
    return needed - ONLY_TRAINING_USES
