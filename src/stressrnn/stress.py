"""Stress operators: what is scaled, by how much, and when.

An operator multiplies each synapse or gain in its target by its own log-normal factor,

    m = exp(eta + tau Z),  tau^2 = log(1 + dispersion^2),  eta = log(1 + delta) - tau^2 / 2,

so that factors have mean 1 + delta and a coefficient of variation of `dispersion`. Factors are
drawn afresh for each trial. A `delta` that is a range `(low, high)` is drawn per trial too.
"""

import dataclasses
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, NamedTuple

import numpy as np
from jaxtyping import Bool, Float32
from pydantic import Field

from stressrnn import limits, seeds
from stressrnn.errors import InputError, choose
from stressrnn.network import Network
from stressrnn.populations import members
from stressrnn.settings import Fraction, Name, NonNegative, Range, Settings

DISPERSION = 0.2
SMALLEST_MEAN = 1e-6  # the mean factor at delta = -1, where log(1 + delta) has no value

TARGETED = ("w_i_to_e_up", "w_e_to_e_down", "r_i_up", "r_e_down")
CONTROLS = ("w_up", "w_down", "r_up", "r_down")
OPERATORS = TARGETED + CONTROLS
"""The paper's eight."""

_TARGETS = ("w_e_to_e", "w_i_to_e", "w_e_to_i", "w_i_to_i", "r_e", "r_i", "w", "r")
SCALINGS = tuple(f"{target}_{way}" for target in _TARGETS for way in ("up", "down"))
"""Each pathway's weights, each population's gain, and all of either, up and down."""

Amount = float | Sequence[float]
Dispersion = Annotated[float, Field(ge=0, le=limits.DISPERSION)]


class _Scaling(Settings):
    delta: Range[Annotated[float, Field(ge=-1, le=limits.DELTA)]]
    dispersion: Dispersion

    @property
    def log_sd(self) -> float:
        return math.sqrt(math.log1p(self.dispersion**2))

    def log_mean(self, uniform: np.ndarray) -> np.ndarray:
        mean = np.maximum(1 + _within(self.delta, uniform), SMALLEST_MEAN)
        return np.log(mean) - self.log_sd**2 / 2


class WeightScaling(_Scaling):
    source: Name
    target: Name


class GainScaling(_Scaling):
    population: Name


class Silencing(Settings):
    population: Name
    fraction: Range[Fraction]


class AddedNoise(Settings):
    population: Name
    sigma: Range[NonNegative]


Term = WeightScaling | GainScaling | Silencing | AddedNoise


@dataclasses.dataclass(frozen=True)
class Stress:
    """One or more changes to a circuit. `a + b` applies both, with independent draws."""

    terms: tuple[Term, ...] = ()
    epoch: str | None = None

    def __add__(self, other: "Stress") -> "Stress":
        if self.epoch != other.epoch:
            raise InputError(
                "combined stresses must share one epoch: combine them first, then use `during`."
            )
        return Stress(self.terms + other.terms, self.epoch)

    def during(self, epoch: str) -> "Stress":
        """The same stress, confined to one of the task's epochs, such as `delay`."""
        return Stress(self.terms, epoch)

    def describe(self) -> dict[str, object]:
        terms = [{"kind": type(t).__name__, **t.model_dump(mode="json")} for t in self.terms]
        return {"terms": terms, "epoch": self.epoch}

    def check_fits(self, sign: np.ndarray, cell_type: np.ndarray, epochs: Iterable[str]) -> None:
        """Refuse populations that these units lack, and an epoch that is not among `epochs`."""
        for name in self.populations():
            members(name, sign, cell_type)
        if self.epoch is not None:
            choose(self.epoch, epochs, "epoch")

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


_TYPE = "[a-z][a-z0-9]*"
_NAME = re.compile(
    r"(?:(?P<share>\d*\.?\d+) *\* *)?(?P<name>"
    rf"(?:w(?:_(?P<source>{_TYPE})_to_(?P<target>{_TYPE}))?|r(?:_(?P<gain>{_TYPE}))?)"
    rf"_(?P<way>up|down)|(?P<other>silence|noise)(?:_(?P<population>{_TYPE}))?)"
)


def _parse(name: str) -> tuple[list[re.Match[str]], str | None]:
    operators, _, epoch = str(name).lower().partition("@")
    matches = []
    for part in operators.split("+"):
        match = _NAME.fullmatch(part.strip())
        if match is None:
            choose(part, [*SCALINGS, "silence_e", "silence_i", "silence", "noise"], "operator")
        else:
            matches.append(match)
    return matches, epoch.strip() or None


def spelling(name: str) -> str:
    """An operator's name without capitals or spaces. Refuses one that `named` would."""
    matches, epoch = _parse(name)
    parts = [m["name"] if _share(m) == 1 else f"{_share(m)!r}*{m['name']}" for m in matches]
    return "+".join(parts) + (f"@{epoch}" if epoch else "")


def _share(match: re.Match[str]) -> float:
    share = float(match["share"] or 1)
    if not 0.001 <= share <= 1000:
        raise InputError(f"the multiplier in {match[0]!r} must be from 0.001 to 1000.")
    return share


