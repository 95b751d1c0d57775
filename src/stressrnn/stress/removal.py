"""Operators that take synapses or units away for good.

Each network loses them in its own order, so a larger fraction removes what a smaller one did.
"""

from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Integer
from pydantic import model_validator

from stressrnn._util.errors import InputError
from stressrnn._util.settings import Fraction, Name, Range
from stressrnn.stress.operator import (
    POPULATION,
    Effect,
    Interval,
    Operator,
    PerTrial,
    SynapticFactors,
    Units,
    amount_in_words,
    population_in_words,
    which_synapses,
    whose,
    within,
)


class Removal(Operator):
    takes_a_share = True

    lasting: bool = True
    fraction: Range[Fraction]

    @classmethod
    def from_name(cls, words: dict[str, str], delta: Interval, dispersion: float) -> Self:
        return cls(fraction=delta, **words)

    @classmethod
    def largest_delta(cls, words: dict[str, str]) -> float:
        return 1


class Pruning(Removal):
    pattern = rf"prune(_(?P<source>{POPULATION})_to_(?P<target>{POPULATION}))?"
    examples = ("prune_e_to_e", "prune_i_to_e", "prune_e_to_i", "prune_i_to_i", "prune")

    source: Name = "all"
    target: Name = "all"

    def draw(self, units: Units, position: PerTrial, rng: np.random.Generator) -> Effect:
        sources, targets = units(self.source), units(self.target)
        synapses = SynapticFactors(
            sources,
            targets,
            log_mean=np.zeros_like(position),
            log_sd=0.0,
            lasting=lambda possible: _in_random_order(possible & np.outer(sources, targets), rng),
            cutoff=within(self.fraction, position),
        )
        return Effect(synapses=synapses)

    @classmethod
    def label(cls, words: dict[str, str]) -> str:
        return f"loss of {which_synapses(words)}"

    def in_words(self) -> str:
        source, target = map(population_in_words, (self.source, self.target))
        share = amount_in_words(self.fraction, ".0%")
        return f"{share} of the synapses from {source} onto {target} removed"


class Lesion(Removal):
    pattern = rf"lesion(_(?P<population>{POPULATION}))?"
    examples = ("lesion_e", "lesion_i", "lesion")

    population: Name = "all"

    @model_validator(mode="after")
    def _check_timing(self) -> Self:
        if self.epoch:
            raise InputError(
                "a lesion lasts the whole trial. To silence the same units for a time, use "
                f"lasting(silence_{self.population})@{self.epoch}."
            )
        return self

    def draw(self, units: Units, position: PerTrial, rng: np.random.Generator) -> Effect:
        chosen, fraction = units(self.population), within(self.fraction, position)
        place = _in_random_order(chosen, rng)
        alive = (place.astype("f4") >= fraction.astype("f4")).astype(float)  # as engines compare
        onto_the_lost = SynapticFactors(
            units("all"),
            chosen,
            log_mean=np.zeros_like(position),
            log_sd=0.0,
            lasting=lambda possible: place[None],
            cutoff=fraction,
        )
        return Effect(synapses=onto_the_lost, input_gain=alive, alive=alive)

    @classmethod
    def label(cls, words: dict[str, str]) -> str:
        return f"loss of {whose(words).removeprefix('all ')}"

    def in_words(self) -> str:
        share = amount_in_words(self.fraction, ".0%")
        return f"{share} of {population_in_words(self.population)} removed"


def places_in_line(
    chosen: Bool[np.ndarray, "*shape"], ranks: Integer[np.ndarray, " chosen"]
) -> Float[np.ndarray, "*shape"]:
    """The chosen, spread evenly from 0 to 1 by their ranks. The others are at 1."""
    places = np.ones(chosen.shape)
    places[chosen] = (ranks + 0.5) / len(ranks)
    return places


def _in_random_order(
    chosen: Bool[np.ndarray, "*shape"], rng: np.random.Generator
) -> Float[np.ndarray, "*shape"]:
    return places_in_line(chosen, rng.permutation(chosen.sum()))
