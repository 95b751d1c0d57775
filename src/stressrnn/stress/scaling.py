"""Operators that multiply each synapse or gain in their target by its own log-normal factor,

    m = exp(eta + s Z),  s^2 = log(1 + dispersion^2),  eta = log(1 + delta) - s^2 / 2,

so that factors have mean 1 + delta and a coefficient of variation of `dispersion`.
"""

import math
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from stressrnn._util import limits
from stressrnn._util.settings import Name, Range
from stressrnn.stress.operator import (
    POPULATION,
    Dispersion,
    Effect,
    Interval,
    PerTrial,
    SignedOperator,
    SynapticFactors,
    Units,
    amount_in_words,
    by_way,
    population_in_words,
    signed,
    which_synapses,
    whose,
    within,
)

_SMALLEST_MEAN = 1e-6  # the mean factor at delta = -1, where log(1 + delta) has no value


class Scaling(SignedOperator):
    delta: Range[Annotated[float, Field(ge=-1, le=limits.DELTA)]]
    dispersion: Dispersion

    @classmethod
    def from_name(cls, words: dict[str, str], delta: Interval, dispersion: float) -> Self:
        populations = {key: name for key, name in words.items() if key != "way"}
        return cls(delta=signed(delta, words["way"]), dispersion=dispersion, **populations)

    @classmethod
    def largest_delta(cls, words: dict[str, str]) -> float:
        return 1 if words["way"] == "down" else limits.DELTA

    def log_sd(self) -> float:
        return math.sqrt(math.log1p(self.dispersion**2))

    def log_mean(self, position: PerTrial) -> PerTrial:
        mean = np.maximum(1 + within(self.delta, position), _SMALLEST_MEAN)
        return np.log(mean) - self.log_sd() ** 2 / 2

    def change_in_words(self) -> str:
        return f"{amount_in_words(self.delta, '+.0%')} (dispersion {self.dispersion:g})"


class WeightScaling(Scaling):
    pattern = rf"w(_(?P<source>{POPULATION})_to_(?P<target>{POPULATION}))?_(?P<way>up|down)"
    examples = tuple(
        f"{weights}_{way}"
        for weights in ("w_e_to_e", "w_i_to_e", "w_e_to_i", "w_i_to_i", "w")
        for way in ("up", "down")
    )

    source: Name = "all"
    target: Name = "all"

    def draw(self, units: Units, position: PerTrial, rng: np.random.Generator) -> Effect:
        block = units(self.source), units(self.target)
        draws = (lambda possible: rng.standard_normal(possible.shape)) if self.lasting else None
        factors = SynapticFactors(*block, self.log_mean(position), self.log_sd(), draws)
        return Effect(synapses=factors)

    @classmethod
    def label(cls, words: dict[str, str]) -> str:
        return f"{by_way(words, 'stronger', 'weaker')} {which_synapses(words)}"

    def in_words(self) -> str:
        source, target = map(population_in_words, (self.source, self.target))
        return f"synapses from {source} onto {target} changed by {self.change_in_words()}"


class GainScaling(Scaling):
    pattern = rf"r(_(?P<population>{POPULATION}))?_(?P<way>up|down)"
    examples = ("r_e_up", "r_e_down", "r_i_up", "r_i_down", "r_up", "r_down")

    population: Name = "all"

    def draw(self, units: Units, position: PerTrial, rng: np.random.Generator) -> Effect:
        chosen = units(self.population)
        normal = rng.standard_normal((self.n_draws(position), chosen.sum()))
        gain = np.ones((len(position), len(chosen)))
        gain[:, chosen] = np.exp(self.log_mean(position) + self.log_sd() * normal)
        return Effect(gain=gain)

    @classmethod
    def label(cls, words: dict[str, str]) -> str:
        return f"{by_way(words, 'more', 'less')} output from {whose(words)}"

    def in_words(self) -> str:
        units = population_in_words(self.population)
        return f"the output of {units} changed by {self.change_in_words()}"
