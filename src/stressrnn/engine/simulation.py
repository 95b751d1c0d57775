"""`simulate`: a network's rates and outputs on given trials."""

import dataclasses
from collections.abc import Container
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float32
from numpy.typing import ArrayLike

from stressrnn import limits
from stressrnn.engine.jax_engine import stressed_synapses
from stressrnn.engine.rig import Rack, Rig
from stressrnn.extras import require
from stressrnn.network import Network
from stressrnn.stress import Stress
from stressrnn.tasks.trials import Trials

if TYPE_CHECKING:
    import xarray


@dataclasses.dataclass(frozen=True, eq=False)
class Run:
    """`rates[:, t]` is the rate after input t has acted, and before any stress on its gain.

    `drives[trial, time, source, target]` is the signed input that one cell type's rates send to
    another, summed over the target's units. Both axes follow `cell_types`.
    """

    rates: Float32[np.ndarray, "trial time unit"]
    outputs: Float32[np.ndarray, "trial time output"]
    drives: Float32[np.ndarray, "trial time type type"]
    cell_types: tuple[str, ...]
    trials: Trials
    network: Network

    def to_xarray(self) -> "xarray.Dataset":
        """The run with labelled axes and the trials' metadata. Padding is NaN."""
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
    """The network with one draw of `stress` built into its weights and noise.

    It is the draw that `simulate` with this seed gives its first trial. Of the timed parts, only
    those whose epoch is among `during` act.
    """
    rig = Rig(network, stress, seed, "jax")
    step = np.ones((1, 1), bool)
    epochs = {name: step & (name in during) for name in (stress or Stress()).epochs}
    silence = Trials.of_inputs(np.zeros((1, 1, network.n_inputs)))
    batch = rig.batch(dataclasses.replace(silence, epochs=epochs | {"": step}))
    phase = 0 if batch.phase is None else batch.phase.item()
    synapses = stressed_synapses(rig.weights, rig.model, batch)
    w_rec, gain = network.w_rec.copy(), np.asarray(batch.gain[0, phase])
    rows = np.reshape(synapses.stressed[phase], (-1, network.n_units))
    w_rec[:, np.asarray(synapses.rows)] = rows.T
    noise = np.sqrt(network.noise**2 + batch.added_variance[0, phase])
    return network.replace(w_rec=w_rec * gain, w_out=network.w_out * gain, noise=noise)


def simulate(
    network: Network,
    trials: Trials | ArrayLike,
    *,
    stress: Stress | None = None,
    seed: int = 0,
    noise: float | None = None,
    engine: str = "auto",
) -> Run:
    """Run `network` on trials, or on a plain array of inputs with axes (trial, time, input).

    `seed` sets the state noise and the stress draws, which are the same on either engine.
    `noise` replaces the network's own amplitude, so `noise=0.0` silences it.
    """
    if not isinstance(trials, Trials):
        trials = Trials.of_inputs(trials)
    rig = Rig(network if noise is None else network.replace(noise=noise), stress, seed, engine)
    n, steps = trials.mask.shape
    limits.check_memory(
        4 * n * steps * network.n_units,
        f"keeping the rates of {n:,} trials",
        "Simulate fewer at a time, or use `evaluate`, which keeps none.",
    )
    types = len(rig.cell_types)
    rates, outputs, drives = (
        np.empty((n, steps, *shape), np.float32)
        for shape in ((network.n_units,), (network.n_outputs,), (types, types))
    )
    done = 0
    for [(part, seen)] in Rack([rig]).observe([trials], keep_rates=True):
        chunk = slice(done, done := done + len(part))
        rates[chunk], outputs[chunk], drives[chunk] = seen.rates, seen.outputs, seen.drives
    return Run(rates, outputs, drives, tuple(rig.cell_types.tolist()), trials, rig.network)
