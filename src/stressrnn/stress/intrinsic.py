"""Operators that change every unit of a population alike, with no chance."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field

from stressrnn._util import limits
from stressrnn._util.settings import Name, Range
from stressrnn.stress.operator import (
    POPULATION,
    Effect,
    Interval,
    PerTrial,
    PerUnit,
    SignedOperator,
    Units,
    amount_in_words,
    by_way,
    population_in_words,
    signed,
    whose,
    within,
)

_WHOSE_AND_WHICH_WAY = rf"(_(?P<population>{POPULATION}))?_(?P<way>up|down)"


class OnEachUnit(SignedOperator):
    population: Name = "all"
    delta: Range[Annotated[float, Field(ge=-limits.DELTA, le=limits.DELTA)]]

    @classmethod
    def from_name(cls, words: dict[str, str], delta: Interval, dispersion: float) -> Self:
        return cls(population=words.get("population", "all"), delta=signed(delta, words["way"]))

    @classmethod
    def largest_delta(cls, words: dict[str, str]) -> float:
        return 1 if words["way"] == "down" else limits.DELTA

    def change(self, units: Units, position: PerTrial) -> PerUnit:
        """The signed magnitude within the population, and 0 outside it."""
        return units(self.population) * within(self.delta, position)

    def scaled_in_words(self, what: str) -> str:
        units = population_in_words(self.population)
        return f"{what} {units} changed by {amount_in_words(self.delta, '+.0%')}"


class Current(OnEachUnit):
    """Tonic GABA, a shifted threshold or an opsin."""

    pattern = f"current{_WHOSE_AND_WHICH_WAY}"
    examples = ("current_e_down", "current_e_up", "current_i_up", "current_i_down")

    @classmethod
    def largest_delta(cls, words: dict[str, str]) -> float:
        return limits.DELTA

    def draw(self, units: Units, position: PerTrial, rng: np.random.Generator) -> Effect:
        return Effect(current=self.change(units, position))

    @classmethod
    def label(cls, words: dict[str, str]) -> str:
        return f"{by_way(words, 'depolarising', 'hyperpolarising')} current into {whose(words)}"

    def in_words(self) -> str:
        units = population_in_words(self.population)
        return f"a steady current of {amount_in_words(self.delta, '+g')} into {units}"


class InputScaling(OnEachUnit):
    pattern = f"input{_WHOSE_AND_WHICH_WAY}"
    examples = ("input_e_down", "input_e_up", "input_i_up", "input_i_down")

    def draw(self, units: Units, position: PerTrial, rng: np.random.Generator) -> Effect:
        return Effect(input_gain=1 + self.change(units, position))

    @classmethod
    def label(cls, words: dict[str, str]) -> str:
        return f"{by_way(words, 'stronger', 'weaker')} afferents onto {whose(words)}"

    def in_words(self) -> str:
        return self.scaled_in_words("the afferent weights onto")


class Excitability(OnEachUnit):
    pattern = f"excitability{_WHOSE_AND_WHICH_WAY}"
    examples = (
        "excitability_e_down",
        "excitability_e_up",
        "excitability_i_up",
        "excitability_i_down",
    )

    def draw(self, units: Units, position: PerTrial, rng: np.random.Generator) -> Effect:
        return Effect(excitability=1 + self.change(units, position))

    @classmethod
    def label(cls, words: dict[str, str]) -> str:
        return f"{by_way(words, 'more', 'less')} excitable {whose(words).removeprefix('all ')}"

    def in_words(self) -> str:
        return self.scaled_in_words("the excitability of")


class TauScaling(OnEachUnit):
    pattern = f"tau{_WHOSE_AND_WHICH_WAY}"
    examples = ("tau_i_up", "tau_i_down", "tau_e_up", "tau_e_down")

    @classmethod
    def largest_delta(cls, words: dict[str, str]) -> float:
        """A fall of 80% takes the usual time constant to one step, below which none can go."""
        return 0.8 if words["way"] == "down" else limits.DELTA

    def draw(self, units: Units, position: PerTrial, rng: np.random.Generator) -> Effect:
        return Effect(tau_factor=1 + self.change(units, position))

    @classmethod
    def label(cls, words: dict[str, str]) -> str:
        return f"{by_way(words, 'longer', 'shorter')} time constants in {whose(words)}"

    def in_words(self) -> str:
        return self.scaled_in_words("the time constant of")


class ReleaseScaling(OnEachUnit):
    """For networks with short-term plasticity."""

    pattern = f"release{_WHOSE_AND_WHICH_WAY}"
    examples = ("release_e_down", "release_e_up", "release_i_up", "release_i_down")

    def draw(self, units: Units, position: PerTrial, rng: np.random.Generator) -> Effect:
        return Effect(release_factor=1 + self.change(units, position))

    @classmethod
    def label(cls, words: dict[str, str]) -> str:
        return f"{by_way(words, 'more', 'less')} release from {whose(words)}"

    def in_words(self) -> str:
        return self.scaled_in_words("the release probability of")
