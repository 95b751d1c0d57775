"""Outputs, rates and drives through single trials, for plotting."""

import numpy as np
import pandas as pd

from stressrnn.analysis.trial_measures import TrialMeasures
from stressrnn.engine.simulation import simulate
from stressrnn.network import Network, check_channels
from stressrnn.stress import Stress
from stressrnn.tasks.task import Task, check_task
from stressrnn.tasks.trials import Trials, time_average


def traces(
    network: Network,
    task: Task,
    trials: Trials,
    *,
    stress: Stress | None = None,
    seed: int = 0,
    engine: str = "auto",
) -> pd.DataFrame:
    """One row per trial and step: `output_0`, ..., `r_e`, `h_e_to_e`, `h_i_to_e`, `ei_ratio`."""
    check_channels(network, task)
    run = simulate(network, trials, stress=stress, seed=seed, engine=engine)
    measurer = TrialMeasures(network, task)
    with np.errstate(all="ignore"):
        drives = measurer.drives(run.drives)
        signals = {
            **{f"output_{k}": run.outputs[:, :, k] for k in range(network.n_outputs)},
            "r_e": run.rates[:, :, network.units("e")].mean(axis=2),
            **{f"h_{p}": drives[:, :, measurer.pathways.index(p)] for p in ("e_to_e", "i_to_e")},
            "ei_ratio": measurer.ei_ratio(drives),
        }
    trial, step = np.nonzero(trials.valid)
    columns = {name: signal[trials.valid] for name, signal in signals.items()}
    return pd.DataFrame({"trial": trial, "time_ms": step * task.dt_ms, **columns})


def clear_examples(task: Task, seed: int) -> Trials:
    """Two trials with different answers and, where the task has evidence, the most of it."""
    check_task(task)
    trials = task.sample(min(200, task.block_size), seed)
    if "evidence" in trials.metadata:
        evidence = trials.metadata["evidence"]
        return trials[np.array([evidence.argmax(), evidence.argmin()])]
    answer = time_average(trials.targets, trials.valid)
    first = int(answer.sum(axis=1).argmax())
    return trials[np.array([first, np.abs(answer - answer[first]).sum(axis=1).argmax()])]
