"""Silencing: a share of a population sends nothing. Each trial picks its own units."""

from typing import Self

import numpy as np

from stressrnn._util.settings import Fraction, Name, Range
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
from stressrnn.stress.removal import Lesion


class Silencing(Operator):
    pattern = rf"silence(_(?P<population>{POPULATION}))?"
    examples = ("silence_e", "silence_i", "silence")
    takes_a_share = True

    population: Name = "all"
    fraction: Range[Fraction]

    @classmethod
    def from_name(cls, words: dict[str, str], delta: Interval, dispersion: float) -> Self:
        return cls(fraction=delta, **words)

    @classmethod
    def largest_delta(cls, words: dict[str, str]) -> float:
        return 1

    def target_of_chance(self) -> list[str]:
        """Made lasting, it takes the units that a lesion would."""
        return Lesion(population=self.population, fraction=0).target_of_chance()

    def draw(self, units: Units, position: PerTrial, rng: np.random.Generator) -> Effect:
        chosen = units(self.population)
        if self.lasting:
            lesion = Lesion(population=self.population, fraction=self.fraction)
            return Effect(gain=lesion.draw(units, position, rng).alive)
        rank = rng.random((len(position), chosen.sum())).argsort(axis=1)
        n_silent = np.round(chosen.sum() * within(self.fraction, position))
        gain = np.ones((len(position), len(chosen)))
        gain[:, chosen] = rank >= n_silent
        return Effect(gain=gain)

    @classmethod
    def label(cls, words: dict[str, str]) -> str:
        return f"silencing of {whose(words).removeprefix('all ')}"

    def in_words(self) -> str:
        share = amount_in_words(self.fraction, ".0%")
        return f"{share} of {population_in_words(self.population)} silenced"
