"""`simulate`: a network's rates and outputs on given trials."""

import dataclasses
from collections.abc import Container
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float32
from numpy.typing import ArrayLike

from stressrnn._util import display, limits, progress
from stressrnn._util.errors import suggests_keywords
from stressrnn._util.extras import require
from stressrnn.engine.interface import ByPhase
from stressrnn.engine.simulator import Simulator
from stressrnn.model.network import Network
from stressrnn.stress import Stress
from stressrnn.stress.combined import checked_stress
from stressrnn.tasks.trials import Trials, time_average

if TYPE_CHECKING:
    import xarray

_FAR_BELOW_THRESHOLD = -20  # where softplus and sigmoid units have no rate


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Run:
    """What a network did on some trials.

    Attributes:
        rates: (trial, time, unit). `rates[:, t]` is the rate after input t has acted, and before
            any stress on its gain.
        outputs: (trial, time, output).
        drives: (trial, time, source, target): the signed input that one cell type sends to
            another, summed over the target's units.
        cell_types: The names along the last two axes of `drives`.
        trials: The trials that it ran.
        network: The network that ran them.

    Example:
        >>> sr.simulate(net, task.sample(5))
        Run(5 trials of 100 steps, 200 units, 2 outputs)
    """

    rates: Float32[np.ndarray, "trial time unit"]
    outputs: Float32[np.ndarray, "trial time output"]
    drives: Float32[np.ndarray, "trial time type type"]
    cell_types: tuple[str, ...]
    trials: Trials
    network: Network

    def __repr__(self) -> str:
        trials, steps, units = self.rates.shape
        outputs = self.network.n_outputs
        return f"Run({trials:,} trials of {steps} steps, {units} units, {outputs} outputs)"

    def _repr_html_(self) -> str:
        with np.errstate(all="ignore"):
            unit_rates = time_average(self.rates, self.trials.valid).mean(axis=0)
        rows = {
            "rates": f"{self.rates.shape}: trial, time, unit",
            "outputs": f"{self.outputs.shape}: trial, time, output",
            "drives": f"{self.drives.shape}: trial, time, source, target",
            "Step": f"{self.network.dt_ms:g} ms",
            "Epochs": ", ".join(self.trials.epochs),
        }
        for name in self.cell_types:
            rows[f"Mean rate of {name}"] = (
                f"{unit_rates[self.network.cell_type == name].mean():.3g}"
            )
        return display.facts("Run", rows)

    def to_xarray(self) -> "xarray.Dataset":
        """Label the run's axes. This needs the extra `xarray`.

        Returns:
            A Dataset with the trials' epochs and metadata as coordinates. Padding is NaN.

        Example:
            >>> sr.simulate(net, task.sample(5)).to_xarray()["rates"].dims
            ('trial', 'time_ms', 'unit')
        """
        xr = require("xarray", extra="xarray")
        trials, net, steps = self.trials, self.network, ("trial", "time_ms")
        arrays: dict[str, Any] = {
            "rates": ((*steps, "unit"), self.rates),
            "inputs": ((*steps, "input"), trials.inputs),
            "outputs": ((*steps, "output"), self.outputs),
            "drives": ((*steps, "source", "target"), self.drives),
        }
        if trials.targets.shape == self.outputs.shape:
            arrays["targets"] = ((*steps, "output"), trials.targets)
        coords = {
            "time_ms": np.arange(self.rates.shape[1]) * net.dt_ms,
            "source": list(self.cell_types),
            "target": list(self.cell_types),
            "sign": ("unit", net.sign),
            "cell_type": ("unit", net.cell_type),
            **{f"in_{name}": (steps, when) for name, when in trials.epochs.items()},
            **{
                name: (("trial", *(f"{name}_{k}" for k in range(1, values.ndim))), values)
                for name, values in trials.metadata.items()
            },
        }
        return xr.Dataset(arrays, coords).where(xr.DataArray(trials.valid, dims=steps))


