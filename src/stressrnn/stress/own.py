"""Operators that users write: one function of a network and a magnitude, for one trial."""

import dataclasses
import inspect
import re
from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np
from jaxtyping import Float, Integer
from numpy.typing import ArrayLike

from stressrnn._util import files, limits
from stressrnn._util.arrays import flags, numbers
from stressrnn._util.errors import InputError, place
from stressrnn._util.settings import NonNegative, Range
from stressrnn.model.network import Network
from stressrnn.stress import registry
from stressrnn.stress.combined import Stress
from stressrnn.stress.operator import (
    Effect,
    Interval,
    Operator,
    PerTrial,
    PerUnit,
    SynapticFactors,
    Units,
    amount_in_words,
    within,
)
from stressrnn.stress.removal import places_in_line

Matrix = Float[np.ndarray, "post pre"]
SAME_SYNAPSES = (
    "it must pick the same synapses on every trial, whatever its magnitude, and vary only "
    "synapse_factor or pruned_fraction. If it picks them by chance, make it lasting."
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Change:
    """What an operator of your own does on one trial. Give only the parts that it changes.

    The first seven are one number for all units, or an array with one for each.

    Attributes:
        gain: Multiplies what each unit sends.
        current: Is added to what each unit receives.
        input_gain: Multiplies the task's input to each unit.
        excitability: Multiplies all that each unit receives.
        tau_factor: Multiplies each unit's time constant.
        release_factor: Multiplies its release probability, under short-term plasticity.
        noise: The amplitude of added state noise.
        synapses: True for the synapses to scale, (post, pre).
        synapse_factor: The number that multiplies those.
        pruning_order: A number for each synapse, (post, pre), with NaN for those to spare.
        pruned_fraction: The share of the others to remove, from the lowest number up.

    Example:
        >>> sr.stress.Change(current=-0.1 * net.units("e")).gain is None
        True
    """

    gain: ArrayLike | None = None
    current: ArrayLike | None = None
    input_gain: ArrayLike | None = None
    excitability: ArrayLike | None = None
    tau_factor: ArrayLike | None = None
    release_factor: ArrayLike | None = None
    noise: ArrayLike | None = None
    synapses: ArrayLike | None = None
    synapse_factor: float | None = None
    pruning_order: ArrayLike | None = None
    pruned_fraction: float | None = None

    def __post_init__(self) -> None:
        for which, amount in (("synapses", "synapse_factor"), ("pruning_order", "pruned_fraction")):
            if (getattr(self, which) is None) != (getattr(self, amount) is None):
                raise InputError(f"a Change needs both {which} and {amount}, or neither.")
        if self.synapses is not None and self.pruning_order is not None:
            raise InputError("a Change can scale synapses or prune them. For both, add operators.")


_FACTORS = ("gain", "input_gain", "excitability", "tau_factor", "release_factor")


class OwnOperator(Operator):
    """The base of an operator of your own. Write `change`, and declare any settings with types.

    Attributes:
        delta: The magnitude. A range is drawn for each trial.
        max_delta: The largest magnitude that it takes. By default 1; or write `max_delta = 2`.

    Example:
        >>> class WeakInputs(sr.stress.OwnOperator):
        ...     def change(self, network, delta, rng):
        ...         return sr.stress.Change(input_gain=1 - delta * network.units("e"))
        >>> print(sr.stress.named(WeakInputs, 0.2))
        weak inputs at 0.2
    """

    max_delta: ClassVar[float] = 1

    delta: Range[NonNegative] = (0.5, 0.5)

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name in {"max_delta", "epoch", "lasting"} & inspect.get_annotations(cls).keys():
            if "ClassVar" not in str(inspect.get_annotations(cls)[name]):
                advice = "Write max_delta = 2, with no type" if name == "max_delta" else "Rename it"
                raise InputError(f"{cls.__name__}: {name} cannot be a setting of yours. {advice}.")
        registry.define(cls)

    def __init__(self, /, **settings: Any) -> None:
        super().__init__(**settings)
        name, most = type(self).__name__, min(self.max_delta, limits.DELTA)
        if self.delta[1] > most:
            raise InputError(f"delta of {name} must be at most its max_delta of {most:g}.")
        if type(self).change is OwnOperator.change:
            raise InputError(f"{name} must define change(self, network, delta, rng).")

    def change(self, network: Network, delta: float, rng: np.random.Generator) -> Change:
        """Say what the operator does on one trial.

        Args:
            network: The network that it acts on. In training, that is the one before training.
            delta: This trial's magnitude.
            rng: The source of all chance. If the operator is lasting, each trial gets the same.

        Returns:
            A `Change`.

        Example:
            >>> class Tonic(sr.stress.OwnOperator):
            ...     def change(self, network, delta, rng):
            ...         return sr.stress.Change(current=-delta)
            >>> Tonic().change(net, 0.1, np.random.default_rng(0)).current
            -0.1
        """
        raise NotImplementedError

    def __add__(self, other: Stress | Operator) -> Stress:
        return Stress((self,)) + other

    def during(self, epoch: str | None) -> Stress:
        """As `Stress.during`."""
        return Stress((self,)).during(epoch)

    @classmethod
    def from_name(cls, words: dict[str, str], delta: Interval, dispersion: float) -> Self:
        return cls(delta=delta)

    @classmethod
    def largest_delta(cls, words: dict[str, str]) -> float:
        return cls.max_delta

    def in_words(self) -> str:
        own = [f"{k} = {v}" for k, v in self if k not in OwnOperator.model_fields]
        settings = f" ({', '.join(own)})" if own else ""
        return f"{name_in_words(type(self).__name__)} at {amount_in_words(self.delta)}{settings}"

    def __str__(self) -> str:
        return str(Stress((self,)))

    def draw(self, units: Units, position: PerTrial, rng: np.random.Generator) -> Effect:
        """What it does is known only for a whole network: see `effect_on`."""
        return Effect()


def name_in_words(class_name: str) -> str:
    """`TonicGABA` is "tonic GABA"."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\WA-Z_]+", class_name)
    return " ".join(word if word.isupper() else word.lower() for word in words)


def effect_on(
    network: Network, operator: OwnOperator, position: PerTrial, rng: np.random.Generator
) -> Effect:
    """The operator's changes on some trials, checked and stacked."""
    deltas, start = within(operator.delta, position)[:, 0].tolist(), rng.bit_generator.state

    def change_at(delta: float, rewind: bool) -> Change:
        if rewind:
            rng.bit_generator.state = start
        change = operator.change(network, delta, rng)
        if not isinstance(change, Change):
            raise InputError(f"it must return a sr.stress.Change, not {change!r:.60}.")
        return change

    with place(f"{type(operator).__name__}.change"):
        first, again = (change_at(deltas[0], rewind=True) for _ in range(2))
        if not all(map(_same, vars(first).values(), vars(again).values())):
            raise InputError(
                "it gives another change for the same seed, so no result would repeat. Take all "
                "chance from `rng`, and none from np.random or random."
            )
        by_chance = not operator.lasting and rng.bit_generator.state != start
        varies = by_chance or operator.delta[0] != operator.delta[1]
        stack = _Stack(network, first)
        for delta in deltas[1:] if varies else ():
            stack.add(change_at(delta, rewind=operator.lasting))
        return stack.effect(varies)


def among(stresses: Iterable[Stress | None]) -> list[OwnOperator]:
    terms = (term for stress in stresses if stress for term in stress.terms)
    return [term for term in terms if isinstance(term, OwnOperator)]


def fingerprint(operator: OwnOperator, network: Network) -> str:
    """A hash of what it does, which changes even where the cause lies outside its own code."""
    effect = effect_on(network, operator, np.linspace(0, 1, 4)[:, None], np.random.default_rng(0))
    arrays: list[Any] = [0 if part is None else part for part in effect._replace(synapses=None)]
    if (block := effect.synapses) and block.lasting:
        arrays += [block.log_sd, block.cutoff, block.lasting(network.mask.T)]
    with np.errstate(over="ignore"):  # rounded, since the last digits differ between CPUs
        return files.sha256(b"".join(np.float16(array).tobytes() for array in arrays))[:16]


def _same(first: Any, second: Any) -> bool:
    if first is None or second is None:
        return first is second
    return np.array_equal(first, second) or np.array_equal(first, second, equal_nan=True)


class _Stack:
    """Changes of successive trials. Only the first one's matrix is kept."""

    def __init__(self, network: Network, first: Change) -> None:
        self._network, self._first = network, first
        self._rows: dict[str, list[Any]] = {name: [] for name in (*_FACTORS, "current", "noise")}
        self._amounts: list[Any] = []
        self.add(first)

    def add(self, change: Change) -> None:
        for name, rows in self._rows.items():
            value = getattr(change, name)
            rows.append(None if value is None else np.array(value))
        for name in ("synapses", "pruning_order"):
            if not _same(getattr(change, name), getattr(self._first, name)):
                raise InputError(SAME_SYNAPSES)
        scales = change.synapses is not None
        self._amounts.append(change.synapse_factor if scales else change.pruned_fraction)

    def effect(self, varies: bool) -> Effect:
        by_unit: dict[str, Any] = {name: self._by_unit(name) for name in self._rows}
        noise = by_unit.pop("noise")
        variance = None if noise is None else noise**2
        return Effect(synapses=self._synapses(varies), added_variance=variance, **by_unit)

    def _by_unit(self, name: str) -> PerUnit | None:
        rows, n = self._rows[name], self._network.n_units
        if all(row is None for row in rows):
            return None
        values = np.full((len(rows), n), float(name in _FACTORS))
        for k, row in enumerate(rows):
            if row is not None and row.shape not in ((), (n,)):
                raise InputError(
                    f"{name} must be one number, or one for each of {n} units, not an array of "
                    f"shape {row.shape}."
                )
            if row is not None:
                values[k] = row
        numbers(values, name, values.shape)
        if name != "current" and values.min() < 0:
            raise InputError(f"{name} cannot be negative, but reaches {values.min():g}.")
        return values

    def _synapses(self, varies: bool) -> SynapticFactors | None:
        first, shape = self._first, self._network.mask.shape
        if first.synapses is None and first.pruning_order is None:
            return None
        name = "pruned_fraction" if first.synapses is None else "synapse_factor"
        if any(map(np.ndim, self._amounts)):
            raise InputError(f"{name} must be one number, for all the chosen synapses.")
        amount = numbers(self._amounts, name, (None,))[:, None].astype(float)
        if amount.min() < 0 or (name == "pruned_fraction" and amount.max() > 1):
            raise InputError(f"{name} cannot be {amount.flat[np.abs(amount - 0.5).argmax()]:g}.")
        if first.synapses is not None:
            chosen = flags(first.synapses, "synapses (post, pre)", shape)
            z = -1.0 * chosen  # so the factor is exp(-log_sd) on those, and a cutoff removes them
            log_sd = -np.log(np.where(amount > 0, amount, 1))
            cutoff = np.where(amount > 0, -np.inf, -0.5)
        else:
            order = np.asarray(first.pruning_order, float)
            numbers(np.isnan(order), "pruning_order (post, pre)", shape)
            chosen = ~np.isnan(order) & self._network.mask
            z, log_sd, cutoff = places_in_line(chosen, _ranks(order[chosen])), 0 * amount, amount
        return SynapticFactors(
            sources=chosen.sum(axis=0) > 0,
            targets=chosen.sum(axis=1) > 0,
            log_mean=0 * amount,
            log_sd=log_sd,
            lasting=lambda possible: z.T,
            cutoff=cutoff,
            varies=varies,
        )


def _ranks(order: Float[np.ndarray, " synapse"]) -> Integer[np.ndarray, " synapse"]:
    """Ties are broken at random, or the first units would lose all their synapses."""
    ties = np.random.default_rng(0).random(len(order))
    return np.lexsort((ties, order)).argsort()
