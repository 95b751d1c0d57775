"""What every kind of operator is: a name, a draw for each trial, and a description in words."""

from collections.abc import Callable
from typing import Annotated, ClassVar, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float
from pydantic import Field

from stressrnn._util import limits
from stressrnn._util.settings import Name, Settings

DISPERSION = 0.2
"""The paper's coefficient of variation of the factors."""
POPULATION = "[a-z][a-z0-9]*"
"""What a population looks like within a name."""

Dispersion = Annotated[float, Field(ge=0, le=limits.DISPERSION)]
Interval = tuple[float, float]
Units = Callable[[str], Bool[np.ndarray, " unit"]]
"""From a population's name to its members."""
PerTrial = Float[np.ndarray, "trial 1"]


class SynapticFactors(NamedTuple):
    """Log-normal factors on a block of synapses. Engines draw them, being too many to store."""

    sources: Bool[np.ndarray, " unit"]
    targets: Bool[np.ndarray, " unit"]
    log_mean: PerTrial
    log_sd: float


class Effect(NamedTuple):
    """What an operator does on each of some trials, as numbers that need no name to be applied."""

    synapses: SynapticFactors | None = None
    gain: Float[np.ndarray, "trial unit"] | None = None
    """Multiplies what each unit sends to other units and to the readout."""
    added_variance: Float[np.ndarray, "trial unit"] | None = None
    """Is added to the square of each unit's `noise`."""


class Operator(Settings):
    """One change to a circuit. Each kind is a subclass, listed in `names.KINDS`."""

    pattern: ClassVar[str]
    """A regular expression for its names. `from_name` gets its named groups."""
    examples: ClassVar[tuple[str, ...]]
    """Names to suggest when one is misspelt."""

    epoch: Name | None = None
    """The part of each trial in which it acts. None is the whole trial."""

    @classmethod
    def from_name(cls, words: dict[str, str], delta: Interval, dispersion: float) -> Self:
        """The operator that a name spells, with its magnitude drawn from `delta` on each trial."""
        raise NotImplementedError

    @classmethod
    def largest_delta(cls, words: dict[str, str]) -> float:
        return limits.DELTA

    def draw(self, units: Units, position: PerTrial, rng: np.random.Generator) -> Effect:
        """Its effect on some trials.

        Args:
            units: Gives the members of a population.
            position: Where each trial's magnitude lies in its range, from 0 to 1.
            rng: For all further chance. Draw trial by trial, so that batches change nothing.
        """
        raise NotImplementedError

    def in_words(self) -> str:
        raise NotImplementedError


def within(ends: Interval, position: PerTrial) -> PerTrial:
    return ends[0] + (ends[1] - ends[0]) * position


def amount_in_words(ends: Interval, style: str = "g") -> str:
    return " to ".join(dict.fromkeys(format(end, style) for end in ends))


def population_in_words(name: str) -> str:
    return "all units" if name == "all" else f"{name.upper()} units"
