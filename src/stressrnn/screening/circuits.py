"""Untrained circuits that rest in a steady state, from weakly coupled to tightly balanced.

Each is drawn by its operating point. Rates and the strength of each pathway come first, and the
input that holds those rates is then solved for. A pathway's strength is the change in its target's
rate for a unit change in its source's. Above an E-to-E strength of 1, only inhibition keeps a
circuit stable.
"""

import dataclasses
from typing import Any

import numpy as np
from jaxtyping import Float

from stressrnn._util import seeds
from stressrnn.model.network import Network
from stressrnn.tasks.trials import Trials

_DT_MS, _STEPS_TO_SETTLE, _STEPS_MEASURED = 1.0, 300, 100
_SLOWEST_MS = 80  # of any return to the steady state, so that it settles in time
_OTHER_STRENGTHS = (0.3, 8.0)
_N_E, _TWO_KINDS_OF_I = 60, (12, 8)


@dataclasses.dataclass(frozen=True)
class CircuitKind:
    e_to_e: tuple[float, float]
    """The range of that pathway's strength."""
    has_pv_and_sst: bool = False


KINDS = {
    "weak": CircuitKind((0.3, 1)),
    "stabilised": CircuitKind((1, 2.5)),
    "tightly_balanced": CircuitKind((2.5, 6)),
    "pv_sst": CircuitKind((0.3, 6), has_pv_and_sst=True),
}


def draw(kind: CircuitKind, seed: int) -> Network:
    """E-to-E is drawn once, and all else until the circuit is stable and has afferents."""
    rng = seeds.generator(seed, "circuit")
    e_to_e = _log_uniform(rng, *kind.e_to_e)
    is_mixed = kind.has_pv_and_sst or rng.random() < 0.5  # of two kinds of interneuron
    while (circuit := _attempt(kind, e_to_e, is_mixed, rng)) is None:
        pass
    return circuit.replace(meta={"animal": seed})


def steady_input() -> Trials:
    """One trial, of which only the steps after settling count."""
    steps = _STEPS_TO_SETTLE + _STEPS_MEASURED
    settled = np.arange(steps)[None] >= _STEPS_TO_SETTLE
    inputs = np.ones((1, steps, 1), np.float32)
    return Trials(inputs, inputs[:, :, :0], inputs[:, :, 0], {"settled": settled})


def _attempt(
    kind: CircuitKind, e_to_e: float, is_mixed: bool, rng: np.random.Generator
) -> Network | None:
    counts = [_N_E, *_TWO_KINDS_OF_I] if is_mixed else [_N_E, sum(_TWO_KINDS_OF_I)]
    names = np.array(["e", "pv", "sst"] if kind.has_pv_and_sst else ["e", "i", "i"])
    of_type = np.repeat(np.arange(len(counts)), counts)
    sign, n = np.where(of_type == 0, 1, -1), len(of_type)
    strength = _log_uniform(rng, *_OTHER_STRENGTHS, (len(counts),) * 2)  # (post, pre)
    strength[0, 0] = e_to_e
    strength[:, 1:] /= len(counts) - 1
    if kind.has_pv_and_sst:
        strength[2, 1:] *= (0.1, 0)  # SST cells get little inhibition, and none from their own kind

    # A ReLU's rate rises in proportion to its input. Well below zero, softplus is more expansive.
    activation = "relu" if rng.random() < 0.5 else "softplus"
    middle = _log_uniform(rng, 0.7, 3, len(counts))[of_type]
    x = middle * (1 + rng.uniform(0.3, 1.2) * rng.standard_normal(n))
    rates, slopes = (np.maximum(x, 0), 1.0 * (x > 0)) if activation == "relu" else _softplus(x)
    members = np.eye(len(counts))[of_type]
    mean_slope = slopes @ members / members.sum(axis=0)
    if not mean_slope.all():
        return None

    size = rng.gamma(8, 1, (n, n)) * ~np.eye(n, dtype=bool)
    share = size / (size @ members)[:, of_type]
    w_rec = sign * share * (strength / mean_slope[:, None])[np.ix_(of_type, of_type)]
    tau_ms = np.where(sign > 0, 20, 10)
    jacobian = np.eye(n) + (w_rec * slopes - np.eye(n)) * _DT_MS / tau_ms[:, None]

    # What the afferents must supply, beyond a threshold that each cell has to reach first.
    needed = x - w_rec @ rates
    threshold = rng.uniform(0, 2) * middle
    afferent = ((needed + threshold) @ members / members.sum(axis=0))[of_type]
    if kind.has_pv_and_sst:  # SST cells may have little afferent input, and a higher threshold
        afferent = np.where(of_type == 2, np.maximum(afferent, 0.1), afferent)
    if afferent.min() < 0.1 or np.abs(np.linalg.eigvals(jacobian)).max() > 1 - _DT_MS / _SLOWEST_MS:
        return None
    return Network.from_arrays(
        w_rec,
        afferent[:, None],
        np.zeros((1, n)),
        dt_ms=_DT_MS,
        tau_ms=tau_ms,
        activation=activation,
        noise=0,
        x0=x,
        sign=sign,
        cell_type=names[of_type],
        b_rec=needed - afferent,
    )


def _softplus(
    x: Float[np.ndarray, " unit"],
) -> tuple[Float[np.ndarray, " unit"], Float[np.ndarray, " unit"]]:
    return np.logaddexp(0, x), 1 / (1 + np.exp(-x))


def _log_uniform(rng: np.random.Generator, low: float, high: float, shape: Any = None) -> Any:
    return low * (high / low) ** rng.random(shape)
