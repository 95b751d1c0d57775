"""A network followed through a stressor and the rest after it, under the gated rule."""

import dataclasses
import math
from typing import Any

import numpy as np
import pandas as pd

from stressrnn import seeds
from stressrnn.analysis.evaluation import evaluate
from stressrnn.analysis.plasticity_rule import BLOCK, Rule
from stressrnn.engine.simulation import simulate
from stressrnn.errors import InputError
from stressrnn.network import Network, check_channels
from stressrnn.tasks.task import Task
from stressrnn.tasks.trials import time_average

_PROBES = 4  # in each phase
_LARGEST_STEP = 0.5  # of log w in one update, so that a runaway trial cannot overflow a weight


def plasticity(
    network: Network,
    task: Task,
    *,
    n_trials: int = 1000,
    seed: int = 0,
    engine: str = "auto",
    **rule: Any,
) -> list[tuple[int, pd.Series]]:
    """Probes of the network by the number of trials gone, from before the stressor to the end.

    A probe is `evaluate` without the stressor's input, with `slow_variable` and `w_i_to_e`, the
    summed size of those synapses. `rule` takes the settings of `Rule`.
    """
    constants = Rule(**rule)
    check_channels(network, task)
    if network.activation == "tanh":
        raise InputError("this plasticity rule needs rates that are never negative, unlike tanh's.")
    e, i = network.units("e"), network.units("i")
    block, rng = np.ix_(e, i), seeds.generator(seed, "plasticity")
    first = -network.w_rec[block].astype(float)
    size, slow, gone = first.copy(), 0.0, 0

    def probe() -> tuple[int, pd.Series]:
        found = evaluate(network, task, n_trials=n_trials, seed=seed, engine=engine)
        found["slow_variable"], found["w_i_to_e"] = slow, size.sum()
        return gone, found

    probes = [probe()]
    usual = probes[0][1]["r_e"] * probes[0][1]["r_i"]
    for stressor, length in ((1, constants.stressor_trials), (0, constants.rest_trials)):
        for done in range(BLOCK, length + 1, BLOCK):
            trials = task.block(BLOCK, rng)
            trials = dataclasses.replace(
                trials, inputs=trials.inputs + stressor * constants.stressor_input
            )
            run = simulate(network, trials, seed=int(rng.integers(2**63)), engine=engine)
            rates = np.nan_to_num(time_average(run.rates, trials.valid), nan=0, posinf=0)
            slow = stressor + (slow - stressor) * math.exp(-BLOCK / constants.slow_trials)
            if 0 < usual < np.inf:
                growth = constants.rate * slow * rates[:, e].T @ rates[:, i] / usual
                size *= np.exp(np.minimum(growth, _LARGEST_STEP))
            size = first + (size - first) * math.exp(-BLOCK / constants.decay_trials)
            w_rec = network.w_rec.copy()
            w_rec[block] = -np.minimum(size, 1e30)
            network, gone = network.replace(w_rec=w_rec), gone + BLOCK
            if done * _PROBES // length > (done - BLOCK) * _PROBES // length:
                probes.append(probe())
    return probes
