"""The settings of a new network, and the drawing of its initial arrays."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
from jaxtyping import Bool, Float, Int
from pydantic import BeforeValidator, Field, model_validator

from stressrnn._util import limits, seeds
from stressrnn._util.errors import InputError
from stressrnn._util.settings import Fraction, Name, NonNegative, Positive, Range, Settings, one_of
from stressrnn.model.equations import ACTIVATIONS
from stressrnn.model.populations import CellTypes, check_type_names, members, pathway

_EVERY_UNIT = "all"


def _by_population(value: Any) -> Any:
    return value if isinstance(value, Mapping) else {_EVERY_UNIT: value}


class Circuit(Settings):
    """What `Network.create` and a study's `[network]` table can set."""

    n_units: int = Field(200, ge=2, le=limits.UNITS)
    """Number of units."""
    e_fraction: float = Field(0.8, gt=0, lt=1)
    """Share of the units that are excitatory."""
    tau_ms: Annotated[dict[Name, Range[Positive]], BeforeValidator(_by_population)] = {
        _EVERY_UNIT: (100.0, 100.0)
    }
    """Time constant: a number, a range drawn per unit, or a table of those by population."""
    noise: NonNegative = 0.02
    """Amplitude of the state noise."""
    spectral_radius: Positive = 1.5
    """Of the initial recurrent matrix."""
    activation: Annotated[str, one_of(ACTIVATIONS, "activation")] = "relu"
    """relu, softplus, tanh or sigmoid."""
    biases: bool = False
    """Whether units and outputs have trained biases."""
    e_types: dict[Name, Positive] = {}
    """Named excitatory cell types, each with its share of the excitatory units."""
    i_types: dict[Name, Positive] = {}
    """Named inhibitory cell types, such as { pv = 0.6, sst = 0.4 }."""
    connectivity: dict[Name, Fraction] = {}
    """Connection probability by pathway, such as { sst_to_sst = 0 }. Elsewhere it is 1."""

    @model_validator(mode="after")
    def _check_populations(self) -> Self:
        sign, cell_type = self.signs_and_types()
        check_type_names(sign, cell_type)
        for name in self.connectivity:
            for population in pathway(name):
                members(population, sign, cell_type)
        covered = np.any([members(name, sign, cell_type) for name in self.tau_ms], axis=0)
        if not covered.all():
            raise InputError("tau_ms: the table leaves some units out. Add an entry for `all`.")
        return self

    def signs_and_types(self) -> tuple[Int[np.ndarray, " unit"], CellTypes]:
        """Each unit's sign and cell type."""
        n_e = round(self.e_fraction * self.n_units)
        if not 0 < n_e < self.n_units:
            raise InputError(
                f"e_fraction {self.e_fraction} of {self.n_units} units leaves a population empty."
            )
        cell_type = _share_out(self.e_types or {"e": 1}, n_e)
        cell_type += _share_out(self.i_types or {"i": 1}, self.n_units - n_e)
        return np.repeat([1, -1], [n_e, self.n_units - n_e]), np.array(cell_type)

    def miniature(self) -> Self:
        """The same kind of circuit with a few units, for asking which engine could run it."""
        untyped: dict[str, Any] = {"e_types": {}, "i_types": {}, "connectivity": {}}
        return self.replace(n_units=10, e_fraction=0.5, tau_ms=max(self.tau_ms.values()), **untyped)

    def draw(
        self, n_inputs: int, n_outputs: int, seed: int, mask: Bool[np.ndarray, "post pre"]
    ) -> dict[str, Any]:
        """The arrays and constants of an untrained network, with synapses only within `mask`."""
        n = self.n_units
        sign, cell_type = self.signs_and_types()
        rng = seeds.generator(seed, "initial weights")
        magnitude = rng.gamma(2.0, 0.5, (n, n))
        w_in = np.maximum(0, rng.normal(0, n**-0.5, (n, n_inputs)))
        w_out = np.maximum(0, rng.normal(0, n**-0.5, (n_outputs, n))) * (sign > 0)
        x0 = rng.normal(0, 0.1, n)

        def broad_first(*populations: str) -> tuple[int, tuple[str, ...]]:
            return -sum(members(name, sign, cell_type).sum() for name in populations), populations

        tau_ms, position = np.empty(n), rng.random(n)
        for name in sorted(self.tau_ms, key=broad_first):
            (low, high), chosen = self.tau_ms[name], members(name, sign, cell_type)
            tau_ms[chosen] = low + (high - low) * position[chosen]
        probability = np.ones((n, n))
        for name in sorted(self.connectivity, key=lambda name: broad_first(*pathway(name))):
            pre, post = (members(population, sign, cell_type) for population in pathway(name))
            probability[np.ix_(post, pre)] = self.connectivity[name]
        mask = mask & (rng.random((n, n)) < probability) & ~np.eye(n, dtype=bool)

        return {
            "w_rec": _balance(magnitude * mask, sign, self.spectral_radius),
            "w_in": w_in,
            "w_out": w_out,
            "x0": x0,
            "sign": sign,
            "cell_type": cell_type,
            "mask": mask,
            "tau_ms": tau_ms,
            "noise": self.noise,
            "activation": self.activation,
            "b_rec": np.zeros(n) if self.biases else None,
            "b_out": np.zeros(n_outputs) if self.biases else None,
        }


def _share_out(shares: Mapping[str, float], n: int) -> list[str]:
    if abs(sum(shares.values()) - 1) > 0.011:
        raise InputError(f"the shares of cell types must add up to 1: {dict(shares)}.")
    names = sorted(shares)  # the order of a table's keys changes nothing
    edges = np.cumsum([0, *(shares[name] for name in names)])
    counts = np.diff(np.round(edges / edges[-1] * n)).astype(int)
    if not counts.all():
        raise InputError(f"cell type {names[counts.argmin()]!r} gets none of {n} units.")
    return np.repeat(names, counts).tolist()


def _balance(
    magnitude: Float[np.ndarray, "post pre"], sign: Int[np.ndarray, " pre"], radius: float
) -> Float[np.ndarray, "post pre"]:
    """Signed weights whose excitation and inhibition cancel on average, at a spectral radius."""
    from_e, from_i = (np.count_nonzero(magnitude[:, sign == s]) for s in (1, -1))
    if not (from_e and from_i):
        raise InputError("the connectivity leaves no excitatory or no inhibitory synapse.")
    weights = magnitude * np.where(sign > 0, 1, -from_e / from_i)
    drawn = np.abs(np.linalg.eigvals(weights)).max()
    if drawn == 0:
        raise InputError("the connectivity has no loop, so no spectral radius can be set.")
    return weights * (radius / drawn)
