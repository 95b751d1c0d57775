"""A stress: one or more operators that act together."""

import dataclasses
import itertools
from collections.abc import Collection

import numpy as np
from jaxtyping import Bool, Real

from stressrnn._util import limits
from stressrnn._util.errors import InputError, choose
from stressrnn.model.populations import CellTypes, members
from stressrnn.stress import timing
from stressrnn.stress.operator import Effect, Operator, Units


@dataclasses.dataclass(frozen=True, repr=False)
class Stress:
    """One or more changes to a circuit. `print` it to have them in words.

    `a + b` applies both, and each keeps its own timing. Their draws are independent, unless they
    are lasting ones of the same kind and target.

    Example:
        >>> print(sr.stress.named("silence_e", 0.1) + sr.stress.named("noise_i@delay", 0.2))
        10% of E units silenced; noise of amplitude 0.2 added to I units during delay
    """

    terms: tuple[Operator, ...] = ()

    def __post_init__(self) -> None:
        limits.count(len(self.epochs), "the number of epochs in a stress", limits.TIMED_EPOCHS, 0)
        removals = [t for t in self.terms if t.lasting and t.takes_a_share]
        for a, b in itertools.combinations(removals, 2):
            if (a.target_of_chance(), a.epoch) == (b.target_of_chance(), b.epoch):
                raise InputError(
                    f"two lasting parts would take the same targets twice: {a.in_words()}, and "
                    f"{b.in_words()}. For a second hit, give one part a larger fraction."
                )

    def __add__(self, other: "Stress | Operator") -> "Stress":
        return Stress(self.terms + checked_stress(other).terms)

    def __radd__(self, other: Operator) -> "Stress":
        return checked_stress(other) + self

    def __str__(self) -> str:
        return "; ".join(map(_in_words, self.terms)) or "no stress"

    def __repr__(self) -> str:
        return f"Stress({self})"

    def during(self, epoch: str | None) -> "Stress":
        """Confine all of the stress to one part of each trial.

        Args:
            epoch: An epoch of the task, a window such as `400-900ms`, or None for the whole trial.

        Returns:
            The confined stress.

        Example:
            >>> sr.stress.named("w_up").during("delay") == sr.stress.named("w_up@delay")
            True
        """
        return Stress(tuple(term.replace(epoch=epoch) for term in self.terms))

    def check_fits(
        self, sign: Real[np.ndarray, " unit"], cell_type: CellTypes, epochs: Collection[str]
    ) -> None:
        """Refuse the stress if it names a population or an epoch that is not there.

        Args:
            sign: A network's `sign`.
            cell_type: Its `cell_type`.
            epochs: The names of a task's epochs.

        Example:
            >>> sr.stress.named("r_i_up@delay").check_fits(net.sign, net.cell_type, ["delay"])
        """
        self.effects_on_no_trial(lambda name: members(name, sign, cell_type))
        for epoch in self.epochs:
            if epoch in epochs or not timing.window(epoch):
                choose(epoch, epochs, "epoch")

    @property
    def epochs(self) -> list[str]:
        return sorted({term.epoch for term in self.terms if term.epoch})

    def effects_on_no_trial(self, units: Units) -> list[Effect]:
        rng = np.random.default_rng(0)
        return [term.draw(units, np.empty((0, 1)), rng) for term in self.terms]

    def features(self) -> set[str]:
        # What an engine must support to apply it: the parts of `Effect` that it fills in.
        features = {"timing"} if self.epochs else set()
        for effect in self.effects_on_no_trial(_any_population):
            features |= {name for name, value in effect._asdict().items() if value is not None}
        return {f"stress on {feature}" for feature in features}

    def as_record(self) -> dict[str, object]:
        terms = [
            {"kind": type(term).__name__}
            | term.model_dump(mode="json", exclude_none=True, exclude={"lasting"})
            | ({"lasting": True} if term.lasting else {})
            for term in self.terms
        ]
        shared = {term.epoch for term in self.terms}
        return {"terms": terms, "epoch": shared.pop() if len(shared) == 1 else None}


def _in_words(term: Operator) -> str:
    words = f"{term.in_words()} during {term.epoch}" if term.epoch else term.in_words()
    made_lasting = term.lasting and not type(term).model_fields["lasting"].default
    return f"{words}, drawn once for the network" if made_lasting else words


def _any_population(name: str) -> Bool[np.ndarray, " unit"]:
    return np.ones(1, bool)


def checked_stress(given: object) -> Stress:
    """A caller's `stress` argument, in which None is no stress."""
    if isinstance(given, Operator):
        return Stress((given,))
    if isinstance(given, type) and issubclass(given, Operator):
        raise InputError(f"give the operator a magnitude, as in {given.__name__}(delta=0.3).")
    if not isinstance(given, Stress | None):
        raise InputError(
            "stress must be None or come from stressrnn.stress, such as "
            f"named('w_i_to_e_up', delta=0.5), not {given!r}."
        )
    return given or Stress()