def realise(
    network: Network, stress: Stress | None, seed: int = 0, during: Container[str] = ()
) -> Network:
    """The network with one draw of `stress` built into its weights and constants.

    It is the draw that `simulate` with this seed gives its first trial. Of the timed parts, only
    those whose epoch is among `during` act.
    """
    simulator = Simulator(network, stress, seed, "jax")
    step = np.ones((1, 1), bool)
    epochs = {name: step & (name in during) for name in checked_stress(stress).epochs}
    silence = Trials.of_inputs(np.zeros((1, 1, network.n_inputs)))
    batch = simulator.batch(dataclasses.replace(silence, epochs=epochs | {"": step}))
    phase = 0 if batch.phase is None else batch.phase.item()
    synapses = simulator.synapses(batch)
    w_rec = network.w_rec.copy()
    rows = np.reshape(synapses.stressed[phase], (-1, network.n_units))
    w_rec[:, np.asarray(synapses.rows)] = rows.T

    def now(effect: ByPhase) -> Float32[np.ndarray, " unit"]:
        return np.broadcast_to(effect[0, phase], network.n_units)

    alive, excitability = now(batch.alive), now(batch.excitability)
    sent = now(batch.gain) * alive
    bias = excitability * (now(batch.current) + (0 if network.b_rec is None else network.b_rec))
    silent_state = 0 if network.activation in ("relu", "tanh") else _FAR_BELOW_THRESHOLD
    bias = np.where(alive, bias, silent_state)
    release = network.release
    if release is not None:
        release = np.minimum(release * now(batch.release_factor), 1)
    return network.replace(
        w_rec=excitability[:, None] * w_rec * sent,
        w_in=(excitability * now(batch.input_gain))[:, None] * network.w_in,
        w_out=network.w_out * sent,
        x0=np.where(alive, network.x0, silent_state * (network.update_rule == "voltage")),
        release=release,
        b_rec=bias if bias.any() else None,
        tau_ms=np.maximum(network.tau_ms * now(batch.tau_factor), network.dt_ms),
        noise=alive * np.sqrt(network.noise**2 + now(batch.added_variance)),
    )


def outputs_of(simulator: Simulator, trials: Trials) -> Float32[np.ndarray, "trial time output"]:
    """The outputs alone, which costs less time and memory than `simulate`."""
    return np.concatenate([seen.outputs for _, seen in simulator.observe(trials)])


@suggests_keywords
def simulate(
    network: Network,
    trials: Trials | ArrayLike,
    *,
    stress: Stress | None = None,
    seed: int = 0,
    noise: float | None = None,
    engine: str = "auto",
) -> Run:
    """Run a network, and keep its rates and outputs at every step.

    Args:
        network: The network.
        trials: From a task's `sample`, or a plain array of inputs, (trial, time, input).
        stress: What acts on it. None is the baseline.
        seed: Sets the state noise and the draws of the stress, the same on either engine.
        noise: Replaces the network's own amplitude, so that 0 turns its noise off.
        engine: auto, native, jax or gpu.

    Returns:
        A `Run`.

    Example:
        >>> run = sr.simulate(net, task.sample(5), stress=sr.stress.named("r_i_up", 0.25))
        >>> run.rates.shape
        (5, 100, 200)
    """
    if not isinstance(trials, Trials):
        trials = Trials.of_inputs(trials)
    simulator = Simulator(
        network if noise is None else network.replace(noise=noise), stress, seed, engine
    )
    n, steps = trials.mask.shape
    limits.check_memory(
        4 * n * steps * network.n_units,
        f"keeping the rates of {n:,} trials",
        "Simulate fewer at a time, or use `evaluate`, which keeps none.",
    )
    types = len(simulator.cell_types)
    rates, outputs, drives = (
        np.empty((n, steps, *shape), np.float32)
        for shape in ((network.n_units,), (network.n_outputs,), (types, types))
    )
    done = 0
    with progress.bar(n, "Simulating") as bar:
        for part, seen in simulator.observe(trials, keep_rates=True):
            chunk = slice(done, done + len(part))
            rates[chunk], outputs[chunk], drives[chunk] = seen.rates, seen.outputs, seen.drives
            done += len(part)
            bar.update(len(part))
    return Run(
        rates, outputs, drives, tuple(simulator.cell_types.tolist()), trials, simulator.network
    )
