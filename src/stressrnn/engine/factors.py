"""What a stress does on each trial, as numbers that an engine can use."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float32

from stressrnn import seeds
from stressrnn.errors import InputError, choose
from stressrnn.network import Network
from stressrnn.stress import AddedNoise, GainScaling, Scaling, Stress, WeightScaling

_SMALLEST_MEAN = 1e-6  # the mean factor at delta = -1, where log(1 + delta) has no value


class Factors(NamedTuple):
    """What one stress does on each of some trials. An axis of length 1 stands for every unit.

    The factors of single synapses are too many to store: engines draw them around `log_mean`.
    """

    log_mean: Float32[np.ndarray, "trial term"]
    gain: Float32[np.ndarray, "trial #unit"]
    added_variance: Float32[np.ndarray, "trial #unit"]
    when: Bool[np.ndarray, "trial time"] | None


class Sampler:
    """A stress on one network. Successive draws continue one stream, however they are split."""

    def __init__(self, stress: Stress | None, network: Network, seed: int) -> None:
        if not isinstance(stress, Stress | None):
            raise InputError(
                f"stress must be None or come from stressrnn.stress, such as "
                f"named('w_i_to_e_up', delta=0.5), not {stress!r}."
            )
        self._stress = stress = stress or Stress()
        self._units = {name: network.units(name) for name in stress.populations()}
        self._streams = [
            (seeds.generator(seed, "magnitude", k), seeds.generator(seed, "units", k))
            for k in range(len(stress.terms))
        ]
        scalings = [term for term in stress.terms if isinstance(term, WeightScaling)]
        shape = len(scalings), network.n_units
        self.log_sd = np.array([_log_sd(term) for term in scalings], np.float32)
        self.sources = np.array([self._units[t.source] for t in scalings], "f4").reshape(shape)
        self.targets = np.array([self._units[t.target] for t in scalings], "f4").reshape(shape)

    def draw(self, n: int, epochs: Mapping[str, Bool[np.ndarray, "trial time"]]) -> Factors:
        log_mean, gain, variance = np.empty((n, 0)), np.ones((n, 1)), np.zeros((n, 1))
        for term, (magnitudes, per_unit) in zip(self._stress.terms, self._streams, strict=True):
            uniform = magnitudes.random((n, 1))
            if isinstance(term, WeightScaling):
                log_mean = np.hstack([log_mean, _log_mean(term, uniform)])
                continue
            chosen = self._units[term.population]
            if isinstance(term, AddedNoise):
                variance = variance + chosen * _within(term.sigma, uniform) ** 2
                continue
            factor, size = np.ones((n, len(chosen))), int(chosen.sum())
            if isinstance(term, GainScaling):
                normal = per_unit.standard_normal((n, size))
                factor[:, chosen] = np.exp(_log_mean(term, uniform) + _log_sd(term) * normal)
            else:
                rank = per_unit.random((n, size)).argsort(axis=1)
                factor[:, chosen] = rank >= np.round(size * _within(term.fraction, uniform))
            gain = gain * factor
        epoch = self._stress.epoch
        when = None if epoch is None else epochs[choose(epoch, epochs, "epoch")]
        return Factors(log_mean.astype("f4"), gain.astype("f4"), variance.astype("f4"), when)


def _within(ends: tuple[float, float], uniform: np.ndarray) -> np.ndarray:
    return ends[0] + (ends[1] - ends[0]) * uniform


def _log_sd(term: Scaling) -> float:
    return math.sqrt(math.log1p(term.dispersion**2))


def _log_mean(term: Scaling, uniform: np.ndarray) -> np.ndarray:
    mean = np.maximum(1 + _within(term.delta, uniform), _SMALLEST_MEAN)
    return np.log(mean) - _log_sd(term) ** 2 / 2
