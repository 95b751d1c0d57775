"""How far stress moves activity, and whether it stays in its subspace (the paper's 4.7)."""

import dataclasses
import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from jaxtyping import Float

from stressrnn._util import limits, progress
from stressrnn._util.errors import InputError, suggests_keywords
from stressrnn.analysis.values import measures
from stressrnn.engine.simulation import simulate
from stressrnn.engine.simulator import Simulator
from stressrnn.model.network import Network, check_channels
from stressrnn.stress import Stress
from stressrnn.tasks.task import Task
from stressrnn.tasks.trials import Trials

Samples = Float[np.ndarray, "sample unit"]
_CHUNK_VALUES = 2**19  # small enough to stay in the cache


class Moments:
    """A running mean and scatter in float64, merged by Chan, Golub and LeVeque's (1979) rule."""

    def __init__(self, full: bool) -> None:
        self.full, self.count = full, 0
        self.mean = np.zeros(1)
        self._scatter = np.zeros(1)

    def add(self, samples: Samples) -> None:
        n, mean = len(samples), samples.mean(axis=0, dtype=float)
        centred, shift = samples - mean, mean - self.mean
        self.count += n
        weight = n * (self.count - n) / self.count
        if self.full:
            scatter = centred.T @ centred + weight * np.outer(shift, shift)
        else:
            scatter = np.einsum("su,su->u", centred, centred) + weight * shift**2
        self._scatter = self._scatter + scatter
        self.mean = self.mean + shift * (n / self.count)

    @property
    def covariance(self) -> Float[np.ndarray, "*units"]:
        """The whole matrix if `full`, and otherwise its diagonal."""
        return self._scatter / max(self.count - 1, 1)


@dataclasses.dataclass(frozen=True, eq=False)
class Subspace:
    """The principal components of baseline rates, largest first. The first `k` span it."""

    mean: Float[np.ndarray, " unit"]
    components: Float[np.ndarray, "unit unit"]
    explained: Float[np.ndarray, " unit"]
    k: int

    def project(
        self, rates: Float[np.ndarray, "*leading unit"], n_components: int | None = None
    ) -> Float[np.ndarray, "*leading component"]:
        return (rates - self.mean) @ self.components[: n_components or self.k].T


@dataclasses.dataclass(frozen=True, eq=False)
class Geometry:
    """What `geometry` finds.

    Attributes:
        subspace: The principal components of baseline rates, or None where they have none.
        baseline: `k`, the components that span the subspace; `top3_variance`; and `rho`.
        stressed: `displacement` and `rho` under each stress.

    Example:
        >>> list(sr.analysis.geometry(net, task, [], n_trials=50).baseline.index)
        ['k', 'top3_variance', 'rho']
    """

    subspace: Subspace | None
    baseline: pd.Series
    stressed: list[pd.Series]


@suggests_keywords
def geometry(
    network: Network,
    task: Task,
    stresses: Sequence[Stress | None],
    *,
    n_trials: int = 5000,
    variance: float = 0.9,
    seed: int = 0,
    engine: str = "auto",
) -> Geometry:
    """Measure how far stress moves activity, and whether it stays in its usual subspace.

    The subspace is spanned by the first principal components of baseline rates. `displacement` is
    the mean distance in it between stressed and baseline rates, on the same trials with the same
    state noise. `rho` is the share of the stressed covariance that lies in it.

    Args:
        network: The network.
        task: What it does.
        stresses: Each is compared with the baseline.
        n_trials: Trials under each condition.
        variance: Share of the baseline variance that the subspace must hold.
        seed: Sets the trials, the state noise and the draws of the stress.
        engine: auto, native, jax or gpu.

    Returns:
        A `Geometry`.

    Example:
        >>> stresses = [sr.stress.named("w_i_to_e_up", delta) for delta in (0.1, 0.5)]
        >>> mild, strong = sr.analysis.geometry(net, task, stresses, n_trials=50).stressed
        >>> print(mild["displacement"] < strong["displacement"])
        True
    """
    n_trials = limits.count(n_trials, "n_trials", limits.TRIALS)
    if not 0 < variance < 1:
        raise InputError(f"variance must lie between 0 and 1, not {variance!r}.")
    to_fit = [Simulator(network, None, seed, engine)]
    to_compare = [Simulator(network, stress, seed, engine) for stress in (None, *stresses)]
    check_channels(network, task)

    moments = Moments(full=True)
    with np.errstate(all="ignore"):
        for (samples,) in _rates(to_fit, task, n_trials, seed):
            moments.add(samples)
    total = np.trace(moments.covariance)
    if not 0 < total < np.inf:
        why = "baseline rates " + ("never vary" if total == 0 else "diverged")
        missing = [measures(dict.fromkeys(("displacement", "rho"), why)) for _ in stresses]
        return Geometry(None, measures(dict.fromkeys(("k", "top3_variance", "rho"), why)), missing)

    space = _subspace(moments, variance)
    shares = {"top3_variance": space.explained[:3].sum(), "rho": space.explained[: space.k].sum()}
    stressed = _compare(space, _rates(to_compare, task, n_trials, seed), len(stresses))
    return Geometry(space, measures({"k": space.k, **shares}), stressed)


