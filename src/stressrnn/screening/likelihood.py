"""How near a prediction lies to the changes that were measured.

Changes are compared as z = log(ratio + 0.5), where the ratio is treated over control. The 0.5 keeps
a fall to zero finite. Around each prediction the data are a Student t, as wide as their own errors
plus an allowance for the model being wrong. That allowance grows with the size of the change.
"""

import dataclasses
from typing import Any

import numpy as np
import scipy  # which loads scipy.stats, a slow import, only when it is used
from jaxtyping import Float

from stressrnn.screening import measures
from stressrnn.screening.reference import Reference

OFFSET = 0.5
UNCHANGED = float(np.log(1 + OFFSET))
FREEDOM = 5
LEAST_P = 0.002
"""A prediction fits if data as far from it have at least this chance."""
SMALLEST_PERCENT = 5.0
"""A measure has gone up or down once it has moved this far."""
USUAL_CV = 0.2
"""How much animals are taken to vary, where the data do not say."""

# The allowance, as SDs of z. All but the first are shares of a change.
_LEAST = 0.01
_OF_THE_TYPICAL_CHANGE = 0.02
_OF_ITS_OWN_CHANGE, _IF_INHIBITORY = 0.02, 0.12  # interneurons are a mixture of types
_IN_COMMON = 0.2  # of the typical change: an error in a rate is one in all that those cells send
_OF_BEHAVIOUR, _LEAST_OF_BEHAVIOUR = 0.4, 0.05

_A_LARGE_CHANGE, _CLEAR_ERRORS, _LEAST_SHOWN = 0.25, 4, 0.2
_SHARED_BETWEEN_DOSES = 0.5  # a model that is wrong at one dose is wrong at the next
_ANY_CHANGE = 0.6  # the scale of z, if none of the candidates is true
_EDGE_OF_A_DIRECTION, _A_WRONG_DIRECTION = 0.01, 0.002

Predicted = Float[np.ndarray, "measure *points"]


def to_z(ratio: Any) -> Any:
    return np.log(np.maximum(ratio, -0.8 * OFFSET) + OFFSET)


def to_percent(ratio: Any) -> Any:
    return 100 * (ratio - 1)


@dataclasses.dataclass(frozen=True, eq=False)
class Changes:
    """What was measured, at each of some rising doses. One treatment is one dose."""

    measures: list[str]
    ratios: Float[np.ndarray, "dose measure"]
    """NaN where there is no number."""
    covariance: Float[np.ndarray, "dose measure measure"]
    doses: list[str] = dataclasses.field(default_factory=lambda: ["treated"])
    directions: dict[str, int] = dataclasses.field(default_factory=dict)
    """+1 or -1, for measures that have no number."""
    lateness: dict[str, float] = dataclasses.field(default_factory=dict)
    """For each accuracy, where its delay lies from the shortest (0) to the longest (1)."""
    shared_error: float = 0
    """The typical correlation between the errors of two doses, which have one control."""
    animal_cv: float = USUAL_CV
    """How much animals vary, as a share of their mean."""

    def needs(self) -> list[str]:
        """The measures of a reference that these are compared with."""
        return [m for name in self.measures for m in self._sources(name)]

    def predicted(
        self, reference: Reference, candidate: str, deltas: Float[np.ndarray, " magnitude"]
    ) -> Float[np.ndarray, "measure member magnitude"]:
        """As ratios."""
        logs = []
        for name in self.measures:
            sources = reference.at(candidate, deltas, self._sources(name))
            late = self.lateness.get(name, 0)
            logs.append(sources[..., 0] + late * (sources[..., -1] - sources[..., 0]))
        return np.exp(np.array(logs, np.float32))

    def _sources(self, name: str) -> list[str]:
        return list(measures.ACCURACIES) if name in self.lateness else [name]


def allowance(measure: str, z: Any, typical: float) -> tuple[Any, Any]:
    """The SDs by which a brain may differ from a network: alone, and in common.

    The second is shared by the measures of the same cells. `typical` is the size of all changes.
    """
    source, change = measures.source_of(measure), z - UNCHANGED
    if measures.is_behaviour(measure):
        return np.hypot(_LEAST_OF_BEHAVIOUR, _OF_BEHAVIOUR * np.hypot(change, typical / 2)), 0 * z
    share = _IF_INHIBITORY if source in ("i", "pv", "sst") else _OF_ITS_OWN_CHANGE
    alone = np.hypot(_LEAST, np.hypot(share * change, _OF_THE_TYPICAL_CHANGE * typical))
    sensitivity = np.maximum(1 - OFFSET / np.exp(z), 0) * (1 + OFFSET)  # 1 where nothing changed
    return alone, _IN_COMMON * typical * sensitivity * bool(source)


