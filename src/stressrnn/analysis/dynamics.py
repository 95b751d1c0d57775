"""Fixed and slow points under a constant input, after Sussillo and Barak (2013)."""

import numpy as np
import pandas as pd
import scipy.linalg
from jaxtyping import Bool, Float
from numpy.typing import ArrayLike

from stressrnn._util import limits, progress, seeds
from stressrnn._util.arrays import numbers
from stressrnn._util.errors import InputError, suggests_keywords
from stressrnn.analysis.flow import FIXED_SPEED, Flow, Point, Position, afferent_of, in_float64
from stressrnn.engine.simulation import realise, simulate
from stressrnn.model import equations
from stressrnn.model.network import Network, check_channels
from stressrnn.stress import Stress, timing
from stressrnn.stress.combined import checked_stress
from stressrnn.tasks.task import Task
from stressrnn.tasks.trials import Trials

_ITERATIONS, _ATTEMPTS = 60, 12
_SAME_FIXED, _SAME_SLOW = 1e-4, 0.02  # distances, relative to the length of the state


class Points(list[Point]):
    """The points under one draw of the stress, slowest first. `print` it for their spread.

    Attributes:
        draws: A row for each draw, this one first: `n_fixed`, `n_stable`, `n_slow`, and
            `leading_eigenvalue`, the largest real part at the slowest point, per second.

    Example:
        >>> stress = sr.stress.named("w_i_to_e_up", 0.25)
        >>> sr.analysis.fixed_points(net, task, stress=stress, n_starts=2, n_draws=3).draws.shape
        (3, 4)
    """

    draws: pd.DataFrame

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


def _slowest_near(flow: Flow, position: Position) -> Position:
    """Levenberg-Marquardt by Cholesky, which is far cheaper than SciPy's QR or SVD."""
    damping = 1e-2 * flow.typical_rate**2
    velocity = flow.velocity(position)
    for _ in range(_ITERATIONS):
        jacobian, speed = flow.jacobian(position), np.linalg.norm(velocity)
        normal, downhill = jacobian.T @ jacobian, -jacobian.T @ velocity
        for _ in range(_ATTEMPTS):
            damped = normal + (damping + 1e-14 * normal.trace()) * np.eye(len(position))
            moved = position + scipy.linalg.cho_solve(scipy.linalg.cho_factor(damped), downhill)
            velocity = flow.velocity(moved)
            if np.linalg.norm(velocity) < speed:
                break
            damping *= 8
        else:
            return position
        position, damping = moved, damping / 10
        standing_still = np.linalg.norm(velocity) <= FIXED_SPEED / 1000
        barely_slower = np.linalg.norm(velocity) >= speed * (1 - 1e-4)
        if standing_still or barely_slower:
            break
    return position


def _states_with(
    rates: Float[np.ndarray, "start unit"], network: Network, inputs: Float[np.ndarray, " input"]
) -> Float[np.ndarray, "start unit"]:
    """The x that these rates would hold, were they steady."""
    if network.update_rule != "voltage":
        return rates
    sent = rates
    if network.cells.short_term is not None:
        release, resources = equations.steady_synapses(rates, network.cells.short_term)
        sent = np.asarray(release * resources * rates)
    return sent @ network.w_rec.astype(float).T + afferent_of(network, inputs)


def points_from(
    network: Network, inputs: ArrayLike, starts: ArrayLike, *, max_speed: float = 0.5
) -> list[Point]:
    """Find the fixed and slow points that states of your own choice lead to.

    Args:
        network: The network.
        inputs: The value at which each input is held.
        starts: Values of x to start from, (start, unit).
        max_speed: The largest speed of a slow point, per second.

    Returns:
        The distinct minima of speed, slowest first.

    Example:
        >>> bistable = sr.Network.from_arrays(
        ...     [[2, 0], [0, -1]], [[0], [0]], [[1, 0]],
        ...     dt_ms=10, tau_ms=100, activation="tanh", noise=0,
        ... )
        >>> points = sr.analysis.points_from(bistable, [0], [[-2, 0], [0.1, 0], [2, 0]])
        >>> sorted(point.stable for point in points)
        [False, True, True]
    """
    held = numbers(inputs, "inputs", (network.n_inputs,))
    xs = numbers(starts, "starts (start, unit)", (None, network.n_units)).astype(float)
    with in_float64():
        flow = Flow(network, held)
        ends = [_slowest_near(flow, flow.position_of(x)) for x in xs]
        speeds = [float(np.linalg.norm(flow.velocity(end))) for end in ends]
        distinct: list[Position] = []
        for speed, end in sorted(zip(speeds, ends, strict=True), key=lambda pair: pair[0]):
            length = max(float(np.linalg.norm(end)), 1)
            near = length * (_SAME_FIXED if speed <= FIXED_SPEED else _SAME_SLOW)
            if speed <= max_speed and all(np.linalg.norm(end - other) > near for other in distinct):
                distinct.append(end)
        return [flow.point(position) for position in distinct]


@suggests_keywords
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
    """Find the fixed and slow points under an epoch's mean input.

    The search starts near states that trials visit in that epoch, and finds only what they lead to.

    Args:
        network: The network.
        task: What it does.
        stress: It counts only as far as it acts in that epoch.
        epoch: Gives the input that is held constant, and the states to start from.
        n_starts: States to start from.
        max_speed: The largest speed of a slow point, per second.
        n_draws: The stress's random factors move the points, so the search is made this many times.
        seed: Sets the trials, the state noise and the draws of the stress.
        engine: auto, native, jax or gpu.

    Returns:
        `Points`: those of the first draw, slowest first, and a summary of every draw.

    Example:
        >>> points = sr.analysis.fixed_points(net, task, n_starts=4)
        >>> points[0].speed < 0.5
        True
    """
    check_channels(network, task)
    n_starts = limits.count(n_starts, "n_starts", 10_000)
    n_draws = limits.count(n_draws, "n_draws", 10_000)
    trials = task.sample(max(n_starts, min(200, task.block_size)), seed)
    when = trials.steps_in(epoch)
    mean_input = trials.inputs[when].mean(axis=0, dtype=float)
    during = epochs_throughout(stress, trials, when, network.dt_ms)

    def search(stressed: Network) -> list[Point]:
        run = simulate(stressed, trials[:n_starts], seed=seed, engine=engine)
        rates = run.rates[when[:n_starts]]
        visited = rates[seeds.generator(seed, "starts").permutation(len(rates))[:n_starts]]
        visited = visited[np.abs(visited).max(axis=1) < 1e6]  # runaway trials lead nowhere
        starts = _states_with(visited, stressed, mean_input)
        return points_from(stressed, mean_input, starts, max_speed=max_speed)

    first = realise(network, stress, seed, during)
    points = Points(search(first))
    summaries = [_summary(points)]
    for draw in progress.through(range(1, n_draws), n_draws - 1, "Fixed points"):
        stressed = realise(network, stress, seeds.derive(seed, "draw", draw), during)
        unchanged = stressed.to_bytes() == first.to_bytes()
        summaries.append(summaries[0] if unchanged else _summary(search(stressed)))
    points.draws = pd.DataFrame(summaries).rename_axis("draw")
    return points


def epochs_throughout(
    stress: Stress | None, trials: Trials, when: Bool[np.ndarray, "trial time"], dt_ms: float
) -> list[str]:
    """The epochs of a stress that cover these steps. One that covers only some is refused."""
    covering = []
    for name in checked_stress(stress).epochs:
        acts = timing.steps_of(name, trials.epochs, when.shape, dt_ms)[when]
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
