"""Fixed and slow points under a constant input, after Sussillo and Barak (2013)."""

import dataclasses
from collections.abc import Callable

import numpy as np
import pandas as pd
import scipy.linalg
from jaxtyping import Bool, Complex, Float
from numpy.typing import ArrayLike
from scipy.special import expit

from stressrnn import limits, seeds
from stressrnn.arrays import numbers
from stressrnn.engine.simulation import realise, simulate
from stressrnn.errors import InputError, choose
from stressrnn.network import Network, check_channels
from stressrnn.stress import Stress
from stressrnn.tasks.task import Task
from stressrnn.tasks.trials import Trials

State = Float[np.ndarray, " unit"]
_RATE_AND_SLOPE: dict[str, Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]] = {
    "relu": lambda x: (np.maximum(x, 0), x > 0),
    "softplus": lambda x: (np.logaddexp(x, 0), expit(x)),
    "tanh": lambda x: (np.tanh(x), 1 - np.tanh(x) ** 2),
    "sigmoid": lambda x: (expit(x), expit(x) * expit(-x)),
}
FIXED_SPEED = 1e-6
_ITERATIONS = 60
_SAME_FIXED, _SAME_SLOW = 1e-4, 0.02  # distances, relative to the length of the state


@dataclasses.dataclass(frozen=True, eq=False)
class Point:
    """A state at which the noiseless network stands still, or moves slowest."""

    state: State
    rates: State
    speed: float
    """|dx/dt|, per second."""
    eigenvalues: Complex[np.ndarray, " unit"]
    """Of the Jacobian of dx/dt, per second, with the largest real part first."""
    stable: bool
    """Whether every small deviation shrinks under the network's discrete update."""

    @property
    def fixed(self) -> bool:
        return self.speed <= FIXED_SPEED


class Points(list[Point]):
    """The points under one draw of the stress, slowest first. `print` it for their spread."""

    draws: pd.DataFrame
    """`n_fixed`, `n_stable`, `n_slow` and `leading_eigenvalue` under each draw, this one first.

    The eigenvalue is the largest real part at the slowest point, per second.
    """

    def __repr__(self) -> str:
        first, leading = self.draws.iloc[0], self.draws["leading_eigenvalue"]
        said = f"{first['n_fixed']:.0f} fixed and {first['n_slow']:.0f} slow points"
        if self:
            said += f", with a leading eigenvalue of {leading.iloc[0]:.3g}/s at the slowest"
        if leading.nunique() > 1:
            said += (
                f". Over {len(leading)} draws of the stress, that eigenvalue runs from "
                f"{leading.min():.3g} to {leading.max():.3g}/s, with a median of "
                f"{leading.median():.3g}/s"
            )
        return f"{said}."


class _Flow:
    def __init__(self, network: Network, inputs: np.ndarray) -> None:
        self.network, self.weights = network, network.w_rec.astype(float)
        self.push = network.w_in @ inputs.astype(float) + (
            0 if network.b_rec is None else network.b_rec
        )
        self.per_second = 1000 / network.tau_ms.astype(float)
        self.activation = _RATE_AND_SLOPE[network.activation]

    def velocity(self, x: State) -> State:
        return self.per_second * (self.weights @ self.activation(x)[0] + self.push - x)

    def jacobian(self, x: State) -> Float[np.ndarray, "unit unit"]:
        return self.per_second[:, None] * (self.weights * self.activation(x)[1] - np.eye(len(x)))

    def slowest_near(self, x: State) -> State:
        """Levenberg-Marquardt by Cholesky, which is far cheaper than SciPy's QR or SVD."""
        damping, velocity = 1e-2 * self.per_second.mean() ** 2, self.velocity(x)
        for _ in range(_ITERATIONS):
            jacobian, speed = self.jacobian(x), np.linalg.norm(velocity)
            normal, downhill = jacobian.T @ jacobian, -jacobian.T @ velocity
            for _ in range(12):
                damped = normal + (damping + 1e-14 * normal.trace()) * np.eye(len(x))
                moved = x + scipy.linalg.cho_solve(scipy.linalg.cho_factor(damped), downhill)
                if np.linalg.norm(after := self.velocity(moved)) < speed:
                    break
                damping *= 8
            else:
                return x
            x, velocity, damping = moved, after, damping / 10
            if not FIXED_SPEED / 1000 < np.linalg.norm(velocity) < speed * (1 - 1e-4):
                break
        return x

    def point(self, x: State) -> Point:
        values = np.sort_complex(np.linalg.eigvals(self.jacobian(x)))[::-1]
        stable = bool(np.abs(1 + values * self.network.dt_ms / 1000).max() < 1)
        speed = float(np.linalg.norm(self.velocity(x)))
        return Point(x, self.activation(x)[0], speed, values, stable)