class AtOneDose:
    def __init__(self, changes: Changes, dose: int) -> None:
        ratios = changes.ratios[dose]
        self.known = np.flatnonzero(~np.isnan(ratios))
        self.z, self.n = to_z(ratios[self.known]), len(self.known)
        self.typical = float(np.sqrt(np.sum((self.z - UNCHANGED) ** 2) / max(self.n, 1)))
        names = [changes.measures[k] for k in self.known]
        sds = [allowance(name, z, self.typical) for name, z in zip(names, self.z, strict=True)]
        alone, in_common = np.reshape(sds, (-1, 2)).T
        sources = np.array([measures.source_of(name) for name in names])
        same_cells = sources[:, None] == sources
        self.allowance = np.diag(alone**2) + same_cells * np.outer(in_common, in_common)
        slope = 1 / np.maximum(np.exp(self.z), OFFSET)
        errors = changes.covariance[dose][np.ix_(self.known, self.known)] * np.outer(slope, slope)
        self._scale = errors * (FREEDOM - 2) / FREEDOM + self.allowance  # a t of that variance
        self._whiten = np.linalg.inv(np.linalg.cholesky(self._scale)).astype(np.float32)
        # No allowance lets a prediction stand still, or go the other way, against a clear change.
        size = np.abs(self.z - UNCHANGED)
        is_large = size >= min(size.max(initial=0), _A_LARGE_CHANGE)
        is_large &= size > to_z(1 + SMALLEST_PERCENT / 100) - UNCHANGED
        self._clear = np.flatnonzero(is_large & (size > _CLEAR_ERRORS * np.sqrt(errors.diagonal())))
        self._directions = {changes.measures.index(k): v for k, v in changes.directions.items()}

    def judge(
        self, z: Predicted
    ) -> tuple[Float[np.ndarray, "*points"], Float[np.ndarray, "*points"]]:
        """The log likelihood of each prediction, up to a constant, and its squared distance."""
        gap = z[self.known].reshape(self.n, z[0].size) - self.z.astype(np.float32)[:, None]
        white = self._whiten @ gap
        distance = np.einsum("mp,mp->p", white, white).reshape(z.shape[1:])
        log_likelihood = self._log_t(distance)
        for k in self._clear.tolist():
            shown = (z[self.known[k]] - UNCHANGED) / (self.z[k] - UNCHANGED)
            distance = np.where(shown >= _LEAST_SHOWN, distance, np.inf)
        for k, way in self._directions.items():
            beyond = way * (z[k] - to_z(1 + way * SMALLEST_PERCENT / 100))
            shows_it = scipy.special.ndtr(beyond / _EDGE_OF_A_DIRECTION)
            log_likelihood = log_likelihood + np.log(shows_it + _A_WRONG_DIRECTION)
            distance = np.where(beyond >= 0, distance, np.inf)
        return log_likelihood, distance

    def log_likelihood_of_any_change(self) -> float:
        """With the same constant left out."""
        wide, gap = self._scale + _ANY_CHANGE**2 * np.eye(self.n), self.z - UNCHANGED
        narrower = np.linalg.slogdet(self._scale)[1] - np.linalg.slogdet(wide)[1]
        either_way = len(self._directions) * np.log(0.5)
        return float(self._log_t(gap @ np.linalg.solve(wide, gap)) + narrower / 2 + either_way)

    def _log_t(self, distance: Any) -> Any:
        return -(FREEDOM + self.n) / 2 * np.log1p(distance / FREEDOM)


class Likelihood:
    """Doses are judged one by one. Their errors are related, so each counts for less than one."""

    def __init__(self, changes: Changes) -> None:
        self.changes = changes
        self.doses = [AtOneDose(changes, dose) for dose in range(len(changes.doses))]
        related = max(changes.shared_error, _SHARED_BETWEEN_DOSES)
        self.weight_of_a_dose = 1 / (1 + (len(self.doses) - 1) * related)

    def of_any_change(self) -> float:
        logs = [dose.log_likelihood_of_any_change() for dose in self.doses]
        return float(np.exp(self.weight_of_a_dose * sum(logs)))

    def p(self, misfit: Any) -> Any:
        """The chance of a misfit as large. That is the squared distance, averaged over doses."""
        n = np.mean([dose.n for dose in self.doses])
        return scipy.special.fdtrc(n, FREEDOM, misfit / n) if n else 1.0 * np.isfinite(misfit)
