"""What to measure next: that which is expected to tell most about which hypothesis is true."""

import itertools

import numpy as np
import pandas as pd
from jaxtyping import Float

from stressrnn.screening import measures
from stressrnn.screening.likelihood import OFFSET, AtOneDose, Changes, allowance, to_percent, to_z
from stressrnn.screening.posterior import Hypothesis
from stressrnn.screening.reference import Reference

_MOST_HYPOTHESES, _DRAWS = 16, 60
_ANIMALS = (3, 4, 6, 8, 12, 16, 24, 32, 48)
_ENOUGH = 0.8  # of the information that the most animals would give
_LEAST_BITS = 0.02
_OUTCOMES = np.linspace(np.log(OFFSET) - 0.3, 2.0, 300)  # of z

Draws = Float[np.ndarray, "hypothesis draw"]


def ranked(
    rivals: dict[str, tuple[float, Hypothesis]], changes: Changes, reference: Reference
) -> pd.DataFrame:
    """A row for each measure and rival. `rivals` has their probabilities, the highest first."""
    names = list(rivals)[:_MOST_HYPOTHESES]
    options = [m for m in measures.recordable(reference.measures) if _is_new(m, changes)]
    if len(names) < 2 or not options:
        return pd.DataFrame()
    probability = np.array([rivals[name][0] for name in names])
    probability /= probability.sum()
    draws = np.array([rivals[name][1].draws(options, _DRAWS) for name in names])
    typical, tables = AtOneDose(changes, -1).typical, []
    for k, measure in enumerate(options):
        ratios = draws[:, :, k]
        if np.isnan(ratios).mean(axis=1).max() > 0.5:  # most of some rival's networks lack it
            continue
        outcomes = [_outcomes(measure, ratios, typical, changes.animal_cv, n) for n in _ANIMALS]
        bits = np.array([_information(each, probability) for each in outcomes])
        enough = int(np.argmax(bits >= _ENOUGH * bits[-1]))
        if bits[enough] < _LEAST_BITS:
            continue
        percent, low, high = to_percent(np.nanquantile(ratios, [0.5, 0.025, 0.975], axis=1))
        columns = {
            "metric": measure,
            "condition": "the same stress",
            "bits": bits[enough],
            "animals": _ANIMALS[enough],
            "animal_cv": changes.animal_cv,
            "separation": _separation(outcomes[enough], probability),
            **{"candidate": names, "percent": percent, "low": low, "high": high},
        }
        tables.append(pd.DataFrame(columns))
    tables.sort(key=lambda table: -table["bits"].iloc[0])
    numbered = [table.assign(rank=rank) for rank, table in enumerate(tables, 1)]
    return pd.concat(numbered, ignore_index=True) if numbered else pd.DataFrame()


def _is_new(name: str, changes: Changes) -> bool:
    known = set(changes.needs())
    if "ei_ratio" in known and known & {"h_e_to_e", "h_i_to_e"}:
        known |= {"h_e_to_e", "h_i_to_e"}
    return name not in known


def _outcomes(
    measure: str, ratios: Draws, typical: float, animal_cv: float, n_animals: int
) -> Float[np.ndarray, "hypothesis outcome"]:
    """The chance of each result, with this many animals in each of two groups."""
    z = np.minimum(to_z(ratios), _OUTCOMES[-1])
    error = animal_cv * np.sqrt(2 / n_animals) * ratios / (ratios + OFFSET)
    wrong_model = np.hypot(*allowance(measure, z, typical))
    sd = np.hypot(error, wrong_model)[:, :, None]
    density = np.nansum(np.exp(-0.5 * ((_OUTCOMES - z[:, :, None]) / sd) ** 2) / sd, axis=1)
    return density / density.sum(axis=1, keepdims=True)


def _information(
    outcomes: Float[np.ndarray, "hypothesis outcome"], probability: Float[np.ndarray, " hypothesis"]
) -> float:
    """In bits: the entropy of the result, less that which is left once the truth is known."""

    def entropy(chances: Float[np.ndarray, "*rows outcome"]) -> Float[np.ndarray, "*rows"]:
        return np.asarray(-(chances * np.log2(chances + 1e-300)).sum(axis=-1))

    return float(entropy(probability @ outcomes) - probability @ entropy(outcomes))


def _separation(
    outcomes: Float[np.ndarray, "hypothesis outcome"], probability: Float[np.ndarray, " hypothesis"]
) -> float:
    """The chance that the result picks the right one of two rivals."""
    pairs = list(itertools.combinations(range(len(outcomes)), 2))
    right = [1 - np.minimum(outcomes[a], outcomes[b]).sum() / 2 for a, b in pairs]
    return float(np.average(right, weights=[probability[a] * probability[b] for a, b in pairs]))
