"""Added state noise, independent of the network's own."""

from typing import Self

import numpy as np

from stressrnn._util.settings import Name, NonNegative, Range
from stressrnn.stress.operator import (
    POPULATION,
    Effect,
    Interval,
    Operator,
    PerTrial,
    Units,
    amount_in_words,
    population_in_words,
    whose,
    within,
)


class AddedNoise(Operator):
    pattern = rf"noise(_(?P<population>{POPULATION}))?"
    examples = ("noise",)

    population: Name = "all"
    sigma: Range[NonNegative]

    @classmethod
    def from_name(cls, words: dict[str, str], delta: Interval, dispersion: float) -> Self:
        return cls(sigma=delta, **words)

    def draw(self, units: Units, position: PerTrial, rng: np.random.Generator) -> Effect:
        return Effect(added_variance=units(self.population) * within(self.sigma, position) ** 2)

    @classmethod
    def label(cls, words: dict[str, str]) -> str:
        return f"noise in {whose(words)}"

    def in_words(self) -> str:
        units = population_in_words(self.population)
        return f"noise of amplitude {amount_in_words(self.sigma)} added to {units}"