def points_from(
    network: Network, inputs: ArrayLike, starts: ArrayLike, *, max_speed: float = 0.5
) -> list[Point]:
    """The distinct minima of speed below `max_speed` that the states `starts` lead to."""
    flow = _Flow(network, numbers(inputs, "inputs", (network.n_inputs,)))
    begun = numbers(starts, "starts (start, unit)", (None, network.n_units)).astype(float)
    ends = [flow.slowest_near(x) for x in begun]
    speeds = [float(np.linalg.norm(flow.velocity(x))) for x in ends]
    found: list[Point] = []
    for speed, x in sorted(zip(speeds, ends, strict=True), key=lambda pair: pair[0]):
        near = (_SAME_FIXED if speed <= FIXED_SPEED else _SAME_SLOW) * max(
            float(np.linalg.norm(x)), 1
        )
        if speed <= max_speed and all(np.linalg.norm(x - p.state) > near for p in found):
            found.append(flow.point(x))
    return found


def fixed_points(
    network: Network,
    task: Task,
    *,
    stress: Stress | None = None,
    epoch: str = "delay",
    n_starts: int = 32,
    max_speed: float = 0.5,
    n_draws: int = 8,
    seed: int = 0,
    engine: str = "auto",
) -> Points:
    """Fixed and slow points under an epoch's mean input, slowest first.

    The search starts near states that trials visit in that epoch, and finds only what they lead
    to. A stress counts only as far as it acts in that epoch. Its random factors move the points,
    so the search is made under `n_draws` draws: the list holds the points of the first, and its
    `.draws` sums up each.
    """
    check_channels(network, task)
    n_starts = limits.count(n_starts, "n_starts", 10_000)
    n_draws = limits.count(n_draws, "n_draws", 10_000)
    trials = task.sample(max(n_starts, min(200, task.block_size)), seed)
    when = trials.epochs[choose(epoch, trials.epochs, "epoch")]
    if not when.any():
        raise InputError(f"no trial has any step in the epoch {epoch!r}.")
    mean_input = trials.inputs[when].mean(axis=0, dtype=float)
    during = epochs_throughout(stress, trials, when)

    def search(stressed: Network) -> list[Point]:
        run = simulate(stressed, trials[:n_starts], seed=seed, engine=engine)
        rates = run.rates[when[:n_starts]]
        visited = rates[seeds.generator(seed, "starts").permutation(len(rates))[:n_starts]]
        visited = visited[np.abs(visited).max(axis=1) < 1e6]  # runaway trials lead nowhere
        flow = _Flow(stressed, mean_input)
        starts = visited @ flow.weights.T + flow.push
        return points_from(stressed, mean_input, starts, max_speed=max_speed)

    first = realise(network, stress, seed, during)
    points = Points(search(first))
    summaries = [_summary(points)]
    for draw in range(1, n_draws):
        stressed = realise(network, stress, seeds.derive(seed, "draw", draw), during)
        unchanged = np.array_equal(stressed.w_rec, first.w_rec)
        summaries.append(summaries[0] if unchanged else _summary(search(stressed)))
    points.draws = pd.DataFrame(summaries).rename_axis("draw")
    return points


def epochs_throughout(
    stress: Stress | None, trials: Trials, when: Bool[np.ndarray, "trial time"]
) -> list[str]:
    """The epochs of a stress that cover these steps. One that covers only some is refused."""
    covering = []
    for name in stress.epochs if isinstance(stress, Stress) else ():
        acts = trials.epochs[choose(name, trials.epochs, "epoch")][when]
        if acts.all():
            covering.append(name)
        elif acts.any():
            raise InputError(
                f"the stress of the epoch {name!r} acts in only a part of the epoch searched, "
                "so the network has no one set of fixed points there."
            )
    return covering


def _summary(points: list[Point]) -> dict[str, float]:
    fixed = [point for point in points if point.fixed]
    return {
        "n_fixed": len(fixed),
        "n_stable": sum(point.stable for point in fixed),
        "n_slow": len(points) - len(fixed),
        "leading_eigenvalue": points[0].eigenvalues[0].real if points else np.nan,
    }
