"""What a whole stress does on each trial, as numbers that an engine can use."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float32, Int32

from stressrnn._util import seeds
from stressrnn._util.errors import InputError
from stressrnn.model.network import Network
from stressrnn.stress.combined import Stress
from stressrnn.stress.operator import Effect, Operator, PerTrial
from stressrnn.stress.timing import Steps

ByUnit = Float32[np.ndarray, "trial phase #unit"]

# How the effects of several operators combine, by their names in `Effect`.
_MULTIPLIED = ("gain", "input_gain", "excitability", "tau_factor", "alive")
_ADDED = ("added_variance", "current")


class Factors(NamedTuple):
    """The effects of a stress's operators, combined. One that none has is 1 unit wide.

    A phase is a set of steps on which the same operators act. Where nothing is timed there is one
    phase, and `phase` is None. A block is the synapses that one operator scales.
    """

    log_mean: Float32[np.ndarray, "trial block"]
    cutoff: Float32[np.ndarray, "trial block"]
    gain: ByUnit
    added_variance: ByUnit
    current: ByUnit
    input_gain: ByUnit
    excitability: ByUnit
    tau_factor: ByUnit
    alive: ByUnit
    phase: Int32[np.ndarray, "trial time"] | None


class Sampler:
    """A stress on one network. Successive draws continue one stream, however they are split."""

    def __init__(self, stress: Stress, network: Network, seed: int) -> None:
        self._stress, self._network = stress, network
        self._units = functools.cache(network.units)
        self._streams = [
            (seeds.generator(seed, "magnitude", k), seeds.generator(seed, "units", k))
            for k in range(len(stress.terms))
        ]
        # Each of the stress's epochs is one bit of a phase's number.
        self._bits = {epoch: 2**k for k, epoch in enumerate(stress.epochs)}
        self._phases = np.arange(2 ** len(self._bits))

        ends, rng = np.array([[0.0], [1.0]]), np.random.default_rng(0)
        effects = [(term, self._effect(term, ends, rng)) for term in stress.terms]
        self._check_time_constants([effect for _, effect in effects])
        blocks = [(term, effect.synapses) for term, effect in effects if effect.synapses]
        n = network.n_units
        self.log_sd = np.array([block.log_sd for _, block in blocks], np.float32)
        self.sources = np.array([block.sources for _, block in blocks], np.float32).reshape(-1, n)
        self.targets = np.array([block.targets for _, block in blocks], np.float32).reshape(-1, n)
        self.blocks_by_phase = tuple(
            tuple(k for k, (term, _) in enumerate(blocks) if self._acts(term)[phase])
            for phase in self._phases
        )
        draws = {
            k: np.broadcast_to(block.lasting(network.mask.T), (n, n))
            for k, (_, block) in enumerate(blocks)
            if block.lasting
        }
        self.lasting_blocks = tuple(draws)
        self.lasting_draws = np.array(list(draws.values()), np.float32).reshape(-1, n, n)

    def draw(self, n: int, when: Mapping[str, Steps]) -> Factors:
        """`when` has the steps of each of the stress's epochs."""
        log_mean, cutoff = np.empty((n, 0)), np.empty((n, 0))
        shape = n, len(self._phases), 1
        by_unit: dict[str, Any] = {name: np.ones(shape) for name in _MULTIPLIED}
        by_unit |= {name: np.zeros(shape) for name in _ADDED}
        for term, (magnitudes, rng) in zip(self._stress.terms, self._streams, strict=True):
            effect = self._effect(term, magnitudes.random((n, 1)), rng)
            acts = self._acts(term)[:, None]
            if (block := effect.synapses) is not None:
                log_mean = np.hstack([log_mean, block.log_mean])
                lowest = np.full((n, 1), -np.inf) if block.cutoff is None else block.cutoff
                cutoff = np.hstack([cutoff, lowest])
            for name, so_far in by_unit.items():
                if (values := getattr(effect, name)) is None:
                    continue
                if name in _MULTIPLIED:
                    by_unit[name] = so_far * np.where(acts, values[:, None], 1)
                else:
                    by_unit[name] = so_far + acts * values[:, None]
        bits = [bit * when[name] for name, bit in self._bits.items()]
        arrays = {"log_mean": log_mean, "cutoff": cutoff} | by_unit
        return Factors(
            **{name: array.astype("f4") for name, array in arrays.items()},
            phase=np.asarray(sum(bits), np.int32) if bits else None,
        )

    def _effect(self, term: Operator, position: PerTrial, rng: np.random.Generator) -> Effect:
        if term.lasting:
            rng = seeds.generator(0, "lasting", self._animal, *term.target_of_chance())
        return term.draw(self._units, position, rng)

    @functools.cached_property
    def _animal(self) -> str:
        return self._network.animal

    def _check_time_constants(self, at_both_ends: list[Effect]) -> None:
        tau_ms, dt_ms = self._network.tau_ms.astype(float), self._network.dt_ms
        for effect in at_both_ends:
            if effect.tau_factor is not None:
                tau_ms = tau_ms * np.minimum(effect.tau_factor.min(axis=0), 1)
        if tau_ms.min() < dt_ms * (1 - 1e-6):
            raise InputError(
                f"this stress can take a time constant to {tau_ms.min():.3g} ms, which is less "
                f"than the step of {dt_ms:g} ms. Use a smaller magnitude or step."
            )

    def _acts(self, term: Operator) -> Bool[np.ndarray, " phase"]:
        if term.epoch is None:
            return np.ones(len(self._phases), bool)
        return self._phases & self._bits[term.epoch] > 0
