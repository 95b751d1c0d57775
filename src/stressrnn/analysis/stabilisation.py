"""How fast a memory fades, and whether it is inhibition that keeps a network stable.

A network is inhibition-stabilised if its E units alone would run away (Tsodyks et al., 1997). That
shows in its spectrum, where the E-to-E loop has a gain above 1, and in an experiment, where a
current into the I units paradoxically lowers their rate.
"""

import functools

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from stressrnn._util import limits, seeds
from stressrnn._util.errors import InputError, choose, suggests_keywords
from stressrnn.analysis.flow import Flow, Point, in_float64
from stressrnn.analysis.values import measures, median
from stressrnn.engine.simulation import realise, simulate
from stressrnn.engine.simulator import check_network
from stressrnn.model.network import Network, check_channels
from stressrnn.stress import Stress, timing
from stressrnn.stress.combined import checked_stress
from stressrnn.stress.intrinsic import Current
from stressrnn.tasks.task import Task
from stressrnn.tasks.trials import Trials

CURRENT = 0.02
_RUNAWAY, _DIVERGED = 1e6, "the trials diverged"
_TRIALS = 200

Rates = Float[np.ndarray, "trial time unit"]
Trace = Float[np.ndarray, "remembered time unit"]
"""The slope of each unit's rate against what is remembered."""
_OF_THE_TRACE = ("memory_decay", "memory_tau_ms", "inhibitory_feedback")


@suggests_keywords
def linearise(
    network: Network,
    task: Task,
    *,
    stress: Stress | None = None,
    epoch: str = "delay",
    n_trials: int = 16,
    seed: int = 0,
) -> list[Point]:
    """Take the Jacobian at the state in which each of some trials ends an epoch.

    Args:
        network: The network. It runs without its state noise.
        task: What it does.
        stress: What acts on it. Each trial has its own draw.
        epoch: The state is that at its last step.
        n_trials: Trials.
        seed: Sets the trials and the draws of the stress.

    Returns:
        A `Point` for each trial that did not run away.

    Example:
        >>> [point] = sr.analysis.linearise(net, task, n_trials=1)
        >>> point.jacobian.shape, point.eigenvectors.shape
        ((200, 200), (200, 200))
    """
    check_network(network)
    check_channels(network, task)
    trials = task.sample(limits.count(n_trials, "n_trials", 10_000), seed)
    when = trials.steps_in(epoch)
    points = (
        _point_after(network, stress, trials[k], when[k], seeds.derive(seed, "draw", k))
        for k in range(len(trials))
        if when[k].any()
    )
    return [point for point in points if point]


def _point_after(
    network: Network,
    stress: Stress | None,
    trial: Trials,
    when: Bool[np.ndarray, " time"],
    seed: int,
) -> Point | None:
    acts = {
        name: timing.steps_of(name, trial.epochs, trial.mask.shape, network.dt_ms)[0]
        for name in checked_stress(stress).epochs
    }
    steps = range(np.flatnonzero(when)[-1] + 1)
    phases = [tuple(name for name in acts if acts[name][step]) for step in steps]
    stressed = {
        phase: realise(network, stress, seed, phase) if stress else network for phase in set(phases)
    }
    with in_float64():
        held = trial.inputs[0, when].mean(axis=0)
        flows = {phase: Flow(each, held) for phase, each in stressed.items()}
        position = flows[phases[0]].at_rest()
        for step, phase in enumerate(phases):
            position = flows[phase].after(position, trial.inputs[0, step])
        return flows[phases[-1]].point(position) if np.abs(position).max() < _RUNAWAY else None


def e_to_e_eigenvalue(point: Point, network: Network) -> float:
    """Give the gain of the excitatory loop. Above 1, the E units alone would run away.

    Args:
        point: From `linearise` or `fixed_points`.
        network: Its network.

    Returns:
        The leading eigenvalue of the E-to-E weights, each times the slope of its source.

    Example:
        >>> [point] = sr.analysis.linearise(net, task, n_trials=1)
        >>> print(0.5 < sr.analysis.e_to_e_eigenvalue(point, net) < 2)
        True
    """
    n, jacobian = network.n_units, point.jacobian
    # Short-term plasticity is taken at its steady state.
    through_synapses = jacobian[:n, n:] @ np.linalg.solve(jacobian[n:, n:], jacobian[n:, :n])
    loop = np.eye(n) + point.tau_ms[:, None] / 1000 * (jacobian[:n, :n] - through_synapses)
    excitatory = network.sign > 0
    return float(np.linalg.eigvals(loop[np.ix_(excitatory, excitatory)]).real.max())


