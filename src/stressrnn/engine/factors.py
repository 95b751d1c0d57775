"""What a stress does on each trial, as numbers that an engine can use."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float32, Int32

from stressrnn import seeds
from stressrnn.errors import InputError, choose
from stressrnn.network import Network
from stressrnn.stress import AddedNoise, GainScaling, Scaling, Stress, Timed, WeightScaling

_SMALLEST_MEAN = 1e-6  # the mean factor at delta = -1, where log(1 + delta) has no value


class Factors(NamedTuple):
    """What one stress does on each of some trials. An axis of length 1 stands for every unit.

    The factors of single synapses are too many to store: engines draw them around `log_mean`.
    A phase is the set of steps on which the same parts of the stress act. Where nothing is timed,
    there is one phase, and `phase` is None.
    """

    log_mean: Float32[np.ndarray, "trial term"]
    gain: Float32[np.ndarray, "trial phase #unit"]
    added_variance: Float32[np.ndarray, "trial phase #unit"]
    phase: Int32[np.ndarray, "trial time"] | None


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
        # Each of the stress's epochs is one bit of a phase's number.
        self._bits = {epoch: 2**k for k, epoch in enumerate(stress.epochs)}
        self._phases = np.arange(2 ** len(self._bits))
        self.acting = tuple(
            tuple(k for k, term in enumerate(scalings) if self._acts(term)[phase])
            for phase in self._phases
        )

    def draw(self, n: int, epochs: Mapping[str, Bool[np.ndarray, "trial time"]]) -> Factors:
        log_mean = np.empty((n, 0))
        gain, variance = np.ones((n, len(self._phases), 1)), np.zeros((n, len(self._phases), 1))
        for term, (magnitudes, per_unit) in zip(self._stress.terms, self._streams, strict=True):
            uniform = magnitudes.random((n, 1))
            if isinstance(term, WeightScaling):
                log_mean = np.hstack([log_mean, _log_mean(term, uniform)])
                continue
            chosen, acts = self._units[term.population], self._acts(term)[:, None]
            if isinstance(term, AddedNoise):
                added = chosen * _within(term.sigma, uniform) ** 2
                variance = variance + acts * added[:, None]
                continue
            factor, size = np.ones((n, len(chosen))), int(chosen.sum())
            if isinstance(term, GainScaling):
                normal = per_unit.standard_normal((n, size))
                factor[:, chosen] = np.exp(_log_mean(term, uniform) + _log_sd(term) * normal)
            else:
                rank = per_unit.random((n, size)).argsort(axis=1)
                factor[:, chosen] = rank >= np.round(size * _within(term.fraction, uniform))
            gain = gain * np.where(acts, factor[:, None], 1)
        bits = [bit * epochs[choose(name, epochs, "epoch")] for name, bit in self._bits.items()]
        phase = np.asarray(sum(bits), np.int32) if bits else None
        return Factors(log_mean.astype("f4"), gain.astype("f4"), variance.astype("f4"), phase)

    def _acts(self, term: Timed) -> Bool[np.ndarray, " phase"]:
        if term.epoch is None:
            return np.ones(len(self._phases), bool)
        return self._phases & self._bits[term.epoch] > 0


def _within(ends: tuple[float, float], uniform: np.ndarray) -> np.ndarray:
    return ends[0] + (ends[1] - ends[0]) * uniform


def _log_sd(term: Scaling) -> float:
    return math.sqrt(math.log1p(term.dispersion**2))


def _log_mean(term: Scaling, uniform: np.ndarray) -> np.ndarray:
    mean = np.maximum(1 + _within(term.delta, uniform), _SMALLEST_MEAN)
    return np.log(mean) - _log_sd(term) ** 2 / 2
