"""The settings of a new network, and the drawing of its initial arrays."""

from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int
from pydantic import BeforeValidator, Field, model_validator

from stressrnn._util import limits, seeds
from stressrnn._util.errors import InputError
from stressrnn._util.settings import (
    Fraction,
    Many,
    Name,
    NonNegative,
    Positive,
    Range,
    Settings,
    one_of,
)
from stressrnn.model import short_term
from stressrnn.model.equations import ACTIVATIONS, UPDATE_RULES
from stressrnn.model.populations import CellTypes, check_type_names, members, pathway

_EVERY_UNIT = "all"
Matrix = Float[np.ndarray, "post pre"]


def _by_population(value: Any) -> Any:
    return value if isinstance(value, Mapping) else {_EVERY_UNIT: value}


class Masks(NamedTuple):
    """Where a caller allows weights."""

    rec: Bool[np.ndarray, "unit unit"]
    inp: Bool[np.ndarray, "unit input"]
    out: Bool[np.ndarray, "output unit"]


def check_dynamics(activation: str, update_rule: str, has_short_term: bool) -> None:
    if update_rule == "rectified" and activation != "relu":
        raise InputError(f"the update rule `rectified` is for relu units, not {activation}.")
    if has_short_term and activation == "tanh":
        raise InputError("short-term plasticity cannot go with the negative rates of tanh units.")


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
    update_rule: Annotated[str, one_of(UPDATE_RULES, "update rule")] = "voltage"
    """voltage, rate or rectified: where in a step the activation stands."""
    biases: bool = False
    """Whether units and outputs have trained biases."""
    short_term_plasticity: Annotated[
        dict[Name, short_term.SynapseOrName], BeforeValidator(short_term.by_population)
    ] = {}
    """facilitating, depressing, or release, facilitation_ms and depression_ms; or by population."""
    e_types: dict[Name, Positive] = {}
    """Named excitatory cell types, each with its share of the excitatory units."""
    i_types: dict[Name, Positive] = {}
    """Named inhibitory cell types, such as { pv = 0.6, sst = 0.4 }."""
    connectivity: dict[Name, Fraction] = {}
    """Connection probability by pathway, such as { sst_to_sst = 0 }. Elsewhere it is 1."""
    self_connections: bool = False
    """Whether a unit may have a synapse onto itself."""
    input_to: Many[Name] = (_EVERY_UNIT,)
    """The populations that get the task's input."""
    output_from: Many[Name] = ("e",)
    """The populations that are read out."""

    @model_validator(mode="after")
    def _check_populations(self) -> Self:
        sign, cell_type = self.signs_and_types()
        check_type_names(sign, cell_type)
        for name in self.connectivity:
            for population in pathway(name):
                members(population, sign, cell_type)
        for population in (*self.input_to, *self.output_from, *self.short_term_plasticity):
            members(population, sign, cell_type)
        check_dynamics(self.activation, self.update_rule, bool(self.short_term_plasticity))
        covered = np.any([members(name, sign, cell_type) for name in self.tau_ms], axis=0)
        if not covered.all():
            raise InputError("tau_ms: the table leaves some units out. Add an entry for `all`.")
        return self

    def identity(self) -> dict[str, Any]:
        """Networks that were stored with one balance for all units have other names."""
        return super().identity() | ({"balance": "by cell type"} if self.connectivity else {})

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
        plain = {"e_types", "i_types", "connectivity", "input_to", "output_from"}
        settings = {key: value for key, value in self if key not in plain}
        settings |= {"n_units": 10, "e_fraction": 0.5, "tau_ms": max(self.tau_ms.values())}
        settings["short_term_plasticity"] = "static" if self.short_term_plasticity else {}
        return type(self)(**settings)

    def draw(self, seed: int, allowed: Masks) -> dict[str, Any]:
        """The arrays and constants of an untrained network."""
        n = self.n_units
        sign, cell_type = self.signs_and_types()
        rng = seeds.generator(seed, "initial weights")
        magnitude = rng.gamma(2.0, 0.5, (n, n))
        w_in = np.maximum(0, rng.normal(0, n**-0.5, allowed.inp.shape))
        w_out = np.maximum(0, rng.normal(0, n**-0.5, allowed.out.shape)) * sign
        x0 = rng.normal(0, 0.1, n)

        def units(*populations: str) -> Bool[np.ndarray, " unit"]:
            return np.any([members(name, sign, cell_type) for name in populations], axis=0)

        def broad_first(*populations: str) -> tuple[int, tuple[str, ...]]:
            return -sum(units(name).sum() for name in populations), populations

        tau_ms, position = np.empty(n), rng.random(n)
        for name in sorted(self.tau_ms, key=broad_first):
            (low, high), chosen = self.tau_ms[name], units(name)
            tau_ms[chosen] = low + (high - low) * position[chosen]

        probability = np.ones((n, n))
        for name in sorted(self.connectivity, key=lambda name: broad_first(*pathway(name))):
            pre, post = map(units, pathway(name))
            probability[np.ix_(post, pre)] = self.connectivity[name]
        pairs = ~np.eye(n, dtype=bool) | self.self_connections
        mask = allowed.rec & (rng.random((n, n)) < probability) & pairs
        uneven = cell_type if (mask != pairs).any() else None
        w_rec = _at_radius(_balanced(magnitude * mask, sign, uneven), self.spectral_radius)

        synapses: dict[str, Any] = {}
        if self.short_term_plasticity:
            synapses = {key: np.full(n, value) for key, value in short_term.KINDS["static"]}
            for name in sorted(self.short_term_plasticity, key=broad_first):
                for key, value in self.short_term_plasticity[name]:
                    synapses[key][units(name)] = value
            w_rec /= synapses["release"]  # so that the balance and the radius hold at rest

        mask_in = allowed.inp & units(*self.input_to)[:, None]
        mask_out = allowed.out & units(*self.output_from)
        if not mask_in.any():
            raise InputError("mask_in and input_to together leave no unit with any input.")
        if not mask_out.any(axis=1).all():
            raise InputError("mask_out and output_from together leave an output with no unit.")
        state_is_a_rate = self.update_rule != "voltage" and self.activation != "tanh"
        return synapses | {
            "w_rec": w_rec,
            "w_in": np.where(mask_in, w_in, 0),
            "w_out": np.where(mask_out, w_out, 0),
            "x0": np.abs(x0) if state_is_a_rate else x0,
            "sign": sign,
            "cell_type": cell_type,
            "mask": mask,
            "mask_in": None if mask_in.all() else mask_in,
            "mask_out": None if (mask_out == (sign > 0)).all() else mask_out,
            "tau_ms": tau_ms,
            "noise": self.noise,
            "activation": self.activation,
            "update_rule": self.update_rule,
            "b_rec": np.zeros(n) if self.biases else None,
            "b_out": np.zeros(len(w_out)) if self.biases else None,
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


def _balanced(
    magnitude: Matrix, sign: Int[np.ndarray, " pre"], cell_type: CellTypes | None
) -> Matrix:
    """Signed weights whose excitation and inhibition cancel on average.

    With `cell_type`, they cancel within each type that receives both.
    """
    from_e, from_i = (np.count_nonzero(magnitude[:, sign == s]) for s in (1, -1))
    if not (from_e and from_i):
        raise InputError("the connectivity leaves no excitatory or no inhibitory synapse.")
    inhibition = np.full(len(sign), from_e / from_i)
    for name in () if cell_type is None else np.unique(cell_type):
        targets = cell_type == name
        excited, inhibited = (magnitude[np.ix_(targets, sign == s)].sum() for s in (1, -1))
        if excited and inhibited:
            inhibition[targets] = excited / inhibited
    return magnitude * np.where(sign > 0, 1, -inhibition[:, None])


def _at_radius(weights: Matrix, radius: float) -> Matrix:
    drawn = np.abs(np.linalg.eigvals(weights)).max()
    if drawn == 0:
        raise InputError("the connectivity has no loop, so no spectral radius can be set.")
    return weights * (radius / drawn)
