"""What every kind of operator is: a name, a draw for each trial, and a description in words."""

from collections.abc import Callable
from typing import Annotated, ClassVar, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float
from pydantic import Field

from stressrnn._util import limits
from stressrnn._util.settings import Name, Settings
from stressrnn.model.populations import as_written

DISPERSION = 0.2
"""The paper's coefficient of variation of the factors."""
POPULATION = "[a-z][a-z0-9]*"
"""What a population looks like within a name."""

Dispersion = Annotated[float, Field(ge=0, le=limits.DISPERSION)]
Interval = tuple[float, float]
Units = Callable[[str], Bool[np.ndarray, " unit"]]
"""From a population's name to its members."""
PerTrial = Float[np.ndarray, "trial 1"]
ForAllOrEachTrial = Float[np.ndarray, "#trial 1"]
PerUnit = Float[np.ndarray, "#trial unit"]
Draws = Callable[[Bool[np.ndarray, "source target"]], Float[np.ndarray, "#source target"]]
"""From where a network can have synapses to a number for each."""


class SynapticFactors(NamedTuple):
    """Factors of exp(log_mean + log_sd z) on a block of synapses, and 0 where z is below `cutoff`.

    Engines draw a normal z for each synapse and trial, since they are too many to store.
    """

    sources: Bool[np.ndarray, " unit"]
    targets: Bool[np.ndarray, " unit"]
    log_mean: ForAllOrEachTrial
    log_sd: float | ForAllOrEachTrial
    lasting: Draws | None = None
    """Gives one z for all trials instead."""
    cutoff: float | ForAllOrEachTrial = -np.inf
    """For lasting draws alone."""
    varies: bool = False
    """Set it where trials can differ though the two ends of the range give the same."""


class Effect(NamedTuple):
    """What an operator does on each of some trials, as numbers that need no name to be applied."""

    synapses: SynapticFactors | None = None
    gain: PerUnit | None = None
    """Multiplies what each unit sends to other units and to the readout."""
    added_variance: PerUnit | None = None
    """Is added to the square of each unit's `noise`."""
    current: PerUnit | None = None
    """Is added to what each unit receives."""
    input_gain: PerUnit | None = None
    """Multiplies the task's input to each unit."""
    excitability: PerUnit | None = None
    """Multiplies all that each unit receives: synaptic input, the task's, its bias and currents."""
    tau_factor: PerUnit | None = None
    """Multiplies each unit's time constant."""
    release_factor: PerUnit | None = None
    """Multiplies each unit's resting release probability, up to 1, under short-term plasticity."""
    alive: PerUnit | None = None
    """0 for a unit that has no rate, and 1 for the others. It cannot be timed."""


class Operator(Settings):
    """One change to a circuit. Each kind is a subclass, listed in `names.KINDS`."""

    pattern: ClassVar[str]
    """A regular expression for its names. `from_name` gets its named groups."""
    examples: ClassVar[tuple[str, ...]]
    """Names to suggest when one is misspelt."""
    takes_a_share: ClassVar[bool] = False
    """Whether it picks some of its targets, and so would pick the same again if it is lasting."""

    epoch: Name | None = None
    """When it acts: an epoch, or a window such as `400-900ms`. None is the whole trial."""
    lasting: bool = False
    """Whether its chance belongs to the network, and so is the same on every trial."""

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
            rng: For all further chance. Draw trial by trial, so that batches change nothing, and
                for `n_draws` trials.
        """
        raise NotImplementedError

    def position_at(self, strength: PerTrial) -> PerTrial:
        """Where in its range it is this strong, from 0 for its mildest to 1."""
        return strength

    def n_draws(self, position: PerTrial) -> int:
        """For how many trials to draw: one, which stands for all, if the operator is lasting."""
        return 1 if self.lasting else len(position)

    def target_of_chance(self) -> list[str]:
        """What a lasting draw depends on, beside the network. Not the magnitude, nor the timing."""
        names = [value for key, value in self if isinstance(value, str) and key != "epoch"]
        return [type(self).__name__, *names]

    @classmethod
    def label(cls, words: dict[str, str]) -> str | None:
        """What a name stands for, in a few words and with no magnitude, as for an axis."""
        return None

    def in_words(self) -> str:
        """With its magnitude."""
        raise NotImplementedError


class SignedOperator(Operator):
    """One whose `delta` is negative for a fall, so that its range starts with the strongest."""

    delta: Interval

    def position_at(self, strength: PerTrial) -> PerTrial:
        return 1 - strength if self.delta[0] < 0 else strength


def within(ends: Interval, position: PerTrial) -> PerTrial:
    return ends[0] + (ends[1] - ends[0]) * position


def signed(delta: Interval, way: str) -> Interval:
    low, high = delta
    return (0.0 - high, 0.0 - low) if way == "down" else (low, high)


def amount_in_words(ends: Interval, style: str = "g") -> str:
    return " to ".join(dict.fromkeys(format(end, style) for end in ends))


def population_in_words(name: str) -> str:
    return "all units" if name == "all" else f"{as_written(name)} units"


def whose(words: dict[str, str]) -> str:
    return population_in_words(words.get("population", "all")).replace("units", "cells")


def which_synapses(words: dict[str, str]) -> str:
    if "source" not in words:
        return "recurrent synapses"
    source, target = (as_written(words[end]) for end in ("source", "target"))
    return f"{source}-to-{target} synapses"


def by_way(words: dict[str, str], up: str, down: str) -> str:
    return up if words["way"] == "up" else down
