"""What a whole stress does on each trial, as numbers that an engine can use."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Float32, Int32

from stressrnn._util import seeds
from stressrnn._util.errors import InputError
from stressrnn.model.network import Network
from stressrnn.stress import own
from stressrnn.stress.combined import Stress
from stressrnn.stress.operator import Effect, Operator, PerTrial, SynapticFactors
from stressrnn.stress.timing import Steps

ByUnit = Float32[np.ndarray, "trial phase #unit"]

# How the effects of several operators combine, by their names in `Effect`.
_MULTIPLIED = ("gain", "input_gain", "excitability", "tau_factor", "release_factor", "alive")
_ADDED = ("added_variance", "current")


class Factors(NamedTuple):
    """The effects of a stress's operators, combined. One that none has is 1 unit wide.

    A phase is a set of steps on which the same operators act. Where nothing is timed there is one
    phase, and `phase` is None. A block is the synapses that one operator scales.
    """

    log_mean: Float32[np.ndarray, "trial block"]
    cutoff: Float32[np.ndarray, "trial block"]
    log_sd: Float32[np.ndarray, "trial block"]
    gain: ByUnit
    added_variance: ByUnit
    current: ByUnit
    input_gain: ByUnit
    excitability: ByUnit
    tau_factor: ByUnit
    release_factor: ByUnit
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
        tau_factors = [e.tau_factor.min(axis=0) for _, e in effects if e.tau_factor is not None]
        self._check_tau_factor(np.prod([np.ones(network.n_units), *np.minimum(tau_factors, 1)], 0))
        blocks = [(term, effect.synapses) for term, effect in effects if effect.synapses]
        n = network.n_units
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
        self.steady_blocks = tuple(
            k for k, (term, block) in enumerate(blocks) if not term.epoch and _never_varies(block)
        )
        self.lasting_draws = np.array(list(draws.values()), np.float32).reshape(-1, n, n)

    def draw(self, n: int, when: Mapping[str, Steps], strength: PerTrial | None = None) -> Factors:
        """`when` has the steps of each epoch. `strength`, from 0 to 1, sets the magnitudes."""
        by_block = {name: np.empty((n, 0)) for name in ("log_mean", "cutoff", "log_sd")}
        shape = n, len(self._phases), 1
        by_unit: dict[str, Any] = {name: np.ones(shape) for name in _MULTIPLIED}
        by_unit |= {name: np.zeros(shape) for name in _ADDED}
        for term, (magnitudes, rng) in zip(self._stress.terms, self._streams, strict=True):
            position = magnitudes.random((n, 1)) if strength is None else term.position_at(strength)
            effect = self._effect(term, position, rng)
            acts = self._acts(term)[:, None]
            if (block := effect.synapses) is not None:
                for name, columns in by_block.items():
                    column = np.broadcast_to(getattr(block, name), (n, 1))
                    by_block[name] = np.hstack([columns, column])
            for name, so_far in by_unit.items():
                if (values := getattr(effect, name)) is None:
                    continue
                if name in _MULTIPLIED:
                    by_unit[name] = so_far * np.where(acts, values[:, None], 1)
                else:
                    by_unit[name] = so_far + acts * values[:, None]
        if by_block["log_mean"].shape[1] != len(self.sources):
            raise InputError(
                f"an operator changes synapses on some trials only, but {own.SAME_SYNAPSES}"
            )
        self._check_tau_factor(by_unit["tau_factor"].min(axis=(0, 1)))
        bits = [bit * when[name] for name, bit in self._bits.items()]
        arrays = by_block | by_unit
        return Factors(
            **{name: array.astype("f4") for name, array in arrays.items()},
            phase=np.asarray(sum(bits), np.int32) if bits else None,
        )

    def _effect(self, term: Operator, position: PerTrial, rng: np.random.Generator) -> Effect:
        if term.lasting:
            rng = seeds.generator(0, "lasting", self._animal, *term.target_of_chance())
        if isinstance(term, own.OwnOperator):
            effect = own.effect_on(self._network, term, position, rng)
        else:
            effect = term.draw(self._units, position, rng)
        if effect.release_factor is not None:
            self._check_release((effect.release_factor != 1).any(axis=0))
        return effect

    def _check_release(self, changed: Bool[np.ndarray, " unit"]) -> None:
        short_term = self._network.cells.short_term
        if short_term is not None:
            is_plastic = np.asarray((short_term.release < 1) | (short_term.depression_decay > 0))
            if not changed.any() or is_plastic[changed].any():
                return
        raise InputError(
            "only units with short_term_plasticity have a release probability to change. "
            "To scale all that others send, use an operator such as r_e_down."
        )

    @functools.cached_property
    def _animal(self) -> str:
        return self._network.animal

    def _check_tau_factor(self, least: Float[np.ndarray, "#unit"]) -> None:
        tau_ms, dt_ms = self._network.tau_ms * least, self._network.dt_ms
        if tau_ms.min() < dt_ms * (1 - 1e-6):
            raise InputError(
                f"this stress can take a time constant to {tau_ms.min():.3g} ms, which is less "
                f"than the step of {dt_ms:g} ms. Use a smaller magnitude or step."
            )

    def _acts(self, term: Operator) -> Bool[np.ndarray, " phase"]:
        if term.epoch is None:
            return np.ones(len(self._phases), bool)
        return self._phases & self._bits[term.epoch] > 0


def _never_varies(at_both_ends: SynapticFactors) -> bool:
    by_trial = at_both_ends.log_mean, at_both_ends.log_sd, at_both_ends.cutoff
    drawn_once = at_both_ends.lasting is not None and not at_both_ends.varies
    return drawn_once and all(len(np.unique(each)) == 1 for each in by_trial)
