"""Outputs, rates and drives through single trials, for plotting."""

import numpy as np
import pandas as pd

from stressrnn._util.errors import suggests_keywords
from stressrnn.analysis.trial_measures import Populations, Recording
from stressrnn.engine.simulation import simulate
from stressrnn.model.network import Network, check_channels
from stressrnn.stress import Stress
from stressrnn.tasks.task import Task, check_task
from stressrnn.tasks.trials import Trials, time_average


@suggests_keywords
def traces(
    network: Network,
    task: Task,
    trials: Trials,
    *,
    stress: Stress | None = None,
    seed: int = 0,
    engine: str = "auto",
) -> pd.DataFrame:
    """Follow outputs, rates and drives through single trials.

    Args:
        network: The network.
        task: The task that the trials come from.
        trials: The trials.
        stress, seed, engine: As for `simulate`.

    Returns:
        A row for each `trial` and `time_ms`, with `output_0` and so on, `r_e`, `h_e_to_e`,
        `h_i_to_e` and `ei_ratio`.

    Example:
        >>> sr.analysis.traces(net, task, task.sample(2)).shape
        (200, 8)
    """
    check_channels(network, task)
    run = simulate(network, trials, stress=stress, seed=seed, engine=engine)
    with np.errstate(all="ignore"):
        unit_rates = time_average(run.rates, trials.valid)
        seen = Recording(Populations(network), trials, run.outputs, run.drives, unit_rates)
        signals = {f"output_{k}": run.outputs[:, :, k] for k in range(network.n_outputs)}
        signals["r_e"] = run.rates[:, :, network.units("e")].mean(axis=2)
        signals["h_e_to_e"] = seen.drive("e_to_e")
        signals["h_i_to_e"] = seen.drive("i_to_e")
        signals["ei_ratio"] = seen.ei_ratios
    trial, step = np.nonzero(trials.valid)
    columns = {name: signal[trials.valid] for name, signal in signals.items()}
    return pd.DataFrame({"trial": trial, "time_ms": step * task.dt_ms, **columns})


def clear_examples(task: Task, seed: int) -> Trials:
    """Pick two trials to show in a figure.

    Args:
        task: The task.
        seed: Sets the trials that they are picked from.

    Returns:
        Two trials with different answers and, where the task has evidence, the most of it.

    Example:
        >>> sr.analysis.clear_examples(task, seed=0).metadata["evidence"].tolist()
        [0.512, -0.512]
    """
    check_task(task)
    trials = task.sample(min(200, task.block_size), seed)
    if "evidence" in trials.metadata:
        evidence = trials.metadata["evidence"]
        return trials[np.array([evidence.argmax(), evidence.argmin()])]
    answer = time_average(trials.targets, trials.valid)
    first = int(answer.sum(axis=1).argmax())
    return trials[np.array([first, np.abs(answer - answer[first]).sum(axis=1).argmax()])]
