"""The mechanisms that the screen tries, and the magnitudes at which it simulates them."""

import itertools
from collections.abc import Iterable
from typing import Any

from stressrnn._util.errors import InputError
from stressrnn._util.settings import Many, NonNegative, Settings
from stressrnn.stress.names import SCALINGS, joined, largest_magnitude, parse

NO_CHANGE = "no change"
MAGNITUDES = (0, 0.0125, 0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.55, 0.7, 0.9, 1.25, 2)


def _up_and_down(*targets: str) -> tuple[str, ...]:
    return tuple(f"{target}_{way}" for target in targets for way in ("up", "down"))


CANDIDATES = (
    *SCALINGS,
    *_up_and_down("current_e", "current_i", "input_e", "input_i"),
    *_up_and_down("excitability_e", "excitability_i", "tau_e", "tau_i"),
    *("prune_e_to_e", "prune_i_to_e", "prune_e_to_i", "prune_i_to_i", "lesion_e", "lesion_i"),
)
OF_PV_AND_SST = (
    *_up_and_down("current_pv", "current_sst", "w_pv_to_e", "w_sst_to_e"),
    *("lesion_pv", "lesion_sst"),
)
"""Tried where the recordings tell those types apart."""


def magnitudes_of(candidate: str, grid: Any = None) -> list[float]:
    """The magnitudes of `grid` that an operator can take."""
    deltas = MAGNITUDES if grid is None else _Grid(deltas=grid).deltas
    chosen = sorted(float(d) for d in deltas if d <= largest_magnitude(candidate))
    if not chosen:
        raise InputError(f"every magnitude is too large for {candidate}.")
    return chosen


def pairs_of(candidates: Iterable[str]) -> list[tuple[str, str]]:
    """Each two that act on different targets."""
    targets = {name: _targets(name) for name in candidates}
    return [(a, b) for a, b in itertools.combinations(targets, 2) if targets[a] != targets[b]]


def with_pairs(candidates: Iterable[str]) -> list[str]:
    """The candidates, then the name of each pair of them."""
    singles = list(candidates)
    return list(dict.fromkeys(singles + [joined(*pair) for pair in pairs_of(singles)]))


class _Grid(Settings):
    deltas: Many[NonNegative]


def _targets(name: str) -> set[tuple[object, ...]]:
    """What a name acts on, whichever way."""
    return {
        (part.shipped or part.name, part.epoch, *sorted((part.words | {"way": ""}).items()))
        for part in parse(name)
    }
