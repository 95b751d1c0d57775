"""The evidence for one hypothesis: its likelihood, averaged over networks and magnitudes.

A hypothesis is no change, one candidate, or a pair. The two of a pair each have a magnitude, and
their effects multiply. Over a series of doses the network stays, and magnitudes can only rise.
"""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from stressrnn.screening.likelihood import OFFSET, Likelihood
from stressrnn.screening.reference import RUNAWAY, Reference

TYPICAL_MAGNITUDE = 0.25
"""The prior of a magnitude is log-normal around this, with an SD of 1."""
_ALONE = np.geomspace(0.005, 2, 56)
_IN_A_PAIR = np.array([0.02, 0.05, 0.09, 0.14, 0.2, 0.27, 0.35, 0.44, 0.55, 0.68, 0.88, 1.3])

Grid = Float[np.ndarray, "member first second"]


@dataclasses.dataclass(frozen=True, eq=False)
class Curve:
    """One candidate's predictions along its magnitudes."""

    name: str
    deltas: Float[np.ndarray, " magnitude"]
    prior: Float[np.ndarray, " magnitude"]
    ratios: Float[np.ndarray, "measure member magnitude"]


def curve_of(name: str, reference: Reference, likelihood: Likelihood, in_a_pair: bool) -> Curve:
    simulated, wanted = reference.deltas[name], _IN_A_PAIR if in_a_pair else _ALONE
    deltas = np.unique(np.clip(wanted, simulated.min(), simulated.max()))
    logs = np.log(np.maximum(deltas, _ALONE[0]) / TYPICAL_MAGNITUDE)
    prior = np.exp(-(logs**2) / 2) * (np.gradient(logs) if len(logs) > 1 else 1)
    ratios = likelihood.changes.predicted(reference, name, deltas)
    return Curve(name, deltas, prior / prior.sum(), ratios)


class Hypothesis:
    def __init__(
        self, curves: Sequence[Curve], reference: Reference, likelihood: Likelihood
    ) -> None:
        self.curves, self._reference, self._likelihood = curves, reference, likelihood
        shape = len(likelihood.changes.measures), len(reference.weights), 1
        nothing = Curve("", np.zeros(1), np.ones(1), np.ones(shape, np.float32))
        self._first, self._second, *_ = *curves, nothing, nothing
        self._prior = np.outer(self._first.prior, self._second.prior)

        ratios = self.ratios()
        viable = self._viable(ratios)
        self.n_networks = int(viable.any(axis=(1, 2)).sum())
        likelihoods, distances = self._judged(ratios, viable)
        # The animal is known to have survived, so networks that ran away leave the prior.
        possible = self._rising([viable] * len(likelihoods))[-1].sum()
        reached = self._rising(likelihoods)[-1]
        self.evidence = float(reached.sum() / possible) if possible else 0.0
        self._by_magnitude = reached.sum(axis=(0, 2)), reached.sum(axis=(0, 1))
        least = functools.reduce(lambda before, now: _least_so_far(before) + now, distances)
        self.misfits = least.min(axis=(0, 2)) / len(distances)
        """The least at each magnitude of the first candidate, at the highest dose."""
        self.misfit = float(self.misfits.min())
        self.p = float(likelihood.p(self.misfit))

    def ratios(self) -> Float[np.ndarray, "measure member first second"]:
        return self._first.ratios[:, :, :, None] * self._second.ratios[:, :, None, :]

    def posterior(self) -> list[Grid]:
        """Over networks and magnitudes, at each dose."""
        ratios = self.ratios()
        likelihoods, _ = self._judged(ratios, self._viable(ratios))
        from_below, from_above, joint = self._rising(likelihoods), np.ones(1), []
        for below, likelihood in zip(from_below[::-1], likelihoods[::-1], strict=True):
            joint.append(below * from_above)
            here = from_above * likelihood * self._prior
            from_above = _sum_so_far(here[:, ::-1, ::-1])[:, ::-1, ::-1]
        return [each / each.sum() for each in joint[::-1]]

    def magnitudes(self, part: int) -> Float[np.ndarray, " 3"]:
        """The median and the 95% interval, at the highest dose."""
        return quantiles(self.curves[part].deltas, self._by_magnitude[part])

    def draws(self, names: list[str], n: int) -> Float[np.ndarray, "draw measure"]:
        """Ratios of any measures of the reference, spread evenly over the posterior."""
        posterior = self.posterior()[-1]
        picked = np.searchsorted(np.cumsum(posterior), (np.arange(n) + 0.5) / n)
        member, *places = np.unravel_index(picked, posterior.shape)
        logs = np.zeros((n, len(names)))
        for curve, place in zip(self.curves, places, strict=False):
            logs += self._reference.at(curve.name, curve.deltas, names)[member, place]
        return np.exp(logs)

    def _viable(self, ratios: Any) -> Bool[np.ndarray, "member first second"]:
        """Two changes can run away together where neither does alone."""
        return ratios.max(axis=0) < (RUNAWAY if len(self.curves) > 1 else np.inf)

    def _judged(self, ratios: Any, viable: Any) -> tuple[list[Grid], list[Grid]]:
        z, weight = np.log(ratios + np.float32(OFFSET)), self._likelihood.weight_of_a_dose
        likelihoods, distances = [], []
        for dose in self._likelihood.doses:
            log_likelihood, distance = dose.judge(z)
            likelihoods.append(np.where(viable, np.exp(weight * log_likelihood, dtype=float), 0))
            distances.append(np.where(viable, distance, np.inf))
        return likelihoods, distances

    def _rising(self, likelihoods: Sequence[Any]) -> list[Grid]:
        """At each dose, the weight of all rising series of magnitudes that end at each point."""
        so_far = [self._reference.weights[:, None, None] * self._prior * likelihoods[0]]
        for likelihood in likelihoods[1:]:
            so_far.append(_sum_so_far(so_far[-1]) * self._prior * likelihood)
        return so_far


def _sum_so_far(grid: Grid) -> Grid:
    return grid.cumsum(axis=1).cumsum(axis=2)


def _least_so_far(grid: Grid) -> Grid:
    return np.minimum.accumulate(np.minimum.accumulate(grid, axis=1), axis=2)


def quantiles(
    values: Float[np.ndarray, " point"], weights: Float[np.ndarray, " point"]
) -> Float[np.ndarray, " 3"]:
    """The median, and the ends of the middle 95%."""
    order = np.argsort(values[weights > 0])
    values, weights = values[weights > 0][order], weights[weights > 0][order]
    below = (np.cumsum(weights) - weights / 2) / weights.sum()
    return np.interp([0.5, 0.025, 0.975], below, values)