def largest_magnitude(name: str) -> float:
    """1 for operators that take something away."""
    return min(
        (1 if m["way"] == "down" or m["other"] == "silence" else limits.DELTA) / _share(m)
        for m in _parse(name)[0]
    )


class _Magnitude(Settings):
    delta: Range[float]


def named(name: str, delta: Amount = 0.5, dispersion: float = DISPERSION) -> Stress:
    """An operator by name, at the magnitude `delta`. The name gives the sign.

    Names are `w_SOURCE_to_TARGET_up`, `r_POPULATION_up`, `w_up`, `r_up`, the same with `_down`,
    `silence_POPULATION` (delta is the fraction) and `noise_POPULATION` (delta is the amplitude).
    Join names with `+` to combine them, and end with `@EPOCH` to confine them. `0.5*NAME` takes
    half of `delta`.

    >>> named("w_e_to_e_down", 0.25) == scale_weights("e", "e", delta=-0.25)
    True
    """
    matches, epoch = _parse(name)
    low, high = _Magnitude(delta=delta).delta
    if low < 0:
        raise InputError(
            f"delta is a magnitude of at least 0, since {name!r} gives the sign, not {low:g}."
        )
    if high > (most := largest_magnitude(name)):
        why = ": a signed delta below -1 would flip signs" if most <= 1 else ""
        raise InputError(f"delta of {name!r} must be at most {most:g}, not {high:g}{why}.")
    stress = Stress()
    for match in matches:
        least, most = low * _share(match), high * _share(match)
        signed = (-most + 0.0, -least + 0.0) if match["way"] == "down" else (least, most)
        if match["other"] == "silence":
            stress += silence(match["population"] or "all", fraction=signed)
        elif match["other"] == "noise":
            stress += add_noise(match["population"] or "all", sigma=signed)
        elif match["name"].startswith("r"):
            stress += scale_gain(match["gain"] or "all", delta=signed, dispersion=dispersion)
        else:
            ends = match["source"] or "all", match["target"] or "all"
            stress += scale_weights(*ends, delta=signed, dispersion=dispersion)
    return stress.during(epoch) if epoch else stress


class Factors(NamedTuple):
    """What one stress does on each of some trials. An axis of length 1 stands for every unit.

    The factors of single synapses are too many to store: engines draw them around `log_mean`.
    """

    log_mean: Float32[np.ndarray, "trial term"]
    gain: Float32[np.ndarray, "trial #unit"]
    added_variance: Float32[np.ndarray, "trial #unit"]
    when: Bool[np.ndarray, "trial time"] | None


class Sampler:
    """A stress on one network. Successive draws continue one stream, however they are split."""

    def __init__(self, stress: Stress | None, network: Network, seed: int) -> None:
        if not isinstance(stress, Stress | None):
            raise InputError(
                f"stress must be None or come from stressrnn.stress, such as "
                f"named('w_i_to_e_up', delta=0.5), not {stress!r}."
            )
        self._stress = stress = stress or Stress()
        self._units = {name: network.units(name) for name in stress.populations()}
        self._streams = [
            (seeds.generator(seed, "magnitude", k), seeds.generator(seed, "units", k))
            for k in range(len(stress.terms))
        ]
        scalings = [term for term in stress.terms if isinstance(term, WeightScaling)]
        shape = len(scalings), network.n_units
        self.log_sd = np.array([term.log_sd for term in scalings], np.float32)
        self.sources = np.array([self._units[t.source] for t in scalings], "f4").reshape(shape)
        self.targets = np.array([self._units[t.target] for t in scalings], "f4").reshape(shape)

    def draw(self, n: int, epochs: Mapping[str, Bool[np.ndarray, "trial time"]]) -> Factors:
        log_mean, gain, variance = np.empty((n, 0)), np.ones((n, 1)), np.zeros((n, 1))
        for term, (magnitudes, per_unit) in zip(self._stress.terms, self._streams, strict=True):
            uniform = magnitudes.random((n, 1))
            if isinstance(term, WeightScaling):
                log_mean = np.hstack([log_mean, term.log_mean(uniform)])
                continue
            chosen = self._units[term.population]
            if isinstance(term, AddedNoise):
                variance = variance + chosen * _within(term.sigma, uniform) ** 2
                continue
            factor, size = np.ones((n, len(chosen))), int(chosen.sum())
            if isinstance(term, GainScaling):
                normal = per_unit.standard_normal((n, size))
                factor[:, chosen] = np.exp(term.log_mean(uniform) + term.log_sd * normal)
            else:
                rank = per_unit.random((n, size)).argsort(axis=1)
                factor[:, chosen] = rank >= np.round(size * _within(term.fraction, uniform))
            gain = gain * factor
        epoch = self._stress.epoch
        when = None if epoch is None else epochs[choose(epoch, epochs, "epoch")]
        return Factors(log_mean.astype("f4"), gain.astype("f4"), variance.astype("f4"), when)


def _within(ends: tuple[float, float], uniform: np.ndarray) -> np.ndarray:
    return ends[0] + (ends[1] - ends[0]) * uniform
