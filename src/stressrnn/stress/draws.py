"""What a whole stress does on each trial, as numbers that an engine can use."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float32, Int32

from stressrnn._util import seeds
from stressrnn._util.errors import choose
from stressrnn.model.network import Network
from stressrnn.stress.combined import Stress
from stressrnn.stress.operator import Operator


class Factors(NamedTuple):
    """The effects of a stress's operators, combined. An axis of length 1 stands for every unit.

    A phase is a set of steps on which the same operators act. Where nothing is timed there is one
    phase, and `phase` is None. A block is the synapses that one operator scales.
    """

    log_mean: Float32[np.ndarray, "trial block"]
    gain: Float32[np.ndarray, "trial phase #unit"]
    added_variance: Float32[np.ndarray, "trial phase #unit"]
    phase: Int32[np.ndarray, "trial time"] | None


class Sampler:
    """A stress on one network. Successive draws continue one stream, however they are split."""

    def __init__(self, stress: Stress, network: Network, seed: int) -> None:
        self._stress = stress
        self._units = functools.cache(network.units)
        self._streams = [
            (seeds.generator(seed, "magnitude", k), seeds.generator(seed, "units", k))
            for k in range(len(stress.terms))
        ]
        # Each of the stress's epochs is one bit of a phase's number.
        self._bits = {epoch: 2**k for k, epoch in enumerate(stress.epochs)}
        self._phases = np.arange(2 ** len(self._bits))

        effects = zip(stress.terms, stress.effects_on_no_trial(self._units), strict=True)
        blocks = [(term, effect.synapses) for term, effect in effects if effect.synapses]
        shape = len(blocks), network.n_units
        self.log_sd = np.array([block.log_sd for _, block in blocks], np.float32)
        self.sources = np.array([block.sources for _, block in blocks], np.float32).reshape(shape)
        self.targets = np.array([block.targets for _, block in blocks], np.float32).reshape(shape)
        self.blocks_by_phase = tuple(
            tuple(k for k, (term, _) in enumerate(blocks) if self._acts(term)[phase])
            for phase in self._phases
        )

    def draw(self, n: int, epochs: Mapping[str, Bool[np.ndarray, "trial time"]]) -> Factors:
        log_mean = np.empty((n, 0))
        gain = np.ones((n, len(self._phases), 1))
        variance = np.zeros((n, len(self._phases), 1))
        for term, (magnitudes, rng) in zip(self._stress.terms, self._streams, strict=True):
            effect = term.draw(self._units, magnitudes.random((n, 1)), rng)
            acts = self._acts(term)[:, None]
            if effect.synapses is not None:
                log_mean = np.hstack([log_mean, effect.synapses.log_mean])
            if effect.gain is not None:
                gain = gain * np.where(acts, effect.gain[:, None], 1)
            if effect.added_variance is not None:
                variance = variance + acts * effect.added_variance[:, None]
        bits = [bit * epochs[choose(name, epochs, "epoch")] for name, bit in self._bits.items()]
        phase = np.asarray(sum(bits), np.int32) if bits else None
        return Factors(log_mean.astype("f4"), gain.astype("f4"), variance.astype("f4"), phase)

    def _acts(self, term: Operator) -> Bool[np.ndarray, " phase"]:
        if term.epoch is None:
            return np.ones(len(self._phases), bool)
        return self._phases & self._bits[term.epoch] > 0
