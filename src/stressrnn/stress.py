"""Stress operators: what is scaled, by how much, and when.

An operator multiplies each synapse or gain in its target by its own log-normal factor,

    m = exp(eta + tau Z),  tau^2 = log(1 + dispersion^2),  eta = log(1 + delta) - tau^2 / 2,

so that factors have mean 1 + delta and a coefficient of variation of `dispersion`. Factors are
drawn afresh for each trial. A `delta` that is a range `(low, high)` is drawn per trial too.
"""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from stressrnn import limits
from stressrnn.errors import InputError, choose
from stressrnn.operator_names import OPERATORS, SCALINGS, largest_magnitude, parse
from stressrnn.populations import members
from stressrnn.settings import Fraction, Name, NonNegative, Range, Settings

__all__ = [
    "OPERATORS",
    "SCALINGS",
    "Stress",
    "add_noise",
    "named",
    "scale_gain",
    "scale_weights",
    "silence",
]

DISPERSION = 0.2

Amount = float | Sequence[float]
Dispersion = Annotated[float, Field(ge=0, le=limits.DISPERSION)]


class Timed(Settings):
    epoch: Name | None = None
    """The part of each trial in which it acts. None is the whole trial."""


class Scaling(Timed):
    delta: Range[Annotated[float, Field(ge=-1, le=limits.DELTA)]]
    dispersion: Dispersion


class WeightScaling(Scaling):
    source: Name
    target: Name


class GainScaling(Scaling):
    population: Name


class Silencing(Timed):
    population: Name
    fraction: Range[Fraction]


class AddedNoise(Timed):
    population: Name
    sigma: Range[NonNegative]


Term = WeightScaling | GainScaling | Silencing | AddedNoise


@dataclasses.dataclass(frozen=True)
class Stress:
    """One or more changes to a circuit.

    `a + b` applies both, with independent draws, and each keeps its own timing.
    """

    terms: tuple[Term, ...] = ()

    def __post_init__(self) -> None:
        limits.count(len(self.epochs), "the number of epochs in a stress", limits.TIMED_EPOCHS, 0)

    def __add__(self, other: "Stress") -> "Stress":
        return Stress(self.terms + other.terms)

    def during(self, epoch: str | None) -> "Stress":
        """The same stress, all of it confined to one of the task's epochs, such as `delay`."""
        return Stress(tuple(term.replace(epoch=epoch) for term in self.terms))

    @property
    def epochs(self) -> list[str]:
        """The epochs to which some part of it is confined."""
        return sorted({term.epoch for term in self.terms if term.epoch})

    def describe(self) -> dict[str, object]:
        terms = [
            {"kind": type(term).__name__, **term.model_dump(mode="json", exclude_none=True)}
            for term in self.terms
        ]
        shared = {term.epoch for term in self.terms}
        return {"terms": terms, "epoch": shared.pop() if len(shared) == 1 else None}

    def check_fits(self, sign: np.ndarray, cell_type: np.ndarray, epochs: Iterable[str]) -> None:
        """Refuse populations that these units lack, and an epoch that is not among `epochs`."""
        for name in self.populations():
            members(name, sign, cell_type)
        for epoch in self.epochs:
            choose(epoch, epochs, "epoch")

    def populations(self) -> set[str]:
        keys = ("source", "target", "population")
        return {getattr(term, key) for term in self.terms for key in keys if hasattr(term, key)}


def scale_weights(
    source: str = "all", target: str = "all", *, delta: Amount, dispersion: float = DISPERSION
) -> Stress:
    """Scale each synapse from `source` to `target`. `delta` is signed, and at least -1."""
    term = WeightScaling(source=source, target=target, delta=delta, dispersion=dispersion)
    return Stress((term,))


def scale_gain(population: str = "all", *, delta: Amount, dispersion: float = DISPERSION) -> Stress:
    """Scale what each unit of `population` sends to other units and to the readout."""
    return Stress((GainScaling(population=population, delta=delta, dispersion=dispersion),))


def silence(population: str = "all", *, fraction: Amount) -> Stress:
    """Set the gain of a fraction of `population` to zero. Each trial picks its own units."""
    return Stress((Silencing(population=population, fraction=fraction),))


def add_noise(population: str = "all", *, sigma: Amount) -> Stress:
    """Add independent state noise of amplitude `sigma`, in the units of `Network.noise`."""
    return Stress((AddedNoise(population=population, sigma=sigma),))


class _Magnitude(Settings):
    delta: Range[float]


def named(name: str, delta: Amount = 0.5, dispersion: float = DISPERSION) -> Stress:
    """An operator by name, at the magnitude `delta`. The name gives the sign.

    Names are `w_SOURCE_to_TARGET_up`, `r_POPULATION_up`, `w_up`, `r_up`, the same with `_down`,
    `silence_POPULATION` (delta is the fraction) and `noise_POPULATION` (delta is the amplitude).
    Join names with `+` to combine them. `0.5*NAME` takes half of `delta`. `NAME@EPOCH` acts in one
    epoch alone; in a sum, write `(A+B)@EPOCH` or `A+(B@EPOCH)`.

    >>> named("w_e_to_e_down", 0.25) == scale_weights("e", "e", delta=-0.25)
    True
    """
    parts = parse(name)
    low, high = _Magnitude(delta=delta).delta
    if low < 0:
        raise InputError(
            f"delta is a magnitude of at least 0, since {name!r} gives the sign, not {low:g}."
        )
    if high > (most := largest_magnitude(name)):
        why = ": a signed delta below -1 would flip signs" if most <= 1 else ""
        raise InputError(f"delta of {name!r} must be at most {most:g}, not {high:g}{why}.")
    stress = Stress()
    for part in parts:
        least, most = low * part.share, high * part.share
        signed = (-most + 0.0, -least + 0.0) if part.down else (least, most)
        if part.kind == "silence":
            one = silence(*part.populations, fraction=signed)
        elif part.kind == "noise":
            one = add_noise(*part.populations, sigma=signed)
        else:
            scale = scale_gain if part.kind == "r" else scale_weights
            one = scale(*part.populations, delta=signed, dispersion=dispersion)
        stress += one.during(part.epoch)
    return stress
