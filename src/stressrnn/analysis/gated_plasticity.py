"""Stress from within: a stressor drives a slow variable, which gates plasticity of I to E synapses.

This model is ours, not the paper's. With the stressor s at 1 or 0, per trial,

    dc = (s - c) / slow_trials
    dw = rate * c * w * (r_post / R_E) * (r_pre / R_I) - (w - w0) / decay_trials

where w is the size of an I to E synapse and w0 its first size, r is a unit's mean rate in the
trial, and R a population's mean rate before the stressor. While it lasts, the stressor also adds
`stressor_input` to every input.
"""

import dataclasses
import math

import numpy as np
import pandas as pd
from pydantic import Field

from stressrnn._util import progress, seeds
from stressrnn._util.errors import InputError, suggests_keywords
from stressrnn._util.settings import NonNegative, Positive, Settings
from stressrnn.analysis.evaluation import evaluate
from stressrnn.engine.simulation import simulate
from stressrnn.model.network import Network, check_channels
from stressrnn.tasks.task import Task
from stressrnn.tasks.trials import time_average

_PROBES = 4  # in each phase
_LARGEST_STEP = 0.5  # of log w in one update, so that a runaway trial cannot overflow a weight
BLOCK = 20
"""Trials between updates of the weights."""


class PlasticityRule(Settings):
    rate: NonNegative = 2e-4
    """Growth of a synapse per trial, at full gating and average rates."""
    stressor_input: float = 0.05
    """Added to every input while the stressor lasts."""
    slow_trials: Positive = 200.0
    """Time constant of the slow variable."""
    decay_trials: Positive = 4000.0
    """Time constant with which a synapse returns to its first size."""
    stressor_trials: int = Field(2000, ge=BLOCK, le=1_000_000, multiple_of=BLOCK)
    """How long the stressor lasts."""
    rest_trials: int = Field(4000, ge=BLOCK, le=1_000_000, multiple_of=BLOCK)
    """How long the network is followed after it."""


_USUAL = PlasticityRule()


@suggests_keywords
def plasticity(
    network: Network,
    task: Task,
    *,
    n_trials: int = 1000,
    rate: float = _USUAL.rate,
    stressor_input: float = _USUAL.stressor_input,
    slow_trials: float = _USUAL.slow_trials,
    decay_trials: float = _USUAL.decay_trials,
    stressor_trials: int = _USUAL.stressor_trials,
    rest_trials: int = _USUAL.rest_trials,
    seed: int = 0,
    engine: str = "auto",
) -> list[tuple[int, pd.Series]]:
    """Follow a network through a stressor that gates plasticity of its I to E synapses, and after.

    Args:
        network: The network.
        task: What it does.
        n_trials: Test trials of each probe.
        rate: Growth of a synapse per trial, at full gating and average rates.
        stressor_input: Added to every input while the stressor lasts.
        slow_trials: Time constant of the slow variable that gates the rule.
        decay_trials: Time constant with which a synapse returns to its first size.
        stressor_trials: How long the stressor lasts, in multiples of 20.
        rest_trials: How long the network is followed after it, likewise.
        seed: Sets the trials, the state noise and the draws of the stress.
        engine: auto, native, jax or gpu.

    Returns:
        Pairs of the number of trials gone and a probe. A probe is `evaluate` without the stressor's
        input, with `slow_variable`, and `w_i_to_e`, the summed size of those synapses.

    Example:
        >>> probes = sr.analysis.plasticity(net, task, stressor_trials=20, rest_trials=20)
        >>> [trials for trials, _ in probes]
        [0, 20, 40]
    """
    constants = PlasticityRule(
        rate=rate,
        stressor_input=stressor_input,
        slow_trials=slow_trials,
        decay_trials=decay_trials,
        stressor_trials=stressor_trials,
        rest_trials=rest_trials,
    )
    check_channels(network, task)
    if network.activation == "tanh":
        raise InputError("this plasticity rule needs rates that are never negative, unlike tanh's.")
    e, i = network.units("e"), network.units("i")
    block, rng = np.ix_(e, i), seeds.generator(seed, "plasticity")
    first = -network.w_rec[block].astype(float)
    size, slow, gone = first.copy(), 0.0, 0

    def probe() -> tuple[int, pd.Series]:
        values = evaluate(network, task, n_trials=n_trials, seed=seed, engine=engine)
        values["slow_variable"], values["w_i_to_e"] = slow, size.sum()
        return gone, values

    probes = [probe()]
    usual = probes[0][1]["r_e"] * probes[0][1]["r_i"]
    for stressor, length in ((1, constants.stressor_trials), (0, constants.rest_trials)):
        for done in progress.through(
            range(BLOCK, length + 1, BLOCK), length // BLOCK, "Plasticity"
        ):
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
            probes_due = done * _PROBES // length
            probes_made = (done - BLOCK) * _PROBES // length
            if probes_due > probes_made:
                probes.append(probe())
    return probes