@suggests_keywords
def stability(
    network: Network,
    task: Task,
    *,
    stress: Stress | None = None,
    epoch: str = "delay",
    current: float = CURRENT,
    n_trials: int = 16,
    seed: int = 0,
    engine: str = "auto",
) -> pd.Series:
    """Measure how fast a memory fades, and whether inhibition is what keeps the network stable.

    Args:
        network: The network.
        task: What it does.
        stress: What acts on it.
        epoch: In which it is measured.
        current: What is injected into every I unit through that epoch.
        n_trials: At whose ends of the epoch the Jacobian is taken. The values are medians.
        seed, engine: As for `simulate`.

    Returns:
        `e_to_e_eigenvalue`, which is above 1 in an inhibition-stabilised network.
        `i_response`, the change in the mean I rate for a unit of current, which is then
        paradoxical: below 0. `leading_eigenvalue`, of the whole Jacobian, per second.
        `memory_decay`, the rate per second at which the trace of `remembered` shrinks, and
        `memory_tau_ms`, its time constant. `activity_drift`, the speed at which the mean activity
        moves, as a share of its size per second: 0 if it persists, and more in a passing wave.
        `inhibitory_feedback`, the gain with which the trace inhibits itself through the I-to-E
        synapses, at their unstressed weights. Above 0, making them stronger makes it fade.

    Example:
        >>> print(sr.analysis.stability(net, task, n_trials=2)["e_to_e_eigenvalue"] > 0.5)
        True
    """
    if not current:
        raise InputError("current must not be 0.")
    points = linearise(network, task, stress=stress, epoch=epoch, n_trials=n_trials, seed=seed)
    values: dict[str, float | str] = {
        "e_to_e_eigenvalue": median([e_to_e_eigenvalue(point, network) for point in points]),
        "leading_eigenvalue": median([point.eigenvalues[0].real for point in points]),
    }
    if len(points) <= n_trials / 2:
        values = dict.fromkeys(values, _DIVERGED)

    trials = task.sample(min(_TRIALS, task.block_size), seed)
    epoch = choose(epoch, trials.epochs, "epoch")
    trials = trials[np.flatnonzero(trials.epochs[epoch].any(axis=1))]
    run = functools.partial(simulate, network, trials, seed=seed, noise=0, engine=engine)
    injected = checked_stress(stress) + Current(population="i", delta=current, epoch=epoch)
    before, after = run(stress=stress).rates, run(stress=injected).rates
    ends = np.arange(len(trials)), trials.epochs[epoch].cumsum(axis=1).argmax(axis=1)
    with np.errstate(all="ignore"):
        changes = (after[ends] - before[ends])[:, network.sign < 0].mean(axis=1) / current
    values["i_response"] = median(changes) if np.isfinite(median(changes)) else _DIVERGED

    return measures(values | _course_of_the_memory(before, trials, epoch, network))


def _course_of_the_memory(
    rates: Rates, trials: Trials, epoch: str, network: Network
) -> dict[str, float | str]:
    """Over the second half of the epoch, with the trials aligned at its start."""
    when = trials.epochs[epoch]
    shortest = when.sum(axis=1).min()
    steps = np.arange(shortest // 2, shortest)
    late = rates[np.arange(len(trials))[:, None], when.argmax(axis=1)[:, None] + steps]
    if len(steps) < 2 or not np.abs(late).max() < _RUNAWAY:
        reason = _DIVERGED if len(steps) > 1 else "the epoch is too short"
        return dict.fromkeys(("activity_drift", *_OF_THE_TRACE), reason)

    values = {"activity_drift": _drift(late, network.dt_ms)}
    if isinstance(trace := _trace(late, trials), str):
        return values | dict.fromkeys(_OF_THE_TRACE, trace)
    values["memory_decay"] = decay = _decay(trace, network.dt_ms)
    values["memory_tau_ms"] = 1000 / decay if decay > 0 else "it does not fade"
    values["inhibitory_feedback"] = _inhibitory_feedback(trace, network)
    return values


def _trace(rates: Rates, trials: Trials) -> Trace | str:
    if "remembered" not in trials.metadata:
        return "the task has no metadata `remembered`"
    remembered = trials.metadata["remembered"].astype(float).reshape(len(trials), -1)
    regress = np.linalg.pinv(remembered - remembered.mean(axis=0))
    trace = np.tensordot(regress, rates - rates.mean(axis=0, dtype=float), 1)
    if not trace.any(axis=(0, 2)).all():
        return "the rates hold no trace of what is remembered"
    return trace


def _decay(trace: Trace, dt_ms: float) -> float:
    """Per second."""
    size = np.linalg.norm(trace, axis=(0, 2))
    seconds = np.arange(len(size)) * dt_ms / 1000
    return float(-np.polyfit(seconds, np.log(size), 1)[0])


def _inhibitory_feedback(trace: Trace, network: Network) -> float | str:
    """The inhibition that the trace brings onto E units, as a multiple of their own trace."""
    e, i = network.sign > 0, network.sign < 0
    of_e = trace[:, :, e]
    if not of_e.any():
        return "the E units hold no trace of what is remembered"
    inhibition = trace[:, :, i] @ -network.w_rec[np.ix_(e, i)].T
    return float((inhibition * of_e).sum() / (of_e**2).sum())


def _drift(rates: Rates, dt_ms: float) -> float | str:
    """The length of the path of the rates' mean over trials, over its size, per second."""
    mean = rates.mean(axis=0, dtype=float)
    moved = np.linalg.norm(np.diff(mean, axis=0), axis=1).sum()
    size = np.linalg.norm(mean[1:], axis=1).sum()
    return float(moved / size / (dt_ms / 1000)) if size else "no unit is active"