@suggests_keywords
def trajectories(
    network: Network,
    trials: Trials,
    subspace: Subspace,
    *,
    stress: Stress | None = None,
    seed: int = 0,
    noise: float | None = None,
    engine: str = "auto",
) -> Float[np.ndarray, "trial time component"]:
    """Project the rates of some trials onto the first three components of a subspace.

    Args:
        network: The network.
        trials: The trials.
        subspace: From `geometry`.
        stress, seed, noise, engine: As for `simulate`.

    Returns:
        An array, (trial, time, component).

    Example:
        >>> subspace = sr.analysis.geometry(net, task, [], n_trials=50).subspace
        >>> sr.analysis.trajectories(net, task.sample(2), subspace).shape
        (2, 100, 3)
    """
    run = simulate(network, trials, stress=stress, seed=seed, noise=noise, engine=engine)
    with np.errstate(all="ignore"):
        return subspace.project(run.rates, n_components=3)


def _rates(
    simulators: list[Simulator], task: Task, n_trials: int, seed: int
) -> Iterator[list[Samples]]:
    """The rates of each simulator on the same steps, without padding."""
    size = max(1, _CHUNK_VALUES // (task.n_steps * simulators[0].network.n_units))
    n_blocks = math.ceil(n_trials / task.block_size)
    for block in progress.through(task.blocks(n_trials, seed), n_blocks, "Geometry"):
        for start in range(0, len(block), size):
            trials = block[start : start + size]
            yield [
                np.concatenate([seen.rates[part.valid] for part, seen in chunks])  # type: ignore[index]
                for chunks in (each.observe(trials, keep_rates=True) for each in simulators)
            ]


def _subspace(moments: Moments, variance: float) -> Subspace:
    values, vectors = np.linalg.eigh(moments.covariance)
    values, components = np.maximum(values[::-1], 0), vectors.T[::-1]
    largest = np.take_along_axis(components, np.abs(components).argmax(axis=1)[:, None], axis=1)
    explained = values / values.sum()
    k = min(int(np.searchsorted(explained.cumsum(), variance)) + 1, len(values))
    return Subspace(moments.mean, components * np.sign(largest), explained, k)


def _compare(space: Subspace, chunks: Iterator[list[Samples]], n: int) -> list[pd.Series]:
    distance = np.zeros(n)
    origins: dict[int, Float[np.ndarray, " unit"]] = {}
    inside, overall = ([Moments(full=False) for _ in range(n)] for _ in range(2))
    with np.errstate(all="ignore"):
        for baseline, *stressed in chunks if n else ():
            reference = space.project(baseline)
            for k, rates in enumerate(stressed):
                distance[k] += np.linalg.norm(space.project(rates) - reference, axis=1).sum()
                # Measured from a runaway baseline's mean, this variance would be lost to rounding.
                origin = origins.setdefault(k, rates[0].astype(float))
                inside[k].add((rates - origin) @ space.components[: space.k].T)
                overall[k].add(rates)
    results = []
    for k in range(n):
        total = overall[k].covariance.sum()
        if np.isfinite(total):
            rho = inside[k].covariance.sum() / total if total else "stressed rates never vary"
            results.append(measures({"displacement": distance[k] / overall[k].count, "rho": rho}))
        else:
            results.append(measures({"displacement": np.inf, "rho": "stressed rates diverged"}))
    return results
